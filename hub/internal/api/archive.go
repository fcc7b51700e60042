package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/historydb"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// goneSlack allows for the hub's list of the history database being older than the database.
const goneSlack = time.Minute

// recallGone lets the call name the clusters that have history in the database, and are registered no longer.
func (c *call) recallGone() {
	state := c.Service.Fleet.Registrations()
	if c.History == nil || !state.Loaded {
		return
	}
	listed, known := c.History.Clusters()
	c.goneUnknown = !known
	for _, cluster := range listed {
		if state.Cluster(cluster.ID) == nil {
			c.gone = append(c.gone, cluster)
		}
	}
}

// findGone returns those of the recalled clusters that pass a test.
func (c *call) findGone(wanted func(historydb.Listed) bool) (clusters []*registry.Cluster) {
	for _, gone := range c.gone {
		if wanted(gone) {
			clusters = append(clusters, &registry.Cluster{ID: gone.ID, Name: gone.Name, Server: gone.Server, Labels: gone.Labels})
		}
	}
	return clusters
}

// addGone selects, for a caller who may see every cluster, also the recalled ones whose history reaches a time.
func (c *call) addGone(since time.Time, selector string) error {
	if !c.whole || len(c.named) > 0 {
		return nil
	}
	if c.goneUnknown {
		c.notices = append(c.notices,
			"clusters that are gone are left out, since the hub has not read the history database; see `shoal status`")
	}
	gone, err := withLabels(c.findGone(func(gone historydb.Listed) bool { return gone.Through.Add(goneSlack).After(since) }), selector)
	if len(gone) > 0 {
		c.clusters = slices.Concat(c.clusters, gone)
		slices.SortFunc(c.clusters, func(a, b *registry.Cluster) int { return strings.Compare(a.ID, b.ID) })
	}
	return err
}

// someClustersAtAnyTime is someClusters, with those that are gone.
func someClustersAtAnyTime(ctx context.Context, c *call, request proto.Message) error {
	c.recallGone()
	if err := someClusters(ctx, c, request); err != nil {
		return err
	}
	since, err := filter.Time("since", peer.Text(request, "since"), time.Now())
	if err != nil {
		return badRequest(err)
	}
	return c.addGone(since, peer.Text(request, "cluster_selector"))
}

func (c *call) isGone(cluster string) bool {
	return slices.ContainsFunc(c.gone, func(gone historydb.Listed) bool { return gone.ID == cluster })
}

// askArchive has any agent answer from the history database for clusters that have no cache.
func askArchive[A router.Answer](
	ctx context.Context, c *call, clusters []string, method string, requestFor func(cluster string) proto.Message,
) (map[string]router.Result, error) {
	if len(clusters) == 0 {
		return nil, nil
	}
	via := c.Router.Anywhere(c.Fleet.Responsive())
	results, err := scatterHandler[A](ctx, via, clusters, &peer.GatherRequest{Method: method, Archived: true}, requestFor)
	for cluster, result := range results {
		// Nothing more will happen to it, so its history does not age.
		if result.Err == nil && c.isGone(cluster) {
			peer.SetField(result.Answer, "freshness", &protocol.Freshness{})
		}
	}
	return results, err
}

// gatherPast is gather for a question that the history database can answer where no holder does.
func gatherPast[A router.Answer](
	ctx context.Context, c *call, clusters []*registry.Cluster, method string, requestFor func(cluster string) proto.Message,
) (map[string]A, *router.Sources, error) {
	held := slices.DeleteFunc(slices.Clone(clusters), func(cluster *registry.Cluster) bool { return c.isGone(cluster.ID) })
	c.Fleet.Wake(ctx, held)
	results, err := scatterHandler[A](ctx, c.Router, idsOf(held), &peer.GatherRequest{Method: method}, requestFor)
	if err != nil {
		return nil, nil, err
	}
	unanswered := slices.DeleteFunc(idsOf(clusters), func(cluster string) bool {
		result, asked := results[cluster]
		return asked && !c.archiveMayAnswer(result.Err)
	})
	archived, err := askArchive[A](ctx, c, unanswered, method, requestFor)
	if err != nil {
		return nil, nil, err
	}
	for cluster, result := range archived {
		if result.Err == nil || c.isGone(cluster) {
			results[cluster] = result
		}
	}
	answers, sources := collect[A](clusters, results)
	return answers, sources, nil
}

func (c *call) archiveMayAnswer(failure error) bool {
	return c.History != nil && status.Code(failure) == codes.Unavailable
}
