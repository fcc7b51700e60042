package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// catalogLifetime is how long a cluster's kinds are reused while its reports show no change in them.
	catalogLifetime = time.Minute
	catalogTimeout  = 3 * time.Second
	catalogFetches  = 32
)

// catalogKey finds the watched kinds of a cluster that stands for others, for as long as its reports show the same ones.
type catalogKey struct {
	cluster   string
	signature uint64
}

// discover gives the watched kinds of one cluster, or their union over the caller's clusters.
func discover(ctx context.Context, c *call, _ *protocol.DiscoverRequest) (*protocol.DiscoverResponse, error) {
	if c.cluster == nil {
		return discoverFleet(ctx, c), nil
	}
	c.Fleet.Wake(ctx, []*registry.Cluster{c.cluster})
	kinds, serverVersion, err := watchedKinds(ctx, c.Router, c.cluster.ID)
	namespaces := c.cluster.Namespaces
	if len(namespaces) > 0 && c.lens.Part(c.cluster.ID) != nil {
		namespaces = c.Fleet.Describe(c.Fleet.Registrations(), c.cluster)[0].Namespaces
	}
	return &protocol.DiscoverResponse{Items: kinds, ServerVersion: serverVersion, Cluster: c.cluster.ID, Namespaces: namespaces}, err
}

func watchedKinds(
	ctx context.Context, via *router.Router, cluster string,
) (kinds []*protocol.APIResource, serverVersion string, err error) {
	ctx, release := budget.Part(ctx)
	defer release()
	request := &protocol.ListAPIsRequest{Cluster: cluster}
	answer, err := via.Ask(ctx, cluster, router.Light, peer.Agent_ListAPIs_FullMethodName, request, &protocol.ListAPIsResponse{})
	apis, _ := answer.(*protocol.ListAPIsResponse)
	return slices.DeleteFunc(apis.GetItems(), func(kind *protocol.APIResource) bool { return !kind.Watched }), apis.GetServerVersion(), err
}

// discoverFleet needs an answer from only one of each set of clusters whose reports show the same kinds.
func discoverFleet(ctx context.Context, c *call) *protocol.DiscoverResponse {
	clusters := c.Fleet.Describe(c.State, c.clusters...)
	response := &protocol.DiscoverResponse{Missing: c.Fleet.Missing(c.clusters)}
	skipped, alike := router.Reasons(response.Missing), map[uint64][]string{}
	var signatures []uint64
	for _, described := range clusters {
		if skipped[described.Id] != "" {
			continue
		}
		signature := signatureOf(described)
		if alike[signature] == nil {
			signatures = append(signatures, signature)
		}
		alike[signature] = append(alike[signature], described.Id)
		response.ServerVersion = newerVersion(response.ServerVersion, described.Info.GetServerVersion())
	}
	known := c.Catalogs
	if c.lens.seen().Partial() {
		// A tenant has kinds of their own, which no other caller may be given.
		known = cache.NewExpiring()
	}
	var fetches errgroup.Group
	fetches.SetLimit(catalogFetches)
	kinds, failures := make([][]*protocol.APIResource, len(signatures)), make([][]*protocol.MissingCluster, len(signatures))
	for i, signature := range signatures {
		fetches.Go(func() error {
			kinds[i], failures[i] = readCatalog(ctx, c.Router, known, signature, alike[signature])
			return nil
		})
	}
	_ = fetches.Wait() // failures has the errors
	response.Items, response.Missing = unionOf(kinds), append(response.Missing, slices.Concat(failures...)...)
	return response
}

// readCatalog returns the kinds of some like clusters. It goes on to the next if one fails, so that one cannot hide the kinds of all.
func readCatalog(
	ctx context.Context, via *router.Router, known *cache.Expiring, signature uint64, clusters []string,
) (_ []*protocol.APIResource, failed []*protocol.MissingCluster) {
	for _, cluster := range clusters {
		if kinds, found := known.Get(catalogKey{cluster, signature}); found {
			return kinds.([]*protocol.APIResource), nil
		}
	}
	// Clusters that are far apart in order are the least likely to share an agent.
	for _, i := range slices.Compact([]int{0, len(clusters) / 2, len(clusters) - 1}) {
		limited, cancel := context.WithTimeout(ctx, catalogTimeout)
		kinds, _, err := watchedKinds(limited, via, clusters[i])
		cancel()
		if err == nil {
			if kinds != nil {
				known.Set(catalogKey{clusters[i], signature}, kinds, catalogLifetime)
			}
			return kinds, failed
		}
		failed = append(failed, router.Missing(clusters[i], err))
	}
	return nil, failed
}

// signatureOf is equal for clusters that serve the same kinds and watch as many of them.
func signatureOf(c *protocol.Cluster) uint64 {
	hash := xxhash.New()
	_, _ = fmt.Fprintln(hash, c.Info.GetServerVersion(), c.Info.GetCacheInfo().GetApisCount(), len(c.Namespaces) == 0 || c.ClusterResources)
	for _, served := range c.Info.GetApiVersions() {
		_, _ = hash.WriteString(served)
	}
	return hash.Sum64()
}

func newerVersion(a, b string) string {
	x, errA := version.ParseGeneric(a)
	y, errB := version.ParseGeneric(b)
	if errB == nil && (errA != nil || x.LessThan(y)) {
		return b
	}
	return a
}

func unionOf(sets [][]*protocol.APIResource) (union []*protocol.APIResource) {
	places := map[[3]string]int{}
	for _, kinds := range sets {
		for _, kind := range kinds {
			key := [3]string{kind.Group, kind.Version, kind.Resource}
			if i, seen := places[key]; !seen {
				places[key], union = len(union), append(union, kind)
			} else if len(kind.Columns) > len(union[i].Columns) {
				union[i] = kind // the other cluster's cache may lack the CRD
			}
		}
	}
	slices.SortStableFunc(union, func(a, b *protocol.APIResource) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind))
	})
	return union
}
