package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	searchTimeout = 10 * time.Second
	// scanTimeout is for a search with an expression, which may have to look at every object.
	scanTimeout = 60 * time.Second
	// firstWave is how many clusters are asked for a page at first.
	firstWave = 64
	// resourceBytes is what one object of an answer takes, decoded and encoded again.
	resourceBytes = 2 << 10
)

// search fans out to the agents, which filter and count.
func search(ctx context.Context, c *call, r *protocol.SearchRequest) (*protocol.SearchResponse, error) {
	compiled, err := filter.Compile(r)
	if err != nil {
		return nil, badRequest(err)
	}
	counting, defaultSize := compiled.Counts(), searchPageSize
	if counting {
		defaultSize = maxPageSize
	}
	after, size, err := readPage(r.PageToken, r.PageSize, defaultSize,
		r.Cluster, r.ClusterSelector, r.Group, r.Kind, r.Namespace, r.Name, r.LabelSelector, r.Image, r.Health, r.App, r.Filter,
		r.CountBy+r.CountedAs+strings.Join(r.Column, "\n"))
	if err != nil {
		return nil, err
	}
	clusters := clustersFrom(c.clusters, after.Cluster, true)
	results, err := c.searchPermitted(ctx, clusters, compiled, r, after, size)
	if err != nil {
		return nil, err
	}
	var answers []*peer.ClusterResult
	covered, items := newCoverage(r, compiled), 0
	for _, cluster := range clusters {
		if result := clusterResult(results[cluster.ID]); result == nil {
			covered.partial = true
		} else {
			covered.add(cluster.ID, coverageOf(r, result), result.Problems)
			answers = append(answers, result)
			items += len(result.Items)
		}
	}
	if err := budget.Draw(ctx, int64(min(items, size))*resourceBytes); err != nil {
		return nil, err
	}
	response := mergePage(clusters, results, after, size)
	response.SelectedClusters, response.Warnings = uint32(len(c.clusters)), c.warnings(c.clusters, r.ClusterSelector)
	// A later page has seen only some of the clusters and objects.
	if r.PageToken == "" {
		if err := covered.refusal(); err != nil {
			return nil, err
		}
		response.Warnings, response.Incomplete = append(response.Warnings, covered.warnings()...), covered.incomplete(response.Incomplete)
	} else if covered.readsObject() {
		response.Warnings = append(response.Warnings, covered.filterWarnings()...)
	}
	if counting {
		response.Counts, response.NextPageToken = mergeCounts(answers, after, size)
	}
	return response, nil
}

// searchPermitted gives an error as the result of each cluster whose manifests the search needs, and the caller may not read.
func (c *call) searchPermitted(
	ctx context.Context, clusters []*registry.Cluster, compiled *filter.Filter, r *protocol.SearchRequest, after position, size int,
) (_ map[string]router.Result, err error) {
	var denied []*protocol.MissingCluster
	if compiled.ReadsManifests() {
		clusters, denied, err = c.withRight(ctx, access.ReadManifests, c.clusters)
		if err != nil {
			return nil, err
		}
		clusters = clustersFrom(clusters, after.Cluster, true)
	}
	c.Fleet.Wake(ctx, clusters)
	work := router.Work{Timeout: searchTimeout, PingTimeout: router.Heavy.PingTimeout}
	if compiled.Expression != nil || compiled.Extended() {
		work.Timeout = scanTimeout
	}
	if compiled.Extended() {
		work.Level = peer.Level
	}
	ask := searchUntilFull
	// Sparing fewer clusters than one wave has is not worth a second round trip.
	if compiled.Counts() || len(clusters) <= 2*firstWave {
		ask = scatterSearch
	}
	results, err := ask(ctx, c.Router, idsOf(clusters), work, r, after, size)
	if err != nil {
		return nil, err
	}
	for _, m := range denied {
		results[m.Cluster] = router.Result{Err: errors.New(m.Reason)}
	}
	return results, nil
}

// searchUntilFull asks about ever more clusters, in order, so that agents do not each fill a page of which one is used.
func searchUntilFull(
	ctx context.Context, via *router.Router, clusters []string, work router.Work, r *protocol.SearchRequest, after position, size int,
) (map[string]router.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, work.Timeout)
	defer cancel()
	all, found := map[string]router.Result{}, 0
	for asked, wave := 0, firstWave; asked < len(clusters); {
		wave = min(wave, len(clusters)-asked)
		results, err := scatterSearch(ctx, via, clusters[asked:asked+wave], work, r, after, max(size-found, 1))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, results)
		full := false
		for _, result := range results {
			own := clusterResult(result)
			found, full = found+len(own.GetItems()), full || own.GetTruncated() || (own == nil && result.Err == nil)
		}
		if full || found > size {
			break
		}
		// The next wave is half as large again as would fill the page, at the rate so far.
		asked += wave
		wave = max(asked, 3*asked*(size-found)/(2*found+1))
	}
	return all, nil
}

func scatterSearch(
	ctx context.Context, via *router.Router, clusters []string, work router.Work, r *protocol.SearchRequest, after position, size int,
) (map[string]router.Result, error) {
	query := proto.CloneOf(r)
	query.PageSize, query.PageToken = int32(size), ""
	last := &protocol.ResourceRef{Group: after.Group, Kind: after.Kind, Namespace: after.Namespace, Name: after.Name}
	return via.Scatter(ctx, clusters, work, func(ctx context.Context, call *router.Call) (map[string]router.Result, error) {
		request := &peer.SearchRequest{Query: query, Clusters: call.Clusters, AfterCluster: after.Cluster, After: last}
		response := &peer.SearchResponse{}
		err := call.Invoke(ctx, peer.Agent_Search_FullMethodName, request, response)
		results := make(map[string]router.Result, len(response.Results))
		for _, result := range response.Results {
			if result.Error == "" {
				results[result.Cluster] = router.Result{Answer: result}
			} else {
				// An agent of the first release gives no code.
				results[result.Cluster] = router.Result{Err: status.Error(cmp.Or(codes.Code(result.Code), peer.NotHeld), result.Error)}
			}
		}
		return results, err
	})
}

// clusterResult is nil for a cluster that failed, or whose turn came after the page was full.
func clusterResult(result router.Result) *peer.ClusterResult {
	own, _ := result.Answer.(*peer.ClusterResult)
	return own
}

// coverageOf makes up for an agent of an older release, which says only that it knows none of the kinds.
func coverageOf(r *protocol.SearchRequest, result *peer.ClusterResult) *peer.Coverage {
	if result.Coverage == nil && result.UnknownKind {
		return &peer.Coverage{UnknownKinds: filter.Split(r.Kind)}
	}
	return result.Coverage
}

// mergePage takes clusters in order until the page is full, or one was not searched to its end.
func mergePage(clusters []*registry.Cluster, results map[string]router.Result, after position, size int) *protocol.SearchResponse {
	page, sources := &protocol.SearchResponse{}, &router.Sources{}
	for _, c := range clusters {
		outcome, room := results[c.ID], size-len(page.Items)
		result := clusterResult(outcome)
		hasItems := len(result.GetItems()) > 0 || result.GetTruncated()
		if (result == nil && outcome.Err == nil) || (room == 0 && hasItems) {
			if c.ID != after.Cluster {
				after = position{Query: after.Query, Cluster: c.ID}
			}
			page.NextPageToken = after.token()
			break
		}
		taken, err := decodeItems(result.GetItems(), room)
		outcome.Err = cmp.Or(outcome.Err, err)
		sources.Add(c.ID, outcome)
		page.Items = append(page.Items, taken...)
		if outcome.Err == nil && (len(taken) < len(result.Items) || result.Truncated) {
			next := position{Query: after.Query, Cluster: c.ID}
			if len(taken) > 0 {
				last := taken[len(taken)-1]
				next.Group, next.Kind, next.Namespace, next.Name = last.Group, last.Kind, last.Namespace, last.Name
			}
			page.NextPageToken = next.token()
			break
		}
	}
	page.Missing, page.Incomplete, page.Freshness, page.ServedBy = sources.Missing, sources.Incomplete, &sources.Freshness, sources.ServedBy
	return page
}

func decodeItems(encoded [][]byte, most int) ([]*protocol.Resource, error) {
	items := make([]*protocol.Resource, min(most, len(encoded)))
	for i := range items {
		items[i] = &protocol.Resource{}
		if err := proto.Unmarshal(encoded[i], items[i]); err != nil {
			return nil, fmt.Errorf("its agent's answer is damaged: %w", err)
		}
	}
	return items, nil
}

// mergeCounts adds the clusters' counts up. Its pages go by offset, since counts change.
func mergeCounts[A interface{ GetCounts() map[string]uint32 }](answers []A, after position, size int) ([]*protocol.Count, string) {
	byValue := map[string]*protocol.Count{}
	for _, answer := range answers {
		for value, resources := range answer.GetCounts() {
			if byValue[value] == nil {
				byValue[value] = &protocol.Count{Value: value}
			}
			byValue[value].Resources += resources
			byValue[value].Clusters++
		}
	}
	counts := slices.SortedFunc(maps.Values(byValue), func(a, b *protocol.Count) int {
		return cmp.Or(cmp.Compare(b.Resources, a.Resources), strings.Compare(a.Value, b.Value))
	})
	counts = counts[min(int(after.Offset), len(counts)):]
	if len(counts) > size {
		after.Offset += uint32(size)
		return counts[:size], after.token()
	}
	return counts, ""
}
