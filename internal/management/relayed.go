package management

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/internal/registry"
)

// relayed is a hub's copy of an inventory, which it has from agents and with no credentials.
type relayed struct {
	mu      sync.Mutex
	listing Listing
	// lostAt is when the agent that told of it went silent, and lost is why no other does.
	lostAt time.Time
	lost   string
}

// relayGrace is the time that a hub has to find another agent before its copy counts as stale.
const relayGrace = 3 * time.Second

func (r *relayed) list() Listing {
	r.mu.Lock()
	defer r.mu.Unlock()
	listing := r.listing
	if r.lost != "" && (!listing.Tried || time.Since(r.lostAt) > relayGrace) {
		listing.Stale, listing.Problem = true, "no agent tells this hub of the clusters from "+listing.Source+": "+r.lost
	}
	return listing
}

// Relayed names the inventories that this member has to hear of from agents.
func (s *Source) Relayed() []string { return slices.Sorted(maps.Keys(s.relayed)) }

// Relay takes an agent's listing. One that is stale takes away no cluster that was confirmed later,
// since an agent that started during an outage lacks them.
func (s *Source) Relay(listing Listing) {
	r := s.relayed[listing.Source]
	if r == nil || !listing.Tried {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.listing
	if listing.Stale && listing.ConfirmedAt.Before(old.ConfirmedAt) {
		listing.Clusters, listing.ConfirmedAt = union(old.Clusters, listing.Clusters), old.ConfirmedAt
	}
	listing.Clusters = reuse(old.Clusters, slices.Clone(listing.Clusters))
	r.listing, r.lost = listing, ""
	s.wake.Send()
}

// RelayFailed says why no agent tells of an inventory. Its clusters stay.
func (s *Source) RelayFailed(source, cause string) {
	r := s.relayed[source]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost == "" {
		r.lostAt = time.Now()
	}
	r.lost = cause
}

// union prefers the newer of two clusters with one ID, unless that is pending.
func union(older, newer []*registry.Cluster) []*registry.Cluster {
	byID := map[string]*registry.Cluster{}
	for _, c := range slices.Concat(older, newer) {
		if byID[c.ID] == nil || c.Pending == "" {
			byID[c.ID] = c
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *registry.Cluster) int { return cmp.Compare(a.ID, b.ID) })
}
