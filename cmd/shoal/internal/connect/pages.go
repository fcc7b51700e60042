package connect

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/protocol"
)

// AllApps follows every page of a list of apps.
func (h *Hub) AllApps(ctx context.Context, request *protocol.ListAppsRequest) (*protocol.ListAppsResponse, error) {
	all, request := &protocol.ListAppsResponse{}, proto.CloneOf(request)
	for {
		page, err := h.ListApps(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Items, all.Missing = append(all.Items, page.Items...), union(all.Missing, page.Missing)
		all.Rollouts = append(all.Rollouts, page.Rollouts...)
		all.Incomplete, all.Warnings, all.SelectedClusters = union(all.Incomplete, page.Incomplete), page.Warnings, page.SelectedClusters
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			return all, nil
		}
	}
}

// AllClusters follows every page of the clusters that a label selector matches.
func (h *Hub) AllClusters(ctx context.Context, selector string) (*protocol.ListClustersResponse, error) {
	all, request := &protocol.ListClustersResponse{}, &protocol.ListClustersRequest{ClusterSelector: selector, PageSize: clusterPageSize}
	for {
		page, err := h.ListClusters(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Items, all.Missing = append(all.Items, page.Items...), union(all.Missing, page.Missing)
		all.SelectedClusters = page.SelectedClusters
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			return all, nil
		}
	}
}

// Each cluster comes with a long list of API versions.
const searchPageSize, clusterPageSize = 2000, 500

// SearchAll follows a search's pages, up to limit items if that is above zero.
// The answer has a page token only if the limit cut it short.
func (h *Hub) SearchAll(ctx context.Context, request *protocol.SearchRequest, limit int) (*protocol.SearchResponse, error) {
	all, request := &protocol.SearchResponse{}, proto.CloneOf(request)
	for {
		request.PageSize = searchPageSize
		if limit > 0 {
			request.PageSize = int32(min(searchPageSize, limit-len(all.Items)))
		}
		page, err := h.SearchResources(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Items, all.Counts = append(all.Items, page.Items...), append(all.Counts, page.Counts...)
		all.Missing, all.Incomplete = union(all.Missing, page.Missing), union(all.Incomplete, page.Incomplete)
		all.ServedBy = slices.Compact(slices.Sorted(slices.Values(append(all.ServedBy, page.ServedBy...))))
		if request.PageToken == "" {
			all.Warnings, all.SelectedClusters = page.Warnings, page.SelectedClusters
		} else if len(all.Warnings) == 0 {
			all.Warnings = page.Warnings
		}
		all.Freshness = oldest(all.Freshness, page.Freshness)
		all.NextPageToken, request.PageToken = page.NextPageToken, page.NextPageToken
		if page.NextPageToken == "" || (limit > 0 && len(all.Items) >= limit) {
			return all, nil
		}
	}
}

func union(known, more []*protocol.MissingCluster) []*protocol.MissingCluster {
	earlier := known
	for _, m := range more {
		if !slices.ContainsFunc(earlier, func(k *protocol.MissingCluster) bool { return k.Cluster == m.Cluster }) {
			known = append(known, m)
		}
	}
	return known
}

func oldest(a, b *protocol.Freshness) *protocol.Freshness {
	if a == nil {
		return b
	}
	if at := b.GetConfirmedAt(); at != nil && (a.ConfirmedAt == nil || at.AsTime().Before(a.ConfirmedAt.AsTime())) {
		a.ConfirmedAt = at
	}
	a.Stale = a.Stale || b.GetStale()
	return a
}
