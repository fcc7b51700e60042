package shard

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
)

// Members of different versions must agree, so a change to any of these, or to
// the walk, needs a new algorithmVersion.
const (
	algorithmVersion = 1
	defaultWeight    = 4 << 20
	ringPartitions   = 7919
	ringPoints       = 40
	ringLoad         = 1.25
	// A member takes up to 1/slackDivisor more than its share.
	slackDivisor = 10
)

// Cluster is what placement knows of a cluster.
type Cluster struct {
	ID string
	// Weight is the estimated size in bytes; 0 stands for 4 MiB.
	Weight uint64
	// Pin names the member that is the first holder while it is a Participant
	// and has room.
	Pin string
}

// Placement says who should hold each cluster.
type Placement struct {
	// Holders has the members' names for every cluster ID, the owner first.
	// The list is empty for a cluster that fits nowhere.
	Holders map[string][]string
	// Hash identifies the inputs that decide Holders, in whatever order they came.
	Hash string
}

// Place gives each cluster to as many Participants as copies asks (at least
// one), in different zones where possible. It never exceeds a Capacity, and
// gives up standbys before any cluster's first copy. The result does not depend
// on the order of the inputs, and a repeated name or ID counts once.
func Place(members []Member, clusters []Cluster, copies int) Placement {
	return new(Placer).Place(members, clusters, copies)
}

// Placer is [Place] for repeated use: it keeps the hash ring while the
// Participants stay the same. The zero value is ready, and safe for concurrent use.
type Placer struct {
	mu    sync.Mutex
	names []string
	ring  *consistent.Consistent
}

// Place returns the same as the function [Place].
func (p *Placer) Place(members []Member, clusters []Cluster, copies int) Placement {
	members, clusters = participants(members), heaviestFirst(clusters)
	copies = min(max(copies, 1), len(members))
	placement := Placement{
		Holders: make(map[string][]string, len(clusters)),
		Hash:    hashInputs(members, clusters, copies),
	}
	holders := make([][]int, len(clusters))
	if len(members) > 0 {
		holders = assign(members, clusters, copies, p.ringFor(members))
	}
	for c, cluster := range clusters {
		names := make([]string, len(holders[c]))
		for i, m := range holders[c] {
			names[i] = members[m].Name
		}
		placement.Holders[cluster.ID] = names
	}
	return placement
}

func (p *Placer) ringFor(members []Member) *consistent.Consistent {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.EqualFunc(p.names, members, func(name string, m Member) bool { return name == m.Name }) {
		return p.ring
	}
	p.names = make([]string, len(members))
	onRing := make([]consistent.Member, len(members))
	for i, m := range members {
		p.names[i], onRing[i] = m.Name, ringMember{name: m.Name, index: i}
	}
	// The library panics when the partitions do not fit, which a load above 1 rules out.
	p.ring = consistent.New(onRing, consistent.Config{
		Hasher:            ringHasher{},
		PartitionCount:    ringPartitions,
		ReplicationFactor: ringPoints,
		Load:              ringLoad,
	})
	return p.ring
}

type ringMember struct {
	name  string
	index int
}

func (m ringMember) String() string { return m.name }

type ringHasher struct{}

func (ringHasher) Sum64(b []byte) uint64 { return xxhash.Sum64(b) }

func participants(members []Member) []Member {
	members = slices.DeleteFunc(slices.Clone(members), func(m Member) bool {
		return m.State != Participant || m.Name == ""
	})
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Zone, b.Zone), cmp.Compare(room(a), room(b)))
	})
	return slices.CompactFunc(members, func(a, b Member) bool { return a.Name == b.Name })
}

func heaviestFirst(clusters []Cluster) []Cluster {
	clusters = slices.Clone(clusters)
	for i := range clusters {
		clusters[i].Weight = cmp.Or(clusters[i].Weight, defaultWeight)
	}
	slices.SortFunc(clusters, func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.ID, b.ID), cmp.Compare(b.Pin, a.Pin))
	})
	seen := make(map[string]bool, len(clusters))
	return slices.DeleteFunc(clusters, func(c Cluster) bool {
		repeated := seen[c.ID]
		seen[c.ID] = true
		return repeated
	})
}

func hashInputs(members []Member, clusters []Cluster, copies int) string {
	text := fmt.Appendf(nil, "%d %d\n", algorithmVersion, copies)
	for _, m := range members {
		text = fmt.Appendf(text, "m %q %q %d\n", m.Name, m.Zone, m.Capacity)
	}
	for _, c := range clusters {
		text = fmt.Appendf(text, "c %q %q %d\n", c.ID, c.Pin, c.Weight)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
