package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// firstReleaseBatch clusters are asked at first, and twice as many each time that the page is still not full.
const firstReleaseBatch = 32

func listReleases(ctx context.Context, c *call, r *protocol.ListReleasesRequest) (*protocol.ListReleasesResponse, error) {
	f, err := filter.CompileReleases(r)
	if err != nil {
		return nil, badRequest(err)
	}
	defaultSize := searchPageSize
	if f.Counting() {
		defaultSize = maxPageSize
	}
	after, size, err := readPage(r.PageToken, r.PageSize, defaultSize,
		r.Cluster, r.ClusterSelector, r.Namespace, r.Name, r.Chart, r.ChartVersion, r.AppVersion, r.Status, r.CountBy)
	if err != nil {
		return nil, err
	}
	page := &protocol.ListReleasesResponse{
		SelectedClusters: uint32(len(c.clusters)), Warnings: c.warnings(c.clusters, r.ClusterSelector), Freshness: &protocol.Freshness{},
	}
	ask := func(clusters []*registry.Cluster) (map[string]*peer.ClusterReleases, error) {
		answers, sources, err := gather[*peer.ClusterReleases](ctx, c, clusters, "ListReleases", func(string) proto.Message { return r })
		if err == nil {
			page.Missing, page.Incomplete = append(page.Missing, sources.Missing...), append(page.Incomplete, sources.Incomplete...)
			router.JoinFreshness(page.Freshness, &sources.Freshness)
		}
		return answers, err
	}
	if f.Counting() {
		answers, err := ask(c.clusters)
		page.Counts, page.NextPageToken = mergeCounts(slices.Collect(maps.Values(answers)), after, size)
		return page, err
	}
	rest := clustersFrom(c.clusters, after.Cluster, true)
	for count := firstReleaseBatch; len(rest) > 0 && len(page.Items) <= size; count *= 2 {
		batch := rest[:min(count, len(rest))]
		rest = rest[len(batch):]
		answers, err := ask(batch)
		if err != nil {
			return nil, err
		}
		for _, cluster := range batch {
			page.Items = append(page.Items, slices.DeleteFunc(answers[cluster.ID].GetItems(), after.coversRelease)...)
		}
	}
	if len(page.Items) > size {
		page.Items = page.Items[:size]
		last := page.Items[size-1]
		after.Cluster, after.Namespace, after.Name, after.Group = last.Cluster, last.Namespace, last.Name, last.StorageNamespace
		page.NextPageToken = after.token()
	}
	return page, nil
}

// coversRelease reports whether an earlier page had a release. The position's Group holds the storage namespace.
func (p position) coversRelease(r *protocol.Release) bool {
	order := cmp.Or(cmp.Compare(r.Namespace, p.Namespace), cmp.Compare(r.Name, p.Name), cmp.Compare(r.StorageNamespace, p.Group))
	return r.Cluster == p.Cluster && order <= 0
}
