package api

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// Search stops at a full page, as a real agent does.
func (a *oneAgent) Search(_ context.Context, r *peer.SearchRequest) (*peer.SearchResponse, error) {
	response, room := &peer.SearchResponse{}, int(r.Query.PageSize)
	for _, cluster := range r.Clusters {
		result := &peer.ClusterResult{Cluster: cluster, Freshness: &protocol.Freshness{}}
		response.Results = append(response.Results, result)
		for _, name := range a.names[cluster] {
			if cluster == r.AfterCluster && name <= r.After.Name {
				continue
			}
			if room == 0 {
				result.Truncated = true
				return response, nil
			}
			item, err := proto.Marshal(&protocol.Resource{Name: name})
			if err != nil {
				return nil, err
			}
			result.Items, room = append(result.Items, item), room-1
		}
	}
	return response, nil
}

func TestPagesThatAreFilledInWavesHaveEveryObjectOnce(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		agent, size, sparseness := &oneAgent{names: map[string][]string{}}, 5+random.IntN(150), 1+random.IntN(30)
		var clusters []*registry.Cluster
		var want, got []string
		for i := range 1 + random.IntN(6*firstWave) {
			id := fmt.Sprintf("c%03d", i)
			clusters = append(clusters, &registry.Cluster{ID: id})
			if random.IntN(sparseness) == 0 {
				for j := range random.IntN(6) {
					agent.names[id] = append(agent.names[id], fmt.Sprint(id, "-", j))
				}
			}
			want = append(want, agent.names[id]...)
		}

		via := routeTo(t, agent)
		for token, pages := "", 0; pages == 0 || token != ""; pages++ {
			after, _, err := readPage(token, 0, size)
			if err != nil || pages > len(want) {
				t.Fatalf("seed %d: page %d of %d objects: %v", seed, pages, len(want), err)
			}
			rest := clustersFrom(clusters, after.Cluster, true)
			results, err := searchUntilFull(t.Context(), via, idsOf(rest), router.Heavy, &protocol.SearchRequest{}, after, size)
			if err != nil {
				t.Fatal(err)
			}
			page := mergePage(rest, results, after, size)
			token = page.NextPageToken
			if len(page.Missing) > 0 || len(page.Items) > size || (token != "" && len(page.Items) < size) {
				t.Fatalf("seed %d: page %d has %d of %d objects, and misses %v", seed, pages, len(page.Items), size, page.Missing)
			}
			for _, item := range page.Items {
				got = append(got, item.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
