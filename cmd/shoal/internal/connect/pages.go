package connect

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// Each cluster comes with a long list of API versions.
const searchPageSize, clusterPageSize = 2000, 500

// listPage is one answer of a list that has pages.
type listPage[Item any] interface {
	proto.Message
	GetItems() []Item
	GetNextPageToken() string
}

// allPages asks for pages of a size, and has add join each later one to the first. It stops at
// limit items if that is above zero. The answer has a page token only if the limit cut it short.
func allPages[Item any, Request proto.Message, Page listPage[Item]](ctx context.Context,
	list func(context.Context, Request, ...grpc.CallOption) (Page, error), request Request, size, limit int, add func(all, page Page),
) (all Page, _ error) {
	request = proto.CloneOf(request)
	for first := true; ; first = false {
		if limit > 0 {
			size = min(size, limit-len(all.GetItems()))
		}
		peer.SetField(request, "page_size", int32(size))
		page, err := list(ctx, request)
		if err != nil {
			return page, err
		}
		if first {
			all = page
		} else {
			add(all, page)
		}
		if page.GetNextPageToken() == "" || (limit > 0 && len(all.GetItems()) >= limit) {
			peer.SetField(all, "next_page_token", page.GetNextPageToken())
			return all, nil
		}
		peer.SetField(request, "page_token", page.GetNextPageToken())
	}
}

// AllApps follows every page of a list of apps.
func (h *Hub) AllApps(ctx context.Context, request *protocol.ListAppsRequest) (*protocol.ListAppsResponse, error) {
	return allPages(ctx, h.ListApps, request, int(request.PageSize), 0, func(all, page *protocol.ListAppsResponse) {
		all.Items, all.Rollouts = append(all.Items, page.Items...), append(all.Rollouts, page.Rollouts...)
		all.Missing, all.Incomplete = union(all.Missing, page.Missing), union(all.Incomplete, page.Incomplete)
		all.Warnings, all.SelectedClusters = page.Warnings, page.SelectedClusters
	})
}

// AllClusters follows every page of the clusters that a label selector matches.
func (h *Hub) AllClusters(ctx context.Context, selector string) (*protocol.ListClustersResponse, error) {
	request := &protocol.ListClustersRequest{ClusterSelector: selector}
	return allPages(ctx, h.ListClusters, request, clusterPageSize, 0, func(all, page *protocol.ListClustersResponse) {
		all.Items, all.Missing = append(all.Items, page.Items...), union(all.Missing, page.Missing)
	})
}

// SearchAll follows a search's pages up to a limit, or to the end for 0.
func (h *Hub) SearchAll(ctx context.Context, request *protocol.SearchRequest, limit int) (*protocol.SearchResponse, error) {
	return allPages(ctx, h.SearchResources, request, searchPageSize, limit, func(all, page *protocol.SearchResponse) {
		all.Items, all.Counts = append(all.Items, page.Items...), append(all.Counts, page.Counts...)
		all.Missing, all.Incomplete = union(all.Missing, page.Missing), union(all.Incomplete, page.Incomplete)
		all.Freshness = oldest(all.Freshness, page.Freshness)
		all.ServedBy = slices.Compact(slices.Sorted(slices.Values(append(all.ServedBy, page.ServedBy...))))
		if len(all.Warnings) == 0 {
			all.Warnings = page.Warnings
		}
	})
}

// NewestEvents follows the pages of Events up to a limit, or to the end for 0.
func (h *Hub) NewestEvents(ctx context.Context, request *protocol.ListEventsRequest, limit int) (*protocol.ListEventsResponse, error) {
	return allPages(ctx, h.ListEvents, request, searchPageSize, limit, func(all, page *protocol.ListEventsResponse) {
		all.Items, all.Freshness = append(all.Items, page.Items...), oldest(all.Freshness, page.Freshness)
		all.Missing, all.Incomplete = union(all.Missing, page.Missing), union(all.Incomplete, page.Incomplete)
	})
}

// AllChanges follows the pages of history up to a limit, or to the end for 0.
func (h *Hub) AllChanges(ctx context.Context, request *protocol.ListChangesRequest, limit int) (*protocol.ListChangesResponse, error) {
	return allPages(ctx, h.ListChanges, request, searchPageSize, limit, func(all, page *protocol.ListChangesResponse) {
		all.Items, all.Freshness = append(all.Items, page.Items...), oldest(all.Freshness, page.Freshness)
		all.Missing, all.Incomplete = union(all.Missing, page.Missing), union(all.Incomplete, page.Incomplete)
		if page.CompleteSince.AsTime().After(all.CompleteSince.AsTime()) {
			all.CompleteSince = page.CompleteSince
		}
	})
}

// AllReleases follows every page of a list or a count of Helm releases.
func (h *Hub) AllReleases(ctx context.Context, request *protocol.ListReleasesRequest) (*protocol.ListReleasesResponse, error) {
	return allPages(ctx, h.ListReleases, request, searchPageSize, 0, func(all, page *protocol.ListReleasesResponse) {
		all.Items, all.Counts = append(all.Items, page.Items...), append(all.Counts, page.Counts...)
		all.Missing, all.Incomplete = union(all.Missing, page.Missing), union(all.Incomplete, page.Incomplete)
		all.Warnings, all.SelectedClusters, all.Freshness = page.Warnings, page.SelectedClusters, oldest(all.Freshness, page.Freshness)
	})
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
