package shard

import (
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line is parsed later, and wins
	goleak.VerifyTestMain(m)
}

func drawInputs(t *rapid.T) ([]Member, []Cluster, int) {
	size := rapid.IntRange(0, rapid.SampledFrom([]int{4, 12, 40, 300}).Draw(t, "most")).Draw(t, "size")
	name := rapid.Map(rapid.IntRange(0, 2*size), func(i int) string { return fmt.Sprint("agent-", i) })
	members := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Member {
		return Member{
			Name:     name.Draw(t, "name"),
			State:    rapid.SampledFrom([]State{Participant, Participant, Participant, Viewer, Joining, Terminating, 77}).Draw(t, "state"),
			Zone:     rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "zone"),
			Capacity: rapid.SampledFrom([]uint64{0, 1, 8 << 20, 40 << 20}).Draw(t, "capacity"),
		}
	}), size, size).Draw(t, "members")
	clusters := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Cluster {
		return Cluster{
			ID:     fmt.Sprint(rapid.IntRange(0, 60).Draw(t, "id")),
			Weight: rapid.OneOf(rapid.Uint64Range(0, 16<<20), rapid.Uint64()).Draw(t, "weight"),
			Pin:    rapid.OneOf(rapid.Just(""), name).Draw(t, "pin"),
		}
	}), 0, 60).Draw(t, "clusters")
	return members, clusters, rapid.IntRange(-1, 4).Draw(t, "copies")
}

func TestPlaceIgnoresOrderAndReuse(t *testing.T) {
	var reused Placer
	rapid.Check(t, func(t *rapid.T) {
		members, clusters, copies := drawInputs(t)
		want := Place(members, clusters, copies)
		got := reused.Place(rapid.Permutation(members).Draw(t, "m"), rapid.Permutation(clusters).Draw(t, "c"), copies)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestPlaceCoversEveryClusterWithinCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, clusters, copies := drawInputs(t)
		holders, load := Place(members, clusters, copies).Holders, map[string]uint64{}
		members, clusters, copies = participants(members), heaviestFirst(clusters), max(copies, 1)
		for _, c := range clusters {
			names, listed := holders[c.ID]
			if !listed || len(names) > copies || len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
				t.Fatalf("cluster %s has holders %v", c.ID, names)
			}
			for _, name := range names {
				load[name] = add(load[name], c.Weight)
			}
		}
		for _, m := range members {
			if load[m.Name] > room(m) {
				t.Fatalf("%s holds %d, over its capacity", m.Name, load[m.Name])
			}
			for _, c := range clusters {
				if len(holders[c.ID]) < copies && !slices.Contains(holders[c.ID], m.Name) && add(load[m.Name], c.Weight) <= room(m) {
					t.Fatalf("cluster %s lacks a copy that fits on %s", c.ID, m.Name)
				}
			}
			delete(load, m.Name)
		}
		if len(load) > 0 {
			t.Fatalf("members that take no part hold clusters: %v", load)
		}
	})
}

func TestPlaceAtTheExtremes(t *testing.T) {
	_, clusters := sample(1, 1)
	for _, size := range []int{0, 1, 2, 300} {
		holders := Place(agents("agent", size), clusters, 2).Holders
		for _, c := range clusters {
			if len(holders[c.ID]) != min(size, 2) {
				t.Fatalf("%d members: %s has holders %v", size, c.ID, holders[c.ID])
			}
		}
	}
	if got := Place(agents("agent", 3), clusters[:1], math.MaxInt).Holders[clusters[0].ID]; len(got) != 3 {
		t.Errorf("got %v, want all three", got)
	}
}

func TestPlaceSpreadsZonesAndFollowsPins(t *testing.T) {
	members, clusters := sample(2, 1)
	zones := map[string]string{}
	for i := range members {
		members[i].Zone = fmt.Sprint(i % 3)
		zones[members[i].Name] = members[i].Zone
	}
	for i := range 30 {
		clusters[i].Pin = members[4].Name
	}
	holders := Place(members, clusters, 2).Holders
	for _, c := range clusters {
		if h := holders[c.ID]; zones[h[0]] == zones[h[1]] || c.Pin != "" && h[0] != c.Pin {
			t.Errorf("%+v is on %v", c, h)
		}
	}
	members[4].State = Terminating
	if h := Place(members, clusters, 2).Holders[clusters[0].ID]; len(h) != 2 || slices.Contains(h, members[4].Name) {
		t.Errorf("pinned to a leaving member: %v", h)
	}
}

func TestPlaceGivesUpStandbysFirst(t *testing.T) {
	members, clusters := sample(3, 0)
	for i := range members {
		members[i].Capacity = 10 * defaultWeight
	}
	copies := 0
	for id, holders := range Place(members, clusters, 2).Holders {
		if copies += len(holders); len(holders) == 0 {
			t.Errorf("%s is unowned", id)
		}
	}
	if copies != 110 {
		t.Errorf("placed %d copies in room for 110", copies)
	}
}

func TestHashCoversWhatMatters(t *testing.T) {
	hash := func(m Member, c Cluster, copies int) string {
		return Place(append(agents("agent", 2), m), []Cluster{c}, copies).Hash
	}
	m, c := Member{Name: "x", State: Participant}, Cluster{ID: "c"}
	hashes := []string{
		hash(m, c, 1), hash(m, c, 2), hash(Member{Name: "x"}, c, 1),
		hash(Member{Name: "x", State: Participant, Zone: "z"}, c, 1), hash(Member{Name: "x", State: Participant, Capacity: 9}, c, 1),
		hash(m, Cluster{ID: "d"}, 1), hash(m, Cluster{ID: "c", Weight: 1}, 1), hash(m, Cluster{ID: "c", Pin: "x"}, 1),
	}
	if len(slices.Compact(slices.Sorted(slices.Values(hashes)))) != len(hashes) {
		t.Errorf("different inputs share a hash: %v", hashes)
	}
	if hash(Member{Name: "x", State: Participant, Addr: "a:1"}, Cluster{ID: "c", Weight: defaultWeight}, 1) != hashes[0] ||
		hash(Member{Name: "hub"}, c, 1) != hashes[2] {
		t.Error("an address, a viewer or the default weight changed the hash")
	}
}

func BenchmarkPlace(b *testing.B) {
	members, clusters := agents("agent", 100), make([]Cluster, 1000)
	for i := range clusters {
		clusters[i].ID = fmt.Sprint("cluster-", i)
	}
	var placer Placer
	for b.Loop() {
		placer.Place(members, clusters, 2)
	}
}
