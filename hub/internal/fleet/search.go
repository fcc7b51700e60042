package fleet

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
)

const (
	searchTimeout = 10 * time.Second
	// scanTimeout is for a search with an expression, which may have to look at every object.
	scanTimeout = 60 * time.Second
	// searchHedgeAfter is longer than for other queries, because a hedge doubles much work.
	searchHedgeAfter = 500 * time.Millisecond
)

// Result is one cluster's part of a search.
type Result struct {
	// ClusterResult is nil where the page was full before the cluster's turn.
	*peer.ClusterResult
	ServedBy string
}

// search is one fan-out. Each cluster counts once: the first holder to answer wins.
type search struct {
	*Fleet
	request *peer.SearchRequest
	// open has the clusters with no result yet.
	open     map[string]*attempts
	results  map[string]Result
	outcomes chan searchOutcome
}

type attempts struct {
	running  int
	launched time.Time
	// asked has the names of the agents that have been tried.
	asked   map[string]bool
	lastErr string
}

type searchOutcome struct {
	agent    string
	clusters []string
	response *peer.SearchResponse
	err      error
}

// Search asks each cluster's best holder, and another where that one fails or
// goes silent. Every cluster, given in ID order, gets a Result. The error is for a bad request.
func (f *Fleet) Search(ctx context.Context, clusters []*registry.Cluster, request *peer.SearchRequest) (map[string]Result, error) {
	timeout := searchTimeout
	if request.Query.GetFilter() != "" {
		timeout = scanTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s := &search{Fleet: f, request: request, open: map[string]*attempts{}, results: map[string]Result{}, outcomes: make(chan searchOutcome)}
	for _, c := range clusters {
		s.open[c.ID] = &attempts{}
	}
	ticker := time.NewTicker(searchHedgeAfter / 5)
	defer ticker.Stop()
	for started := time.Now(); ; {
		if s.launch(ctx, clusters, time.Since(started) > movePatience); len(s.open) == 0 {
			return s.results, nil
		}
		select {
		case o := <-s.outcomes:
			if status.Code(o.err) == codes.InvalidArgument {
				return nil, o.err
			}
			s.collect(o)
		case <-ticker.C:
		case <-ctx.Done():
			for id := range s.open {
				s.fail(id, "it did not answer in time; narrow the search")
			}
		}
	}
}

func (s *search) launch(ctx context.Context, clusters []*registry.Cluster, impatient bool) {
	batches := map[*link][]string{}
	s.mu.RLock()
	for _, c := range clusters {
		a := s.open[c.ID]
		if a == nil || (a.running > 0 && time.Since(a.launched) < searchHedgeAfter) {
			continue
		}
		ranked := s.ranked(c.ID)
		if a.running > 0 && !slices.ContainsFunc(ranked, func(h *holding) bool { return a.asked[h.link.name] && h.link.silence() > 2*searchHedgeAfter }) {
			continue // slow, but alive
		}
		if i := slices.IndexFunc(ranked, func(h *holding) bool { return h.serves() && !a.asked[h.link.name] }); i >= 0 {
			if a.asked == nil {
				a.asked = map[string]bool{}
			}
			a.asked[ranked[i].link.name], a.running, a.launched = true, a.running+1, time.Now()
			batches[ranked[i].link] = append(batches[ranked[i].link], c.ID)
		} else if a.running == 0 && a.lastErr == "" {
			s.fail(c.ID, s.whyNoData(c, s.best(c.ID)))
		} else if a.running == 0 && impatient {
			s.fail(c.ID, a.lastErr)
		}
	}
	s.mu.RUnlock()
	for l, ids := range batches {
		go func() {
			response, err := l.client.Search(ctx, &peer.SearchRequest{Query: s.request.Query, AfterCluster: s.request.AfterCluster, After: s.request.After, Clusters: ids})
			select {
			case s.outcomes <- searchOutcome{l.name, ids, response, err}:
			case <-ctx.Done():
			}
		}()
	}
}

func (s *search) collect(o searchOutcome) {
	answered := map[string]*peer.ClusterResult{}
	for _, result := range o.response.GetResults() {
		answered[result.Cluster] = result
	}
	for _, id := range o.clusters {
		a := s.open[id]
		if a == nil {
			continue
		}
		a.running--
		switch result := answered[id]; {
		case o.err != nil:
			a.lastErr = "agent " + o.agent + " did not answer: " + status.Convert(o.err).Message()
		case result.GetError() != "":
			a.lastErr = result.Error
		default:
			s.results[id] = Result{result, o.agent}
			delete(s.open, id)
		}
	}
}

func (s *search) fail(cluster, reason string) {
	s.results[cluster] = Result{ClusterResult: &peer.ClusterResult{Cluster: cluster, Error: reason}}
	delete(s.open, cluster)
}
