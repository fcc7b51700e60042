package api

import (
	"context"
	"slices"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// GetStatus answers from memory, whatever state the fleet is in.
func (s *Service) GetStatus(ctx context.Context, _ *protocol.GetStatusRequest) (*protocol.Status, error) {
	sc, err := s.scope(ctx)
	if err != nil {
		return nil, err
	}
	return s.Fleet.Status(sc.State, sc.visible, sc.whole), nil
}

// ListAgents counts only the clusters that the caller may see.
func (s *Service) ListAgents(ctx context.Context, _ *protocol.ListAgentsRequest) (*protocol.ListAgentsResponse, error) {
	sc, err := s.scope(ctx)
	if err != nil {
		return nil, err
	}
	return &protocol.ListAgentsResponse{Items: s.Fleet.Agents(sc.visible)}, nil
}

// ListClusters lists in ID order.
func (s *Service) ListClusters(ctx context.Context, r *protocol.ListClustersRequest) (*protocol.ListClustersResponse, error) {
	sc, err := s.loadedScope(ctx)
	if err != nil {
		return nil, err
	}
	after, size, err := readPage(r.PageToken, r.PageSize, maxPageSize, r.ClusterSelector)
	if err != nil {
		return nil, err
	}
	clusters, err := s.selectClusters(ctx, sc, "", r.ClusterSelector)
	if err != nil {
		return nil, err
	}
	response := &protocol.ListClustersResponse{}
	if clusters = clustersFrom(clusters, after.Cluster, false); len(clusters) > size {
		clusters, after.Cluster = clusters[:size], clusters[size-1].ID
		response.NextPageToken = after.token()
	}
	response.Items = s.Fleet.Describe(sc.State, clusters...)
	return response, nil
}

// clustersFrom returns those after an ID, and with inclusive also the one that has it.
func clustersFrom(clusters []*registry.Cluster, id string, inclusive bool) []*registry.Cluster {
	first := slices.IndexFunc(clusters, func(c *registry.Cluster) bool { return c.ID > id || (inclusive && c.ID == id) })
	if first < 0 {
		return nil
	}
	return clusters[first:]
}

// GetCluster describes one cluster.
func (s *Service) GetCluster(ctx context.Context, r *protocol.GetClusterRequest) (*protocol.Cluster, error) {
	c, err := s.named(ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	return s.describe(c), nil
}

func (s *Service) describe(c *registry.Cluster) *protocol.Cluster {
	return s.Fleet.Describe(s.Fleet.Registrations(), c)[0]
}

// forward resolves a request's cluster in place, and asks its holder.
func forward[T fleet.Answer](ctx context.Context, s *Service, cluster *string, query func(context.Context, peer.AgentClient) (T, error)) (none T, err error) {
	c, err := s.named(ctx, *cluster)
	if err != nil {
		return none, err
	}
	*cluster = c.ID
	return fleet.Ask(ctx, s.Fleet, c, query)
}

// ListAPIs asks the cluster's holder.
func (s *Service) ListAPIs(ctx context.Context, r *protocol.ListAPIsRequest) (*protocol.ListAPIsResponse, error) {
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.ListAPIsResponse, error) {
		return agent.ListAPIs(ctx, r)
	})
}

// ListKinds asks the cluster's holder.
func (s *Service) ListKinds(ctx context.Context, r *protocol.ListKindsRequest) (*protocol.ListKindsResponse, error) {
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.ListKindsResponse, error) {
		return agent.ListKinds(ctx, r)
	})
}

// GetHierarchy asks the cluster's holder.
func (s *Service) GetHierarchy(ctx context.Context, r *protocol.ObjectRequest) (*protocol.Hierarchy, error) {
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.Hierarchy, error) {
		return agent.GetHierarchy(ctx, r)
	})
}

// GetManifest asks the cluster's holder.
func (s *Service) GetManifest(ctx context.Context, r *protocol.ObjectRequest) (*protocol.Manifest, error) {
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.Manifest, error) {
		return agent.GetManifest(ctx, r)
	})
}

// ListTopLevel asks the cluster's holder.
func (s *Service) ListTopLevel(ctx context.Context, r *protocol.ListTopLevelRequest) (*protocol.ListTopLevelResponse, error) {
	return forward(ctx, s, &r.Cluster, func(ctx context.Context, agent peer.AgentClient) (*protocol.ListTopLevelResponse, error) {
		return agent.ListTopLevel(ctx, r)
	})
}
