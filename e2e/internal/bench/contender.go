package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/protocol"
)

// Contender is a cache of one cluster.
type Contender interface {
	// Sync returns once the cache is complete, and leaves it watching.
	Sync(ctx context.Context, config *rest.Config) error
	Objects() int
	// HasPod says whether the cache has this version of a Pod.
	HasPod(pod PodVersion) bool
}

// TreeBuilder is a Contender that knows apps and health.
type TreeBuilder interface {
	// Tree builds an app's full nodes. Without hosts, a cache may leave those out.
	Tree(app string, hosts bool) *protocol.Tree
	// Health gives the health of every object, by Key.
	Health() map[string]*protocol.Health
}

// PodVersion is one state of a Pod.
type PodVersion struct{ Namespace, Name, Version string }

// Key names an object in comparisons.
func Key(group, kind, namespace, name string) string {
	return group + "/" + kind + "/" + namespace + "/" + name
}

var defaultSettings = sync.OnceValue(settings.Default)

// Excluded names the kinds of Argo CD's stock exclusions, which no contender watches.
func Excluded(group, kind string) bool { return !defaultSettings().Watched(group, kind, "") }

// describe lists a tree for comparison: each node with its UID, parents and images, and each host.
func describe(tree *protocol.Tree) (lines []string) {
	for _, n := range tree.Nodes {
		line := fmt.Sprint(Key(n.Group, n.Kind, n.Namespace, n.Name), " ", n.Uid, " ", slices.Sorted(slices.Values(n.Images)))
		for _, parent := range n.ParentRefs {
			line += " <" + Key(parent.Group, parent.Kind, parent.Namespace, parent.Name)
		}
		lines = append(lines, line)
	}
	for _, host := range tree.Hosts {
		for _, r := range host.ResourcesInfo {
			lines = append(lines, fmt.Sprint("host ", host.Name, " ", r.ResourceName, " ", r.RequestedByApp, r.RequestedByNeighbors, r.Capacity))
		}
	}
	slices.Sort(lines)
	return lines
}
