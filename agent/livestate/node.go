package livestate

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// slab hands out values from a few large allocations.
type slab[T any] struct{ free []T }

func (s *slab[T]) take(count, expected int) []T {
	if len(s.free) < count {
		s.free = make([]T, max(count, min(expected, 256)))
	}
	taken := s.free[:count:count]
	s.free = s.free[count:]
	return taken
}

// nodeBuilder turns records into nodes. Neighbours are mostly siblings, so what
// it built for the last Pod is reused where it is equal.
type nodeBuilder struct {
	view store.View
	// left is the number of nodes still to build, of which podsLeft are Pods.
	left, podsLeft int

	nodes slab[protocol.ResourceNode]
	times slab[timestamppb.Timestamp]
	items slab[protocol.InfoItem]
	lists slab[*protocol.InfoItem]

	lastRecord *store.Record
	last       *protocol.ResourceNode
	health     *protocol.Health
}

// nodeBytes is what one object of an answer takes, built and encoded.
const nodeBytes = 1500

// buildWithin is buildNodes within the request's budget.
func buildWithin(ctx context.Context, v store.View, records []*store.Record) ([]*protocol.ResourceNode, error) {
	if err := budget.Draw(ctx, int64(len(records))*nodeBytes); err != nil {
		return nil, err
	}
	return buildNodes(v, records), nil
}

func buildNodes(v store.View, records []*store.Record) []*protocol.ResourceNode {
	b := nodeBuilder{view: v}
	nodes := make([]*protocol.ResourceNode, len(records))
	for _, r := range records {
		if r.Pod != nil {
			b.podsLeft++
		}
	}
	for i, r := range records {
		b.left = len(records) - i
		nodes[i] = b.build(r)
	}
	return nodes
}

func (b *nodeBuilder) build(r *store.Record) *protocol.ResourceNode {
	n := &b.nodes.take(1, b.left)[0]
	n.Group, n.Version, n.Kind = r.Type.Group, r.Type.Version, r.Type.Kind
	n.Namespace, n.Name, n.Uid, n.ResourceVersion = r.Namespace.String(), r.Name(), r.UID(), r.ResourceVersion()
	if r.Health != health.None {
		status, message := r.Health.String(), r.HealthMessage.String()
		if b.health == nil || b.health.Status != status || b.health.Message != message {
			b.health = &protocol.Health{Status: status, Message: message}
		}
		n.Health = b.health
	}
	if r.Created != 0 {
		n.CreatedAt = &b.times.take(1, b.left)[0]
		n.CreatedAt.Seconds = r.Created
	}
	was := b.lastRecord
	sibling := was != nil && (was.Pod == nil) == (r.Pod == nil) && areSiblings(was, r)
	if sibling {
		n.App, n.ParentRefs = b.last.App, b.last.ParentRefs
	} else {
		n.App, n.ParentRefs = b.view.App(r), parentRefs(b.view, r)
	}
	if r.Pod != nil {
		n.Info = b.lists.take(podItems, podItems*b.podsLeft)[:0]
	}
	b.addFacts(n, r)
	if r.Pod != nil {
		if sibling && was.Facts == r.Facts && alikeButForNode(*was.Pod, *r.Pod) {
			b.copyPodInfo(n, r.Pod)
		} else {
			b.addPodInfo(n, r.Pod)
		}
		b.podsLeft--
		if sibling && was.Labels == r.Labels && was.Images == r.Images && was.Facts == r.Facts {
			n.Images, n.NetworkingInfo = b.last.Images, b.last.NetworkingInfo
		} else {
			n.Images, networking(n).Labels = imageNames(r.Images), r.Labels.Map()
		}
	}
	b.lastRecord, b.last = r, n
	return n
}

// areSiblings reports whether two records are sure to have the same parents and app. A claim's parent may follow from its name.
func areSiblings(a, b *store.Record) bool {
	return a.Type == b.Type && a.Namespace == b.Namespace && a.Owners == b.Owners && a.App == b.App && a.Flags == b.Flags &&
		a.Type.GroupKind != store.Claims
}

func parentRefs(v store.View, r *store.Record) []*protocol.ResourceRef {
	var refs []*protocol.ResourceRef
	for owner := range v.Owners(r) {
		ref := &protocol.ResourceRef{Group: owner.Group, Version: owner.Version, Kind: owner.Kind, Name: owner.Name, Uid: owner.UID}
		if v.Parent(r, owner) != nil {
			ref.Namespace = r.Namespace.String()
		}
		refs = append(refs, ref)
	}
	return refs
}

func (b *nodeBuilder) addInfo(n *protocol.ResourceNode, name, value string) {
	item := &b.items.take(1, b.podsLeft+podItems)[0]
	item.Name, item.Value = name, value
	n.Info = append(n.Info, item)
}

const podItems = 6

func alikeButForNode(a, b store.Pod) bool {
	a.Node = b.Node
	return a == b
}

// copyPodInfo shares the last Pod's items, all but its Node.
func (b *nodeBuilder) copyPodInfo(n *protocol.ResourceNode, pod *store.Pod) {
	for _, item := range b.last.Info[len(n.Info):] {
		if item.Name == "Node" {
			b.addInfo(n, item.Name, pod.Node.String())
		} else {
			n.Info = append(n.Info, item)
		}
	}
}

func (b *nodeBuilder) addPodInfo(n *protocol.ResourceNode, pod *store.Pod) {
	if !pod.Reason.IsZero() {
		b.addInfo(n, "Status Reason", pod.Reason.String())
	}
	b.addInfo(n, "Node", pod.Node.String())
	b.addInfo(n, "Containers", strconv.Itoa(int(pod.Ready))+"/"+strconv.Itoa(int(pod.Containers)))
	if pod.Restarts > 0 {
		b.addInfo(n, "Restart Count", strconv.Itoa(int(pod.Restarts)))
	}
	if !pod.Finished() {
		b.addInfo(n, "cpu", strconv.FormatInt(pod.CPU, 10))
		b.addInfo(n, "memory", strconv.FormatInt(pod.Memory, 10))
	}
}

func networking(n *protocol.ResourceNode) *protocol.NetworkingInfo {
	if n.NetworkingInfo == nil {
		n.NetworkingInfo = &protocol.NetworkingInfo{}
	}
	return n.NetworkingInfo
}

func (b *nodeBuilder) addFacts(n *protocol.ResourceNode, r *store.Record) {
	for fact := range r.AllFacts() {
		switch fact.Topic {
		case store.InfoItem:
			b.addInfo(n, fact.Key, fact.Value)
		case store.Networked:
			networking(n)
		case store.TargetLabel:
			if networking(n).TargetLabels == nil {
				n.NetworkingInfo.TargetLabels = map[string]string{}
			}
			n.NetworkingInfo.TargetLabels[fact.Key] = fact.Value
		case store.TargetRef:
			ref := &protocol.ResourceRef{}
			ref.Group, ref.Kind, _ = strings.Cut(fact.Key, "/")
			ref.Namespace, ref.Name, _ = strings.Cut(fact.Value, "/")
			info := networking(n)
			info.TargetRefs = append(info.TargetRefs, ref)
		case store.Ingress:
			info := networking(n)
			info.Ingress = append(info.Ingress, &protocol.LoadBalancerIngress{Ip: fact.Key, Hostname: fact.Value})
		case store.ExternalURL:
			info := networking(n)
			info.ExternalUrls = append(info.ExternalUrls, fact.Key)
		}
	}
}

// buildResources takes the store's lock once for all records.
func (m *matcher) buildResources(records []*store.Record) []*protocol.Resource {
	var nodes []*protocol.ResourceNode
	m.store.Read(func(v store.View) { nodes = buildNodes(v, records) })
	resources := make([]*protocol.Resource, len(nodes))
	for i, n := range nodes {
		resources[i] = &protocol.Resource{
			Group: n.Group, Version: n.Version, Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, Uid: n.Uid,
			ParentRefs: n.ParentRefs, Info: n.Info, NetworkingInfo: n.NetworkingInfo, ResourceVersion: n.ResourceVersion,
			Images: n.Images, Health: n.Health, CreatedAt: n.CreatedAt, App: n.App,
			Cluster: m.view.id, Labels: records[i].Labels.Map(), Summary: summaryOf(records[i]),
			Stale: isStale(m.view.status, records[i]),
		}
		if records[i].Pod == nil {
			resources[i].Images = m.imagesOf(records[i])
		}
	}
	return resources
}

func summaryOf(r *store.Record) map[string]string {
	if r.Pod != nil {
		return map[string]string{"phase": r.Pod.Phase.String(), "podIP": r.PodIP()}
	}
	return maps.Collect(r.FactsOn(store.Summary))
}

// imageNames gives each image once, as it was written.
func imageNames(images store.List) []string {
	names := make([]string, 0, 2)
	for image := range images.Images() {
		names = append(names, image.Name)
	}
	return slices.Compact(names)
}
