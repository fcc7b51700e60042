package access

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/tenancy"
)

const (
	// parallelReviews bounds the reviews that one Scope has in flight.
	parallelReviews = 16
	// fewClusters are each reviewed. Of more, only those are that a Role of the caller's names.
	fewClusters = 16
)

// Scope is where a caller has one right, among some clusters. It never changes.
type Scope struct {
	all   bool
	whole map[string]bool
	// parts has the other clusters with a grant. Those with the same rules share a value.
	parts map[string]*peer.Scope
	// unplaced has the names of the caller's Applications that have no cluster.
	unplaced map[string]bool
}

// All reports whether the scope is every cluster, now and later.
func (s *Scope) All() bool { return s.all }

// Whole reports whether the scope has all of a cluster.
func (s *Scope) Whole(cluster string) bool { return s.all || s.whole[cluster] }

// Part returns the grants in a cluster that the scope has only some of, or nil.
func (s *Scope) Part(cluster string) *peer.Scope { return s.parts[cluster] }

// Has reports whether the scope has anything of a cluster.
func (s *Scope) Has(cluster string) bool { return s.Whole(cluster) || s.parts[cluster] != nil }

// Partial reports whether some grant is on less than a cluster.
func (s *Scope) Partial() bool { return len(s.parts)+len(s.unplaced) > 0 }

// HasUnplaced reports whether the scope has an Application that has no cluster.
func (s *Scope) HasUnplaced(name string) bool { return s.all || s.unplaced[name] }

// CoversTarget reports whether one grant in a cluster is sure to have all of a target's namespace or app.
func (s *Scope) CoversTarget(cluster string, target Target) bool {
	return slices.ContainsFunc(s.parts[cluster].GetGrants(), func(grant *peer.Grant) bool {
		compiled, err := tenancy.CompileGrant(grant)
		return err == nil && compiled.Reaches(target.Namespace) && (!compiled.ByApp() || slices.Contains(grant.Apps, target.App))
	})
}

// Covers reports whether the scope is sure to have all that another has of a cluster.
func (s *Scope) Covers(other *Scope, cluster string) bool {
	if s.Whole(cluster) || other.Whole(cluster) {
		return s.Whole(cluster)
	}
	for _, theirs := range other.parts[cluster].GetGrants() {
		if !slices.ContainsFunc(s.parts[cluster].GetGrants(), func(own *peer.Grant) bool { return grantCovers(own, theirs) }) {
			return false
		}
	}
	return true
}

// grantCovers compares patterns as text, and so may say no where the answer is yes.
func grantCovers(own, other *peer.Grant) bool {
	within := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
	}
	namespaces := own.Namespaces == nil || (other.Namespaces != nil && within(other.Namespaces, own.Namespaces))
	apps := len(other.Apps)+len(other.Applications) > 0 && within(other.Apps, own.Apps) && within(other.Applications, own.Applications)
	return namespaces && (apps || len(own.Apps)+len(own.Applications) == 0)
}

// Scope adds up the caller's grants of one right. It calls ids unless one is on every cluster.
// named are those of the IDs that a request names. Having the right nowhere is not an error.
func (c *Caller) Scope(ctx context.Context, right Right, ids func() []string, named ...string) (*Scope, error) {
	who, err := c.current(ctx, right)
	if err != nil {
		return nil, err
	}
	g := c.gate
	rules := g.rulesOf(who, right)
	if g.insecure || slices.ContainsFunc(rules, func(r *rule) bool { return r.part == nil && r.everyCluster() }) {
		return &Scope{all: true}, nil
	}
	var unreviewed error
	if g.usesRBAC(who) {
		var all bool
		all, unreviewed = g.kubernetes.allows(ctx, who, right, "")
		if all {
			return &Scope{all: true}, nil
		}
	}
	s, state := &Scope{whole: map[string]bool{}, parts: map[string]*peer.Scope{}}, g.state()
	rest := s.addRules(rules, state, ids())
	// The file answers for its clusters even while Kubernetes cannot, but a part must not pass for all.
	if g.usesRBAC(who) && (len(rest) > 0 || len(s.whole) == 0) {
		if err := s.addReviews(ctx, g.kubernetes, who, right, rest, named); err != nil {
			return nil, err
		}
		if unreviewed != nil && (len(s.whole) == 0 || len(rest) > 1) {
			return nil, unreviewed
		}
	}
	if g.usesArgoCD(who, right) {
		return s, g.addArgoCD(s, who, right, state, rest)
	}
	return s, nil
}

// addRules returns the clusters that no rule gives whole.
func (s *Scope) addRules(rules []*rule, state *management.State, ids []string) (rest []string) {
	if len(rules) == 0 {
		return ids
	}
	shared := map[string]*peer.Scope{}
	var numbers []byte
	var grants []*peer.Grant
	for _, id := range ids {
		whole := false
		numbers, grants = numbers[:0], grants[:0]
		for _, r := range rules {
			if r.covers(state, id) {
				whole = whole || r.part == nil
				numbers, grants = append(strconv.AppendInt(numbers, int64(r.number), 10), ' '), append(grants, r.part)
			}
		}
		if whole {
			s.whole[id] = true
			continue
		}
		rest = append(rest, id)
		if len(grants) == 0 {
			continue
		}
		if shared[string(numbers)] == nil {
			shared[string(numbers)] = &peer.Scope{Grants: slices.Clone(grants)}
		}
		s.parts[id] = shared[string(numbers)]
	}
	return rest
}

// addReviews lets the API server decide on each cluster. Roles are read only to know which are worth asking about.
func (s *Scope) addReviews(ctx context.Context, k *kubernetes, who *identity, right Right, ids, named []string) error {
	if len(ids) > fewClusters {
		if bound, known := k.bindings.clustersOf(ctx, who, right); known {
			ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return bound[id] == "" && !slices.Contains(named, id) })
		}
	}
	var mu sync.Mutex
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(parallelReviews)
	for _, id := range ids {
		reviews.Go(func() error {
			allowed, err := k.allows(ctx, who, right, id)
			if allowed {
				mu.Lock()
				defer mu.Unlock()
				s.whole[id] = true
				delete(s.parts, id)
			}
			return err
		})
	}
	return reviews.Wait()
}
