package management

import (
	"cmp"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/internal/registry"
)

// merger makes one list of clusters from those of all sources.
type merger struct {
	last []Listing
}

// merge takes the listings in order of precedence.
func (m *merger) merge(next *State, listings []Listing) {
	same := func(a, b Listing) bool {
		return slices.Equal(a.Clusters, b.Clusters) && slices.Equal(a.Invalid, b.Invalid)
	}
	if slices.EqualFunc(listings, m.last, same) {
		return
	}
	m.last = listings
	var sources [][]*registry.Cluster
	var invalid []registry.Invalid
	for _, listing := range listings {
		sources, invalid = append(sources, listing.Clusters), append(invalid, listing.Invalid...)
	}
	clusters, collisions := registry.Merge(sources...)
	next.setClusters(reuse(next.Clusters, clusters), sortInvalid(append(invalid, collisions...)))
}

// status gives a listing's part in the State. After the first moments of a member, one that has not answered is stale.
func (l Listing) status(started time.Time) feedStatus {
	status := feedStatus{loaded: l.Tried, stale: l.Stale, problem: l.Problem, confirmedAt: l.ConfirmedAt}
	if !l.Tried && time.Since(started) > firstReadTimeout {
		status.loaded, status.stale = true, true
		status.problem = cmp.Or(l.Problem, "the clusters from "+l.Source+" have not been read yet")
	}
	return status
}

// combine is as good as the worst of some statuses.
func combine(statuses []feedStatus) feedStatus {
	all := feedStatus{loaded: true}
	for i, status := range statuses {
		all.loaded = all.loaded && status.loaded
		if i == 0 || status.confirmedAt.Before(all.confirmedAt) {
			all.confirmedAt = status.confirmedAt
		}
		if all.problem == "" || (status.stale && !all.stale) {
			all.problem = status.problem
		}
		all.stale = all.stale || status.stale
	}
	return all
}
