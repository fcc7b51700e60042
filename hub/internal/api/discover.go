package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// catalogLifetime is how long a cluster's kinds are reused while its reports show no change in them.
	catalogLifetime = time.Minute
	catalogTimeout  = 5 * time.Second
	catalogFetches  = 32
)

// catalogs remembers the watched kinds of the clusters that stand for others.
type catalogs struct {
	mu        sync.Mutex
	byCluster map[string]catalog
}

type catalog struct {
	signature uint64
	readAt    time.Time
	kinds     []*protocol.APIResource
}

// Discover gives the watched kinds of one cluster, or their union over the caller's clusters.
func (s *Service) Discover(ctx context.Context, r *protocol.DiscoverRequest) (*protocol.DiscoverResponse, error) {
	if r.Cluster == "" {
		return s.discoverFleet(ctx)
	}
	c, err := s.named(ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	kinds, serverVersion, err := s.watchedKinds(ctx, c)
	if err != nil {
		return nil, err
	}
	return &protocol.DiscoverResponse{Items: kinds, ServerVersion: serverVersion, Cluster: c.ID, Namespaces: c.Namespaces}, nil
}

func (s *Service) watchedKinds(ctx context.Context, c *registry.Cluster) (kinds []*protocol.APIResource, serverVersion string, err error) {
	answer, err := fleet.Ask(ctx, s.Fleet, c, func(ctx context.Context, agent peer.AgentClient) (*protocol.ListAPIsResponse, error) {
		return agent.ListAPIs(ctx, &protocol.ListAPIsRequest{Cluster: c.ID})
	})
	return slices.DeleteFunc(answer.GetItems(), func(kind *protocol.APIResource) bool { return !kind.Watched }), answer.GetServerVersion(), err
}

// discoverFleet asks only one of each set of clusters whose reports show the same kinds.
func (s *Service) discoverFleet(ctx context.Context) (*protocol.DiscoverResponse, error) {
	sc, err := s.loadedScope(ctx)
	if err != nil {
		return nil, err
	}
	response := &protocol.DiscoverResponse{Missing: s.Fleet.Missing(sc.visible)}
	skipped := clustersOf(response.Missing)
	s.catalogs.dropExpired()
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	var fetches errgroup.Group
	fetches.SetLimit(catalogFetches)
	kinds, failures, seen := make([][]*protocol.APIResource, len(sc.visible)), make([]error, len(sc.visible)), map[uint64]bool{}
	for i, described := range s.Fleet.Describe(sc.State, sc.visible...) {
		signature := signatureOf(described)
		if skipped[described.Id] || seen[signature] {
			continue
		}
		seen[signature], response.ServerVersion = true, newerVersion(response.ServerVersion, described.Info.GetServerVersion())
		if kinds[i] = s.catalogs.get(described.Id, signature); kinds[i] == nil {
			fetches.Go(func() error {
				if kinds[i], _, failures[i] = s.watchedKinds(ctx, sc.visible[i]); failures[i] == nil {
					s.catalogs.put(described.Id, catalog{signature, time.Now(), kinds[i]})
				}
				return nil
			})
		}
	}
	_ = fetches.Wait() // failures has the errors
	for i, err := range failures {
		if err != nil {
			response.Missing = append(response.Missing, &protocol.MissingCluster{Cluster: sc.visible[i].ID, Reason: status.Convert(err).Message()})
		}
	}
	response.Items = unionOf(kinds)
	return response, nil
}

func clustersOf(missing []*protocol.MissingCluster) map[string]bool {
	ids := make(map[string]bool, len(missing))
	for _, m := range missing {
		ids[m.Cluster] = true
	}
	return ids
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
	seen := map[[3]string]bool{}
	for _, kinds := range sets {
		for _, kind := range kinds {
			if key := [3]string{kind.Group, kind.Version, kind.Resource}; !seen[key] {
				seen[key], union = true, append(union, kind)
			}
		}
	}
	slices.SortStableFunc(union, func(a, b *protocol.APIResource) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind))
	})
	return union
}

func (c *catalogs) get(cluster string, signature uint64) []*protocol.APIResource {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byCluster[cluster]; known.signature == signature {
		return known.kinds
	}
	return nil
}

func (c *catalogs) put(cluster string, read catalog) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byCluster == nil {
		c.byCluster = map[string]catalog{}
	}
	c.byCluster[cluster] = read
}

func (c *catalogs) dropExpired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cluster, known := range c.byCluster {
		if time.Since(known.readAt) > catalogLifetime {
			delete(c.byCluster, cluster)
		}
	}
}
