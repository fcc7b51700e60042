package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/cache"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/health"
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/kube"
	"github.com/go-logr/logr"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/shoal-fleet/shoal/e2e/internal/bench"
	"github.com/shoal-fleet/shoal/protocol"
)

// gitopsEngine is Argo CD's cluster cache. It judges health, reads Pods, and keeps
// the manifests of tracked roots and CRDs. It hashes no manifests.
type gitopsEngine struct {
	compress bool
	cache    cache.ClusterCache

	indexOnce sync.Once
	roots     map[string][]kube.ResourceKey
}

// objectInfo is worked out when an object arrives, as in Argo CD, so that a tree only points at it.
type objectInfo struct {
	app        string
	health     *protocol.Health
	info       []*protocol.InfoItem
	images     []string
	networking *protocol.NetworkingInfo
	// node is where a Pod runs. resources is a Pod's requests, or a Node's capacity.
	node      string
	finished  bool
	resources corev1.ResourceList
}

type kindFilter struct{}

func (kindFilter) IsExcludedResource(group, kind, _ string) bool { return bench.Excluded(group, kind) }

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
	// A failure comes back as Unknown too.
	if verdict, _ := health.GetResourceHealth(object, nil); verdict != nil {
		info.health = &protocol.Health{Status: string(verdict.Status), Message: verdict.Message}
	}
	switch object.GetKind() {
	case "Pod":
		if pod := (&corev1.Pod{}); runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod) == nil {
			info.readPod(pod)
		}
	case "Node":
		if node := (&corev1.Node{}); runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, node) == nil {
			info.resources = node.Status.Capacity
		}
	}
	return info, info.app != "" || object.GetKind() == "CustomResourceDefinition"
}

func (o *objectInfo) readPod(pod *corev1.Pod) {
	o.node, o.networking = pod.Spec.NodeName, &protocol.NetworkingInfo{Labels: pod.Labels}
	o.finished = pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	o.resources = resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if !slices.Contains(o.images, container.Image) {
			o.images = append(o.images, container.Image)
		}
	}
	ready := 0
	for _, status := range pod.Status.ContainerStatuses {
		if status.Ready {
			ready++
		}
	}
	o.info = []*protocol.InfoItem{
		{Name: "Status Reason", Value: string(pod.Status.Phase)},
		{Name: "Node", Value: o.node},
		{Name: "Containers", Value: strconv.Itoa(ready) + "/" + strconv.Itoa(len(pod.Spec.Containers))},
		{Name: "cpu", Value: strconv.FormatInt(o.resources.Cpu().MilliValue(), 10)},
		{Name: "memory", Value: strconv.FormatInt(o.resources.Memory().MilliValue(), 10)},
	}
}

func (g *gitopsEngine) Objects() int { return g.cache.GetClusterInfo().ResourcesCount }

func (g *gitopsEngine) HasPod(pod bench.PodVersion) bool {
	found := g.cache.FindResources(pod.Namespace, func(r *cache.Resource) bool { return r.Ref.Kind == "Pod" && r.Ref.Name == pod.Name })
	resource := found[kube.NewResourceKey("", "Pod", pod.Namespace, pod.Name)]
	return resource != nil && resource.ResourceVersion == pod.Version
}

func (g *gitopsEngine) Health() map[string]*protocol.Health {
	verdicts := map[string]*protocol.Health{}
	g.each(func(r *cache.Resource) {
		key := r.ResourceKey()
		verdicts[bench.Key(key.Group, key.Kind, key.Namespace, key.Name)] = r.Info.(*objectInfo).health
	})
	return verdicts
}

// Tree is given an app's roots for free, as Argo CD has them from its comparison.
func (g *gitopsEngine) Tree(app string, hosts bool) *protocol.Tree {
	g.indexOnce.Do(func() {
		g.roots = map[string][]kube.ResourceKey{}
		g.each(func(r *cache.Resource) {
			if name := r.Info.(*objectInfo).app; name != "" {
				g.roots[name] = append(g.roots[name], r.ResourceKey())
			}
		})
	})
	tree, pods := &protocol.Tree{}, map[*objectInfo]bool{}
	g.cache.IterateHierarchyV2(g.roots[app], func(r *cache.Resource, neighbours map[kube.ResourceKey]*cache.Resource) bool {
		tree.Nodes = append(tree.Nodes, buildNode(r, neighbours))
		if info := r.Info.(*objectInfo); hosts && info.node != "" {
			pods[info] = true
		}
		return true
	})
	if hosts {
		tree.Hosts = g.hosts(pods)
	}
	return tree
}

func buildNode(r *cache.Resource, neighbours map[kube.ResourceKey]*cache.Resource) *protocol.ResourceNode {
	info, kind := r.Info.(*objectInfo), r.Ref.GroupVersionKind()
	node := &protocol.ResourceNode{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: r.Ref.Namespace, Name: r.Ref.Name, Uid: string(r.Ref.UID),
		ResourceVersion: r.ResourceVersion, Info: info.info, Images: info.images, NetworkingInfo: info.networking, Health: info.health,
		App: appOf(r, neighbours),
	}
	if r.CreationTimestamp != nil {
		node.CreatedAt = timestamppb.New(r.CreationTimestamp.Time)
	}
	for _, owner := range r.OwnerRefs {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		ref := &protocol.ResourceRef{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Name: owner.Name, Uid: string(owner.UID)}
		if neighbours[kube.NewResourceKey(kind.Group, kind.Kind, r.Ref.Namespace, owner.Name)] != nil {
			ref.Namespace = r.Ref.Namespace
		}
		node.ParentRefs = append(node.ParentRefs, ref)
	}
	return node
}

// appOf follows first owners, which is enough for the benchmark's data.
func appOf(r *cache.Resource, neighbours map[kube.ResourceKey]*cache.Resource) string {
	for r != nil && len(r.OwnerRefs) > 0 {
		owner := r.OwnerRefs[0]
		r = neighbours[kube.NewResourceKey(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind, r.Ref.Namespace, owner.Name)]
	}
	if r == nil {
		return ""
	}
	return r.Info.(*objectInfo).app
}

// hosts has to look at every object, since the cache has no index by Node.
func (g *gitopsEngine) hosts(own map[*objectInfo]bool) (hosts []*protocol.Host) {
	capacities, podsOn := map[string]corev1.ResourceList{}, map[string][]*objectInfo{}
	for pod := range own {
		podsOn[pod.node] = nil
	}
	g.each(func(r *cache.Resource) {
		switch r.Ref.Kind {
		case "Node":
			capacities[r.Ref.Name] = r.Info.(*objectInfo).resources
		case "Pod":
			info := r.Info.(*objectInfo)
			if pods, used := podsOn[info.node]; used {
				podsOn[info.node] = append(pods, info)
			}
		}
	})
	for name, pods := range podsOn {
		host := &protocol.Host{Name: name}
		for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			capacity := capacities[name][resource]
			info := &protocol.HostResourceInfo{ResourceName: string(resource), Capacity: float64(capacity.MilliValue())}
			for _, pod := range pods {
				if request := pod.resources[resource]; own[pod] {
					info.RequestedByApp += float64(request.MilliValue())
				} else if !pod.finished {
					info.RequestedByNeighbors += float64(request.MilliValue())
				}
			}
			host.ResourcesInfo = append(host.ResourcesInfo, info)
		}
		if capacities[name] != nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (g *gitopsEngine) each(visit func(*cache.Resource)) {
	g.cache.FindResources("", func(r *cache.Resource) bool { visit(r); return false })
}
