apiVersion: v2
name: shoal
description: A sharded live-state cache for fleets of Kubernetes clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [argocd, multi-cluster, cache]
