package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// listEvents asks every cluster when its Events were last seen, and then only those that have the newest for the Events themselves.
func listEvents(ctx context.Context, c *call, r *protocol.ListEventsRequest) (*protocol.ListEventsResponse, error) {
	f, err := filter.CompileEvents(r, time.Now())
	if err != nil {
		return nil, badRequest(err)
	}
	after, size, err := readPage(r.PageToken, r.PageSize, searchPageSize,
		r.Cluster, r.ClusterSelector, r.App, r.Kind, r.Namespace, r.Name, r.Reason, r.Message, r.Since, r.Until)
	if err != nil {
		return nil, err
	}
	request := &peer.EventsRequest{
		Query: proto.CloneOf(r), AfterTime: after.Time, AfterCluster: after.Cluster, AfterUid: after.Name, TimesOnly: len(c.clusters) > 1,
	}
	request.Query.PageSize, request.Query.Since, request.Query.Until = int32(size+1), exactTime(f.Since), exactTime(f.Until)
	answers, sources, err := gather[*peer.Events](ctx, c, c.clusters, "ListEvents", func(string) proto.Message { return request })
	if err != nil {
		return nil, err
	}
	page := &protocol.ListEventsResponse{
		SelectedClusters: uint32(len(c.clusters)), Warnings: c.warnings(c.clusters, r.ClusterSelector),
		Missing: sources.Missing, Incomplete: sources.Incomplete, Freshness: &sources.Freshness,
	}
	unknown := map[string]int{}
	for _, answer := range answers {
		if answer.CompleteSince.AsTime().After(page.CompleteSince.AsTime()) {
			page.CompleteSince = answer.CompleteSince
		}
		for _, kind := range answer.UnknownKinds {
			unknown[kind]++
		}
	}
	for _, kind := range f.Object.Kinds {
		if len(answers) > 0 && unknown[kind] >= len(answers) {
			page.Warnings = append(page.Warnings,
				fmt.Sprintf("none of the clusters that answered serves a kind %q; check its spelling", kind))
		}
	}
	if request.TimesOnly {
		newest, second := c.clusters, proto.CloneOf(request)
		newest, second.Oldest = withNewest(newest, answers, size+1)
		second.TimesOnly = false
		answers, sources, err = gather[*peer.Events](ctx, c, newest, "ListEvents", func(string) proto.Message { return second })
		if err != nil {
			return nil, err
		}
		page.Missing = append(page.Missing, sources.Missing...)
	}
	for _, answer := range answers {
		page.Items = append(page.Items, answer.Items...)
	}
	slices.SortFunc(page.Items, compareEvents)
	if len(page.Items) > size {
		page.Items = page.Items[:size]
		last := page.Items[size-1]
		after.Time, after.Cluster, after.Name = last.LastSeen.AsTime().UnixNano(), last.Cluster, last.Uid
		page.NextPageToken = after.token()
	}
	if len(page.Items) == 0 && len(c.clusters) > 0 && f.Object.App != nil {
		if _, err := c.placeApps(ctx, &protocol.ListAppsRequest{App: r.App}, ""); status.Code(err) == codes.NotFound {
			page.Warnings = append(page.Warnings, status.Convert(err).Message())
		}
	}
	return page, nil
}

// exactTime makes a duration mean the same time on every agent.
func exactTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
}

func compareEvents(a, b *protocol.Event) int {
	return cmp.Or(b.LastSeen.AsTime().Compare(a.LastSeen.AsTime()), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Uid, b.Uid))
}
