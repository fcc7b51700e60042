package main

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/cache"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/health"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/kube"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// gitopsEngine is Argo CD's cluster cache. It judges health, reads Pods, and keeps
// the manifests of tracked roots and CRDs. It hashes no manifests.
type gitopsEngine struct {
	compress bool
	cache    cache.ClusterCache

	indexOnce sync.Once
	roots     map[string][]kube.ResourceKey
}

type objectInfo struct {
	app    string
	health *health.HealthStatus
	pod    *podInfo
}

type podInfo struct {
	node, phase     string
	images          []string
	labels          map[string]string
	requests        corev1.ResourceList
	ready, restarts int32
}

type treeNode struct {
	ref     corev1.ObjectReference
	parents []corev1.ObjectReference
	created *metav1.Time
	objectInfo
}

type kindFilter struct{}

func (kindFilter) IsExcludedResource(group, kind, _ string) bool { return excluded(group, kind) }

func (kindFilter) GetLabelSelector(_, _, _ string) string { return "" }

func (g *gitopsEngine) Sync(_ context.Context, config *rest.Config) error {
	g.cache = cache.NewClusterCache(config,
		cache.SetLogr(logr.Discard()),
		cache.SetSettings(cache.Settings{ResourcesFilter: kindFilter{}}),
		cache.SetManifestCompressionEnabled(g.compress),
		cache.SetPopulateResourceInfoHandler(readObject))
	return g.cache.EnsureSynced()
}

func readObject(object *unstructured.Unstructured, isRoot bool) (any, bool) {
	info := &objectInfo{}
	if isRoot {
		info.app, _, _ = strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	}
	info.health, _ = health.GetResourceHealth(object, nil) // A failure comes back as Unknown too.
	if object.GetKind() == "Pod" {
		info.pod = readPod(object)
	}
	return info, info.app != "" || object.GetKind() == "CustomResourceDefinition"
}

func readPod(object *unstructured.Unstructured) *podInfo {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil {
		return nil
	}
	info := &podInfo{node: pod.Spec.NodeName, phase: string(pod.Status.Phase), labels: pod.Labels}
	for _, container := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
		info.images = append(info.images, container.Image)
	}
	info.requests = pod.Spec.Containers[0].Resources.Requests
	for _, status := range pod.Status.ContainerStatuses {
		info.restarts += status.RestartCount
		if status.Ready {
			info.ready++
		}
	}
	return info
}

func (g *gitopsEngine) Objects() int { return g.cache.GetClusterInfo().ResourcesCount }

func (g *gitopsEngine) HasPod(pod podVersion) bool {
	found := g.cache.FindResources(pod.Namespace, func(r *cache.Resource) bool { return r.Ref.Kind == "Pod" && r.Ref.Name == pod.Name })
	resource := found[kube.NewResourceKey("", "Pod", pod.Namespace, pod.Name)]
	return resource != nil && resource.ResourceVersion == pod.Version
}

// nodes is given an app's roots for free, as Argo CD has them from its comparison.
func (g *gitopsEngine) nodes(app string) (nodes []treeNode) {
	g.indexOnce.Do(func() {
		g.roots = map[string][]kube.ResourceKey{}
		for key, resource := range g.cache.FindResources("") {
			if name := resource.Info.(*objectInfo).app; name != "" {
				g.roots[name] = append(g.roots[name], key)
			}
		}
	})
	g.cache.IterateHierarchyV2(g.roots[app], func(r *cache.Resource, _ map[kube.ResourceKey]*cache.Resource) bool {
		node := treeNode{ref: r.Ref, created: r.CreationTimestamp, objectInfo: *r.Info.(*objectInfo)}
		for _, owner := range r.OwnerRefs {
			node.parents = append(node.parents, corev1.ObjectReference{
				APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: r.Ref.Namespace, Name: owner.Name, UID: owner.UID,
			})
		}
		nodes = append(nodes, node)
		return true
	})
	return nodes
}

func (g *gitopsEngine) Tree(app string) int { return len(g.nodes(app)) }

func (g *gitopsEngine) Describe(app string) (lines []string) {
	for _, node := range g.nodes(app) {
		var status health.HealthStatusCode
		if node.health != nil {
			status = node.health.Status
		}
		lines = append(lines, fmt.Sprintf("%s/%s/%s/%s=%s", node.ref.GroupVersionKind().Group, node.ref.Kind, node.ref.Namespace, node.ref.Name, status))
	}
	return lines
}
