package shard

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const seeds = 20

func agents(prefix string, n int) []Member {
	members := make([]Member, n)
	for i := range members {
		members[i] = Member{Name: fmt.Sprintf("%s-%d", prefix, i), State: Participant}
	}
	return members
}

// sample returns 11 agents and 100 clusters with log-normal sizes.
func sample(seed int, sigma float64) ([]Member, []Cluster) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	clusters := make([]Cluster, 100)
	for i := range clusters {
		clusters[i] = Cluster{
			ID:     fmt.Sprintf("cluster-%08x", random.Uint32()),
			Weight: uint64(defaultWeight * math.Exp(sigma*random.NormFloat64())),
		}
	}
	return agents(fmt.Sprintf("fleet%d-agent", seed), 11), clusters
}

func medianAndWorst(values []float64) (median, worst float64) {
	slices.Sort(values)
	n := len(values)
	return (values[(n-1)/2] + values[n/2]) / 2, values[n-1]
}

// balance measures against the true sizes, whatever placement was told.
func balance(seed, copies int, rounded bool) (fullest, moved float64) {
	members, clusters := sample(seed, 1)
	told := slices.Clone(clusters)
	if rounded {
		for i := range told {
			told[i].Weight = classWeight(nearestClass(told[i].Weight))
		}
	}
	before, after := Place(members[:10], told, copies), Place(members, told, copies)
	load := map[string]float64{}
	var total float64
	for _, c := range clusters {
		for _, name := range before.Holders[c.ID] {
			load[name] += float64(c.Weight)
			total += float64(c.Weight)
			fullest = max(fullest, load[name])
		}
		for _, name := range after.Holders[c.ID] {
			if !slices.Contains(before.Holders[c.ID], name) {
				moved += float64(c.Weight)
			}
		}
	}
	// The least that can move is the new agent's even share.
	return fullest / (total / 10), moved / (total / 11)
}

func movesBetweenSurvivors(seed int) (moves float64) {
	members, clusters := sample(seed, 0)
	before, after := Place(members[:10], clusters, 1), Place(members[:9], clusters, 1)
	for id, holders := range before.Holders {
		if holders[0] != members[9].Name && holders[0] != after.Holders[id][0] {
			moves++
		}
	}
	return moves
}

func TestBalanceOfLogNormalClusters(t *testing.T) {
	for _, rounded := range []bool{false, true} {
		fullest, moved := make([]float64, seeds), make([]float64, seeds)
		for seed := range seeds {
			fullest[seed], moved[seed] = balance(seed, 2, rounded)
		}
		load, worstLoad := medianAndWorst(fullest)
		move, worstMove := medianAndWorst(moved)
		t.Logf("rounded to classes %-5v: fullest agent / ideal %.3f (worst %.3f); weight moved / least %.2f (worst %.2f)",
			rounded, load, worstLoad, move, worstMove)
		if load > 1.15 || move > 2 {
			t.Error("want medians of at most 1.15 and 2")
		}
	}
}

func TestBalanceMovesFewEqualClusters(t *testing.T) {
	moves := make([]float64, seeds)
	for seed := range seeds {
		moves[seed] = movesBetweenSurvivors(seed)
	}
	median, worst := medianAndWorst(moves)
	t.Logf("10 agents to 9: %.1f moves between survivors (worst %.0f)", median, worst)
	if median > 5 {
		t.Error("want a median of at most 5")
	}
}
