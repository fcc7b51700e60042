package settings

import "strings"

// stockData is equivalent to the argocd-cm of a stock Argo CD installation.
func stockData() map[string]string {
	const ignore = customizationsKey + ".ignoreResourceUpdates."
	const notified = "notified.notifications.argoproj.io"
	// pointers starts a rule, which annotations can continue.
	const pointers = "jsonPointers:\n"
	return map[string]string{
		"resource.exclusions": `
- {apiGroups: ["", discovery.k8s.io], kinds: [Endpoints, EndpointSlice]}
- apiGroups: [authentication.k8s.io, authorization.k8s.io]
  kinds: [SelfSubjectReview, TokenReview, LocalSubjectAccessReview, SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectAccessReview]
- {apiGroups: [certificates.k8s.io], kinds: [CertificateSigningRequest]}
- {apiGroups: [cert-manager.io], kinds: [CertificateRequest]}
- {apiGroups: [cilium.io], kinds: [CiliumIdentity, CiliumEndpoint, CiliumEndpointSlice]}
- apiGroups: [kyverno.io, reports.kyverno.io, wgpolicyk8s.io]
  kinds: [PolicyReport, ClusterPolicyReport, EphemeralReport, ClusterEphemeralReport, AdmissionReport,
    ClusterAdmissionReport, BackgroundScanReport, ClusterBackgroundScanReport, UpdateRequest]
`,
		ignore + "all": pointers + "- /status\n",
		ignore + "argoproj.io_Application": pointers + "- /operation\n" + annotations("", notified) +
			annotations("argocd.argoproj.io/", "refresh", "refresh-timestamp", "hydrate", "hydrate-timestamp"),
		ignore + "argoproj.io_Rollout": pointers + annotations("", notified),
		ignore + "autoscaling_HorizontalPodAutoscaler": pointers +
			annotations("autoscaling.alpha.kubernetes.io/", "behavior", "conditions", "metrics", "current-metrics"),
		ignore + "ConfigMap": pointers +
			annotations("", "cluster-autoscaler.kubernetes.io/last-updated", "control-plane.alpha.kubernetes.io/leader"),
		ignore + "apps_ReplicaSet": pointers + annotations("", "rollout.argoproj.io/desired-replicas") +
			annotations("deployment.kubernetes.io/", "desired-replicas", "max-replicas"),
	}
}

func annotations(prefix string, names ...string) string {
	var items string
	for _, name := range names {
		items += "- /metadata/annotations/" + strings.ReplaceAll(prefix+name, "/", "~1") + "\n"
	}
	return items
}
