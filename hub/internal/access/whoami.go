package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/protocol"
)

// Describe says who the caller is, and which rule gives them what. ids are the registered clusters.
func (c *Caller) Describe(ctx context.Context, ids []string) (*protocol.Identity, error) {
	who, err := c.current(ctx, View)
	if err != nil {
		return nil, err
	}
	described := &protocol.Identity{User: who.name, Groups: who.groups}
	for right := range Right(len(rights)) {
		grants, err := c.gate.grantsOf(ctx, who, right, ids)
		if err != nil {
			return nil, err
		}
		for _, grant := range grants {
			described.Grants = withRight(described.Grants, grant, right)
		}
	}
	return described, nil
}

// withRight adds a right to the grant that has the same source and limits, or else adds the grant.
func withRight(grants []*protocol.Grant, grant *protocol.Grant, right Right) []*protocol.Grant {
	for _, known := range grants {
		grant.Rights = known.Rights
		if known.Source == grant.Source && proto.Equal(known, grant) {
			known.Rights = append(known.Rights, right.String())
			return grants
		}
	}
	grant.Rights = []string{right.String()}
	return append(grants, grant)
}

func (g *Gate) grantsOf(ctx context.Context, who *identity, right Right, ids []string) (grants []*protocol.Grant, _ error) {
	if g.insecure {
		return []*protocol.Grant{{Source: "--insecure", Clusters: []string{"*"}}}, nil
	}
	for _, r := range g.rulesOf(who, right) {
		grant := &protocol.Grant{
			Source: fmt.Sprint("access file, rule ", r.number), Clusters: r.clusters,
			Namespaces: r.part.GetNamespaces(), Apps: r.part.GetApps(),
		}
		if r.selector != nil {
			grant.ClusterSelector = r.selector.String()
		}
		if r.patterns == nil {
			grant.Clusters = []string{"*"}
		}
		grants = append(grants, grant)
	}
	if state := g.state(); g.usesArgoCD(who, right) && state.Policy != nil {
		grants = append(grants, argoCDGrants(state, who, right, ids)...)
	}
	if !g.usesRBAC(who) {
		return grants, nil
	}
	reviewed, err := g.kubernetes.grantsOf(ctx, who, right, ids)
	return append(grants, reviewed...), err
}

func argoCDGrants(state *management.State, who *identity, right Right, ids []string) []*protocol.Grant {
	judge, bySource := argoCDJudge(state.Policy, who, right), map[string]*protocol.Grant{}
	for _, id := range append([]string{""}, ids...) {
		for _, app := range state.Apps.InCluster(id) {
			if source := judge(app); source != "" {
				grant := addCluster(bySource, source, id)
				grant.Apps = append(grant.Apps, app.Name)
			}
		}
	}
	return sortedGrants(bySource)
}

func (k *kubernetes) grantsOf(ctx context.Context, who *identity, right Right, ids []string) ([]*protocol.Grant, error) {
	all, err := k.allows(ctx, who, right, "")
	scope := &Scope{whole: map[string]bool{"": true}}
	if !all && err == nil {
		clear(scope.whole)
		err = scope.addReviews(ctx, k, who, right, ids, nil)
	}
	if err != nil || len(scope.whole) == 0 {
		return nil, err
	}
	named, _ := k.bindings.clustersOf(ctx, who, right)
	bySource := map[string]*protocol.Grant{}
	for _, id := range slices.Sorted(maps.Keys(scope.whole)) {
		source := cmp.Or(named[id], "Kubernetes authorization")
		if all {
			id = "*"
		}
		addCluster(bySource, source, id)
	}
	return sortedGrants(bySource), nil
}

// addCluster takes the clusters in order.
func addCluster(bySource map[string]*protocol.Grant, source, id string) *protocol.Grant {
	if bySource[source] == nil {
		bySource[source] = &protocol.Grant{Source: source}
	}
	grant := bySource[source]
	if last := len(grant.Clusters) - 1; id != "" && (last < 0 || grant.Clusters[last] != id) {
		grant.Clusters = append(grant.Clusters, id)
	}
	return grant
}

func sortedGrants(bySource map[string]*protocol.Grant) []*protocol.Grant {
	return slices.SortedFunc(maps.Values(bySource), func(a, b *protocol.Grant) int { return cmp.Compare(a.Source, b.Source) })
}
