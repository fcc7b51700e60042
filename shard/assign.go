package shard

import (
	"cmp"
	"math"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
)

// walk is one attempt at a placement. Members and clusters are known by index.
// It uses integers only, since floating point differs between processors.
type walk struct {
	members  []Member
	clusters []Cluster
	ring     *consistent.Consistent
	// seeds holds a hash of each member's name.
	seeds []uint64
	// loadCap is soft: it is passed only when no member stays under it.
	loadCap uint64
	load    []uint64
	holders [][]int
}

// assign returns the holders of each cluster. Members come sorted by name, and
// clusters heaviest first.
func assign(members []Member, clusters []Cluster, copies int, ring *consistent.Consistent) [][]int {
	// Placing a cluster's copies together leaves the light ones to even out the load.
	w := newWalk(members, clusters, copies, ring)
	w.pin()
	w.fill(copies)
	if !w.starved() {
		return w.holders
	}
	// Room is short, so every first copy goes before any standby.
	w = newWalk(members, clusters, copies, ring)
	w.pin()
	for n := 1; n <= copies; n++ {
		w.fill(n)
	}
	return w.holders
}

func newWalk(members []Member, clusters []Cluster, copies int, ring *consistent.Consistent) *walk {
	w := &walk{
		members:  members,
		clusters: clusters,
		ring:     ring,
		seeds:    make([]uint64, len(members)),
		load:     make([]uint64, len(members)),
		holders:  make([][]int, len(clusters)),
	}
	for m, member := range members {
		w.seeds[m] = xxhash.Sum64String(member.Name)
	}
	var total uint64
	for _, c := range clusters {
		for range copies {
			total = add(total, c.Weight)
		}
	}
	share := fairShare(members, total)
	w.loadCap = add(share, share/slackDivisor)
	return w
}

// fairShare is the load of each member once those too small for it are full.
func fairShare(members []Member, total uint64) uint64 {
	rooms := make([]uint64, len(members))
	for m, member := range members {
		rooms[m] = room(member)
	}
	slices.Sort(rooms)
	for i, r := range rooms {
		if share := total / uint64(len(rooms)-i); share <= r {
			return share
		}
		total -= r
	}
	return rooms[len(rooms)-1]
}

func (w *walk) pin() {
	for c, cluster := range w.clusters {
		m, found := slices.BinarySearchFunc(w.members, cluster.Pin, func(m Member, name string) int {
			return cmp.Compare(m.Name, name)
		})
		if found && w.fits(c, m) {
			w.give(c, m)
		}
	}
}

// fill brings each cluster up to a number of holders, as far as there is room.
func (w *walk) fill(copies int) {
	for c := range w.clusters {
		for len(w.holders[c]) < copies {
			m, found := w.choose(c)
			if !found {
				break
			}
			w.give(c, m)
		}
	}
}

// starved reports whether a cluster has no holder though it would fit an empty member.
func (w *walk) starved() bool {
	var largest uint64
	for _, m := range w.members {
		largest = max(largest, room(m))
	}
	for c, cluster := range w.clusters {
		if len(w.holders[c]) == 0 && cluster.Weight <= largest {
			return true
		}
	}
	return false
}

// choose picks a cluster's next holder among the members with room. It prefers
// a new zone, then the least excess over the load cap, then the cluster's own
// order of members: the ring's choice, and the others by hash.
func (w *walk) choose(c int) (best int, found bool) {
	cluster := w.clusters[c]
	first := w.ring.LocateKey([]byte(cluster.ID)).(ringMember).index
	seed := xxhash.Sum64String(cluster.ID)
	var bestCost [3]uint64
	for m := range w.members {
		if !w.fits(c, m) || slices.Contains(w.holders[c], m) {
			continue
		}
		cost := [3]uint64{w.copiesInZone(c, w.members[m].Zone), max(add(w.load[m], cluster.Weight), w.loadCap), 0}
		if m != first {
			cost[2] = mix(seed^w.seeds[m]) | 1
		}
		if !found || slices.Compare(cost[:], bestCost[:]) < 0 {
			best, bestCost, found = m, cost, true
		}
	}
	return best, found
}

func (w *walk) copiesInZone(c int, zone string) (n uint64) {
	for _, m := range w.holders[c] {
		if zone != "" && w.members[m].Zone == zone {
			n++
		}
	}
	return n
}

func (w *walk) fits(c, m int) bool {
	return add(w.load[m], w.clusters[c].Weight) <= room(w.members[m])
}

func (w *walk) give(c, m int) {
	w.holders[c] = append(w.holders[c], m)
	w.load[m] = add(w.load[m], w.clusters[c].Weight)
}

func room(m Member) uint64 { return cmp.Or(m.Capacity, math.MaxUint64) }

// add saturates instead of wrapping around.
func add(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
