package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	timelineSteps                 = 120
	timelinePageSize, maxTimeline = 50, 200
)

func getTimeline(ctx context.Context, c *call, r *protocol.TimelineRequest) (*protocol.Timeline, error) {
	after, size, err := readPage(r.PageToken, min(r.PageSize, maxTimeline), timelinePageSize,
		r.App, r.AppNamespace, r.Cluster, r.ClusterSelector, r.ApplicationSet, r.AppSelector)
	if err != nil {
		return nil, err
	}
	since, until, step, err := timelineSpan(r, time.Now())
	if err != nil {
		return nil, badRequest(err)
	}
	page := &protocol.Timeline{
		Since: timestamppb.New(since), Until: timestamppb.New(until), Warnings: c.warnings(c.clusters, r.ClusterSelector),
	}
	clusters, found := slices.Clone(c.clusters), &placedApps{}
	if strings.TrimSpace(r.App+r.ApplicationSet+r.AppSelector+r.AppNamespace) != "" {
		selection := selectionOf(r)
		selection.App = cmp.Or(r.App, "*")
		found, err = c.placeApps(ctx, selection, "")
		if err != nil {
			return nil, err
		}
		clusters = slices.DeleteFunc(clusters, func(cluster *registry.Cluster) bool { return len(found.apps[cluster.ID]) == 0 })
	}
	page.SelectedClusters = uint32(len(clusters) + len(found.unseen))
	clusters = slices.DeleteFunc(clusters, func(cluster *registry.Cluster) bool { return cluster.ID <= after.Cluster })
	if len(clusters) > size {
		clusters, after.Cluster = clusters[:size], clusters[size-1].ID
		page.NextPageToken = after.token()
	}
	lanes, sources, err := gather[*peer.Lane](ctx, c, clusters, "GetLane", func(cluster string) proto.Message {
		return &peer.LaneRequest{Apps: found.apps[cluster], Since: since.UnixMicro(), Until: until.UnixMicro(), Step: step.Microseconds()}
	})
	if err != nil {
		return nil, err
	}
	page.Missing, page.Incomplete, page.Freshness = slices.Concat(sources.Missing, found.unseen), sources.Incomplete, &sources.Freshness
	unanswered := router.Reasons(sources.Missing)
	for _, cluster := range clusters {
		item := cmp.Or(lanes[cluster.ID].GetTimeline(), &protocol.ClusterTimeline{})
		item.Cluster, item.Apps, item.Unanswered = cluster.ID, found.apps[cluster.ID], unanswered[cluster.ID]
		page.Items = append(page.Items, item)
	}
	return page, nil
}

// timelineSpan starts on a whole step, so that the steps stay the same from one request to the next.
func timelineSpan(r *protocol.TimelineRequest, now time.Time) (since, until time.Time, step time.Duration, _ error) {
	since, errSince := filter.Time("since", r.Since, now)
	until, errUntil := filter.Time("until", r.Until, now)
	if err := cmp.Or(errSince, errUntil); err != nil {
		return since, until, 0, err
	}
	if until.IsZero() || until.After(now) {
		until = now
	}
	since = cmp.Or(since, until.Add(-time.Hour))
	if length := until.Sub(since); length <= 0 || length > 366*24*time.Hour {
		return since, until, 0, errors.New("since must be before until, by a year at most; give another time")
	}
	step = (until.Sub(since)/timelineSteps + time.Second - 1).Truncate(time.Second)
	step = max(step, time.Second)
	return since.Truncate(step), until, step, nil
}
