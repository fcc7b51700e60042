package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// listSources asks each cache how far it has followed a kind.
func listSources(ctx context.Context, c *call, r *protocol.SourcesRequest) (*protocol.SourcesResponse, error) {
	clusters, denied, err := c.withRight(ctx, access.ReadManifests, c.selected())
	if err != nil {
		return nil, err
	}
	answers, lacks, err := gather[*protocol.SourcesResponse](ctx, c, clusters, "ListSources", func(string) proto.Message { return r })
	if err != nil {
		return nil, err
	}
	response := &protocol.SourcesResponse{Freshness: &lacks.Freshness, Denied: denied}
	for _, cluster := range clusters {
		for _, item := range answers[cluster.ID].GetItems() {
			item.ServedBy, item.Current = answers[cluster.ID].ServedBy, item.Current && !answers[cluster.ID].Freshness.GetStale()
			response.Items = append(response.Items, item)
		}
	}
	for _, missing := range lacks.Missing {
		// An older agent can still read live.
		if c.Router.TooOld(missing.Cluster, peer.Level) {
			response.Items = append(response.Items, &protocol.ClusterSources{Cluster: missing.Cluster, Uncached: missing.Reason})
		} else {
			response.Missing = append(response.Missing, missing)
		}
	}
	return response, nil
}
