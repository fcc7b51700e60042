package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	historyPageSize = 100
	// fewClusters are asked for their items at once. More are first asked only for times.
	fewClusters = 4
)

// historyQuery is one page of history on its way to the agents.
type historyQuery struct {
	*call
	request *peer.HistoryRequest
	// readsValues says in which clusters the caller may read manifests. Nil takes all.
	readsValues func(cluster string) bool
}

func listChanges(ctx context.Context, c *call, r *protocol.ListChangesRequest) (*protocol.ListChangesResponse, error) {
	after, size, err := readPage(r.PageToken, r.PageSize, historyPageSize, r.Cluster, r.ClusterSelector, r.Group, r.Kind, r.Namespace,
		r.Name, r.LabelSelector, r.Image, r.Health, r.App, r.Filter, r.Since, r.Until, strconv.FormatBool(r.IncludeQuiet))
	if err != nil {
		return nil, err
	}
	after.Now = cmp.Or(after.Now, time.Now().UnixMicro())
	request, err := historyRequest(r, after, size)
	if err != nil {
		return nil, badRequest(err)
	}
	compiled, err := filter.Compile(request.Query)
	if err != nil {
		return nil, badRequest(err)
	}
	page := &protocol.ListChangesResponse{SelectedClusters: uint32(len(c.clusters)), Warnings: c.warnings(c.clusters, r.ClusterSelector)}
	if request.Since != 0 {
		page.Since = timestamppb.New(time.UnixMicro(request.Since))
	}
	q := &historyQuery{call: c, request: request}
	clusters, err := q.checkRights(ctx, compiled, page)
	if err != nil {
		return nil, err
	}
	request.TimesOnly = len(clusters) > fewClusters
	answers, sources, err := q.gather(ctx, clusters)
	if err != nil {
		return nil, err
	}
	if err := describeHistory(page, answers, sources, newCoverage(request.Query, compiled)); err != nil && r.PageToken == "" {
		return nil, err
	}
	if request.TimesOnly {
		answers, sources, err = q.gather(ctx, q.narrow(clusters, answers))
		if err != nil {
			return nil, err
		}
		page.Missing = append(page.Missing, sources.Missing...)
	}
	for _, answer := range answers {
		page.Items = append(page.Items, answer.Items...)
	}
	slices.SortFunc(page.Items, peer.CompareChanges)
	if len(page.Items) > size {
		page.Items = page.Items[:size]
		last := page.Items[size-1]
		after.Time, after.Cluster, after.Name = last.Time.AsTime().UnixMicro(), last.Cluster, last.Uid
		after.Version, _ = strconv.ParseUint(last.ResourceVersion, 10, 64) // 0 where there is none
		page.NextPageToken = after.token()
	}
	return page, nil
}

func historyRequest(r *protocol.ListChangesRequest, after position, size int) (*peer.HistoryRequest, error) {
	now := time.UnixMicro(after.Now)
	since, errSince := filter.Time("since", r.Since, now)
	until, errUntil := filter.Time("until", r.Until, now)
	if err := cmp.Or(errSince, errUntil); err != nil {
		return nil, err
	}
	request := &peer.HistoryRequest{
		Query: &protocol.SearchRequest{
			Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, LabelSelector: r.LabelSelector,
			Image: r.Image, Health: r.Health, App: r.App, Filter: r.Filter,
		},
		Since: max(since.UnixMicro(), 0), Limit: uint32(size) + 1, IncludeQuiet: r.IncludeQuiet,
	}
	if !until.IsZero() {
		request.Until = max(until.UnixMicro(), 1)
	}
	if end := cmp.Or(request.Until, now.Add(maxClockSkew).UnixMicro()); request.Since > end {
		return nil, fmt.Errorf("since (%s) is after the end of the span (%s); give an earlier time",
			since.UTC().Format(time.RFC3339), cmp.Or(until, now).UTC().Format(time.RFC3339))
	}
	if after.Time != 0 {
		request.After = &peer.HistoryCursor{Time: after.Time, Cluster: after.Cluster, Uid: after.Name, Version: after.Version}
	}
	return request, nil
}

// checkRights returns the clusters that may be asked.
func (q *historyQuery) checkRights(ctx context.Context, f *filter.Filter, page *protocol.ListChangesResponse) ([]*registry.Cluster, error) {
	if f.ReadsManifests() {
		allowed, denied, err := q.withRight(ctx, access.ReadManifests, q.clusters)
		page.Missing = denied
		return allowed, err
	}
	var err error
	q.readsValues, err = q.holds(ctx, access.ReadManifests, q.clusters)
	return q.clusters, err
}

func (q *historyQuery) gather(ctx context.Context, clusters []*registry.Cluster) (map[string]*peer.ClusterHistory, *router.Sources, error) {
	withValues := proto.CloneOf(q.request)
	withValues.Values = true
	return gatherPast[*peer.ClusterHistory](ctx, q.call, clusters, "ListChanges", func(cluster string) proto.Message {
		if q.readsValues != nil && !q.readsValues(cluster) {
			return q.request
		}
		return withValues
	})
}

// narrow makes the request one for items, and returns the clusters that have some on this page.
func (q *historyQuery) narrow(clusters []*registry.Cluster, answers map[string]*peer.ClusterHistory) []*registry.Cluster {
	clusters, oldest := withNewest(clusters, answers, int(q.request.Limit))
	q.request = proto.CloneOf(q.request)
	// Another holder may answer next, whose times differ a little.
	q.request.TimesOnly, q.request.Floor = false, max(oldest-time.Second.Microseconds(), 0)
	return clusters
}

// describeHistory fills in what a page says besides its items. The error is for kinds that no cluster has.
func describeHistory(
	page *protocol.ListChangesResponse, answers map[string]*peer.ClusterHistory, s *router.Sources, covered *coverage,
) error {
	page.Missing, page.Incomplete = append(page.Missing, s.Missing...), s.Incomplete
	page.Freshness, page.ServedBy = &s.Freshness, s.ServedBy
	covered.partial = len(page.Missing) > 0
	var complete, completeElsewhere int64
	for _, cluster := range slices.Sorted(maps.Keys(answers)) {
		if answer := answers[cluster]; answer.Unconcerned {
			completeElsewhere = max(completeElsewhere, answer.CompleteSince)
		} else {
			complete = max(complete, answer.CompleteSince)
			covered.add(cluster, answer.Coverage, answer.Problems)
		}
	}
	complete = cmp.Or(complete, completeElsewhere)
	if complete != 0 {
		page.CompleteSince = timestamppb.New(time.UnixMicro(complete))
	}
	if len(answers) > 0 && len(covered.answered) == 0 {
		page.Warnings = append(page.Warnings,
			fmt.Sprintf("no cluster%s has app %.200q, or a change to it in that time; `shoal apps` lists the apps",
				covered.thatAnswered(), covered.request.App))
	}
	page.Warnings, page.Incomplete = append(page.Warnings, covered.warnings()...), covered.incomplete(page.Incomplete)
	return covered.refusal()
}
