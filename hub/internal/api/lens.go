package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/tenancy"
)

// lens shows one call only what its caller may see. Its fleet and its router apply that
// by themselves, so that a handler cannot forget to. It shows nothing until it is given a scope.
type lens struct {
	ctx   context.Context
	fleet *fleet.Fleet
	// router asks about what the caller may see, and narrowed about what they also have the needed rights on.
	router, narrowed *router.Router
	// limits is replaced as a stream checks its rights again.
	limits atomic.Pointer[limits]
}

// limits are a caller's scopes at one moment.
type limits struct {
	// seen is that of the right by which the call found its clusters.
	seen   *access.Scope
	needed map[access.Right]*access.Scope

	mu       sync.Mutex
	compiled map[grantsKey]*tenancy.Restriction
}

// grantsKey has the grants of each needed right in one cluster, and last those of seen.
type grantsKey [access.Rights + 1]*peer.Scope

var noGrants = &peer.Scope{}

func newLens(ctx context.Context, s *Service) *lens {
	l := &lens{ctx: ctx}
	l.limits.Store(&limits{seen: &access.Scope{}})
	l.fleet = s.Fleet.For(l)
	l.router = s.Router.For(func(cluster string) *peer.Restriction { return l.Part(cluster).Message() }, l.fleet.WhyNoData)
	l.narrowed = s.Router.For(func(cluster string) *peer.Restriction { return l.narrowedPart(cluster).Message() }, l.fleet.WhyNoData)
	return l
}

func (l *lens) seen() *access.Scope { return l.limits.Load().seen }

func (l *lens) see(scope *access.Scope) {
	l.limits.Store(&limits{seen: scope, needed: l.limits.Load().needed})
}

// need narrows what agents are asked, in the clusters that scope has a part of. The call must leave out those that it has nothing of.
func (l *lens) need(right access.Right, scope *access.Scope) {
	before := l.limits.Load()
	needed := map[access.Right]*access.Scope{}
	maps.Copy(needed, before.needed)
	needed[right] = scope
	l.limits.Store(&limits{seen: before.seen, needed: needed})
}

// Part is nil for a cluster that the caller may see whole.
func (l *lens) Part(cluster string) *tenancy.Restriction {
	limits := l.limits.Load()
	if limits.seen.Whole(cluster) {
		return nil
	}
	return limits.compile(limits.seenKey(cluster))
}

func (l *lens) narrowedPart(cluster string) *tenancy.Restriction {
	limits := l.limits.Load()
	key := limits.seenKey(cluster)
	for right, scope := range limits.needed {
		key[right] = scope.Part(cluster)
	}
	return limits.compile(key)
}

func (l *limits) seenKey(cluster string) (key grantsKey) {
	if !l.seen.Has(cluster) {
		key[access.Rights] = noGrants
	} else {
		key[access.Rights] = l.seen.Part(cluster)
	}
	return key
}

// compile gives clusters with the same grants one restriction, which is then sent to an agent once.
func (l *limits) compile(key grantsKey) *tenancy.Restriction {
	if key == (grantsKey{}) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.compiled[key]; known != nil {
		return known
	}
	scopes := slices.DeleteFunc(slices.Clone(key[:]), func(scope *peer.Scope) bool { return scope == nil })
	restriction, err := tenancy.Compile(&peer.Restriction{Scopes: scopes})
	if err != nil {
		// Patterns are checked when their rule is read, so this is only a guard.
		restriction = tenancy.Nothing()
	}
	if l.compiled == nil {
		l.compiled = map[grantsKey]*tenancy.Restriction{}
	}
	l.compiled[key] = restriction
	return restriction
}

// Everything reports whether the caller may see all of every cluster.
func (l *lens) Everything() bool { return l.seen().All() }

// Narrow keeps the Applications with no cluster, since they make the health of their objects unknown to everyone.
func (l *lens) Narrow(state *management.State) *management.State {
	seen := l.seen()
	if seen.All() {
		return state
	}
	narrowed := *state
	narrowed.Invalid = slices.DeleteFunc(slices.Clone(state.Invalid), func(i registry.Invalid) bool { return !seen.Has(i.ID) })
	narrowed.Apps = state.Apps.Only(func(app *apps.App) bool {
		if app.Cluster == "" {
			return true
		}
		part := l.Part(app.Cluster)
		return part == nil ||
			part.HasApplication(tenancy.App{
				Name: app.Name, Namespace: app.Namespace, Declared: true, Destination: app.DestinationNamespace,
			})
	})
	return &narrowed
}

// Summarize asks for what reports say of whole clusters.
func (l *lens) Summarize(clusters []string, withApps bool) map[string]router.Result {
	ctx, release := budget.Part(l.ctx)
	defer release()
	request := &peer.SummaryRequest{Apps: withApps}
	results, err := scatterHandler[*peer.Summary](ctx, l.router, clusters, &peer.GatherRequest{Method: "GetSummary"},
		func(string) proto.Message { return request })
	if err != nil {
		results = make(map[string]router.Result, len(clusters))
		for _, cluster := range clusters {
			results[cluster] = router.Result{Err: err}
		}
	}
	return results
}

// Draw takes memory from the call's budget.
func (l *lens) Draw(bytes int64) error { return budget.Draw(l.ctx, bytes) }
