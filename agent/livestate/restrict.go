package livestate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/tenancy"
)

// noNamespace stands in a list of namespaces that must not be empty, since that would mean all.
const noNamespace = "-"

// Restrict returns the cache as a caller with a restriction sees it. Its queries answer as if nothing else were in the cluster.
func (c *Cache) Restrict(restriction *tenancy.Restriction) *Cache {
	return &Cache{syncer: c.syncer, queries: c.queries, restriction: restriction}
}

// Store is filtered in the generation of a tenant's view.
func (g *generation) Store() *store.Store {
	if g.filtered != nil {
		return g.filtered
	}
	return g.Mirror.Store()
}

// restricted returns a view whose store, status, namespaces and Applications have only what a tenant may see.
func (c *view) restricted(restriction *tenancy.Restriction) *view {
	t := newTenant(c, restriction)
	part := *c
	part.tenant, part.g = t, &generation{Mirror: c.g.Mirror, spec: c.g.spec, cluster: c.g.cluster}
	part.g.filtered = c.g.Store().Only(&store.Filter{Record: t.sees, Namespace: t.extent, Tops: t.tops})
	limits := c.g.cluster.Namespaces
	if len(limits) > 0 {
		shown := slices.DeleteFunc(slices.Clone(limits), func(namespace string) bool { return !t.reaches(namespace) })
		if len(shown) == 0 {
			shown = []string{noNamespace}
		}
		part.g.cluster.Namespaces = shown
	}
	custom, all := part.customKinds()
	if !all || len(limits) > 0 {
		part.status = c.status.Only(func(kind store.GroupKind) bool { return tenancy.IsCommon(kind.Group) || custom[kind] }, t.reaches)
		part.hintAtProblems(c.status)
	}
	return &part
}

// customKinds finds those that a tenant has an object or the definition of, or that one of their Applications wants.
func (c *view) customKinds() (shown map[store.GroupKind]bool, all bool) {
	isCustom := func(api *mirror.API) bool { return !tenancy.IsCommon(api.Group) }
	if !slices.ContainsFunc(c.status.Catalog.APIs, isCustom) {
		return nil, len(c.status.Catalog.Failed) == 0
	}
	shown = map[store.GroupKind]bool{}
	for name := range c.tenant.applications {
		if application := c.application(name); application != nil {
			for _, wanted := range application.Resources {
				shown[wanted.key().GroupKind] = true
			}
		}
	}
	c.g.Store().Read(func(v store.View) {
		for _, api := range c.status.Catalog.APIs {
			if !isCustom(api) || shown[api.GroupKind] {
				continue
			}
			shown[api.GroupKind] = c.tenant.byApp && v.Get(store.Key{GroupKind: store.CRDs, Name: api.Resource + "." + api.Group}) != nil
			for range v.Records(api.GroupKind) {
				shown[api.GroupKind] = true
				break
			}
		}
	})
	return shown, false
}

// hintAtProblems tells, without names, of trouble in hidden parts that may hold a tenant's objects unknown to the cache.
func (c *view) hintAtProblems(whole *mirror.Status) {
	for _, problem := range whole.Problems {
		api := whole.Catalog.Find(problem.GroupKind)
		mayHold := c.tenant.mayHaveKey(store.Key{Namespace: problem.Namespace})
		if problem.Namespace == "" && (api == nil || api.Namespaced) {
			mayHold = true
		}
		if !mayHold || slices.Contains(c.status.Problems, problem) {
			continue
		}
		hint := mirror.Problem{Message: "a custom kind cannot be read, so any objects that you have of it are not known"}
		hint.Group = "*"
		if c.status.Catalog.Find(problem.GroupKind) != nil {
			hint.GroupKind, hint.Message = problem.GroupKind, "it cannot be read in a namespace that your apps may have objects in"
		}
		if !slices.Contains(c.status.Problems, hint) {
			c.status.Problems = append(c.status.Problems, hint)
		}
		if api != nil {
			c.unread = c.unread ||
				c.g.Digester().Checks.For(schema.GroupVersionKind{Group: api.Group, Version: api.Version, Kind: api.Kind}).Judges()
		}
	}
}

// withoutDetail keeps the size of a cluster that is syncing, and the names in a failure, from a tenant.
func withoutDetail(err error) error {
	syncing, is := errors.AsType[*NotSyncedError](err)
	switch {
	case !is:
		return err
	case syncing.Cause != nil:
		return fmt.Errorf("cluster %s has not been synced, since it cannot be read", syncing.Cluster)
	}
	return fmt.Errorf("cluster %s is still syncing; try again shortly", syncing.Cluster)
}

// appStateBytes is what one app of a summary takes, built and encoded.
const appStateBytes = 1 << 10

// getSummary gives what a report would, since reports are about whole clusters.
func getSummary(ctx context.Context, c *view, r *peer.SummaryRequest) (*peer.Summary, error) {
	answer := &peer.Summary{Apis: uint32(c.status.APIs), Freshness: c.freshness(), Problems: c.problems(), Namespaces: c.namespaces()}
	for _, served := range c.status.Catalog.Versions {
		if group, _, _ := strings.Cut(served, "/"); !tenancy.IsCommon(group) {
			answer.CustomVersions = append(answer.CustomVersions, served)
		}
	}
	c.g.Store().Read(func(v store.View) {
		for _, api := range c.status.Catalog.APIs {
			count, _ := v.Size(api.GroupKind)
			answer.Resources += uint32(count)
		}
	})
	if !r.Apps {
		return answer, nil
	}
	for _, app := range new(summaries).of(c) {
		answer.Apps = append(answer.Apps, &peer.AppState{
			Name: app.Name, Namespace: app.Namespace, Source: app.Source, Destination: app.Destination,
			Health: app.Health, Images: app.Images, Stale: app.Stale, Readiness: app.Readiness,
		})
	}
	return answer, budget.Draw(ctx, int64(len(answer.Apps))*appStateBytes)
}

// namespaces gives those that the cluster is limited to, and that may be named.
func (c *view) namespaces() []string {
	return slices.DeleteFunc(slices.Clone(c.g.cluster.Namespaces), func(namespace string) bool { return namespace == noNamespace })
}
