package api

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// getStatus answers from memory, whatever state the fleet is in.
func getStatus(_ context.Context, c *call, _ *protocol.GetStatusRequest) (*protocol.Status, error) {
	answer := c.Fleet.Status(c.State, c.visible, c.whole)
	if !c.whole {
		c.eachUnplaced(&protocol.ListAppsRequest{}, func(app fleet.App) { answer.Apps[app.Health().String()]++ })
	}
	if c.History != nil && c.whole {
		if problem := c.History.Problem(); problem != nil {
			answer.Warnings = append(answer.Warnings, "hub: "+problem.Error())
		}
	}
	return answer, nil
}

// listAgents counts only the clusters that the caller may see.
func listAgents(_ context.Context, c *call, _ *protocol.ListAgentsRequest) (*protocol.ListAgentsResponse, error) {
	return &protocol.ListAgentsResponse{Items: c.Fleet.Agents(c.visible)}, nil
}

func listClusters(ctx context.Context, c *call, r *protocol.ListClustersRequest) (*protocol.ListClustersResponse, error) {
	after, size, err := readPage(r.PageToken, r.PageSize, maxPageSize, r.ClusterSelector+r.State+r.Match)
	if err != nil {
		return nil, err
	}
	states, err := readStates(r.State)
	if err != nil {
		return nil, badRequest(err)
	} else if len(r.Match) > maxMatchLength {
		return nil, badRequest(fmt.Errorf("match is longer than the limit of %d bytes; give fewer words", maxMatchLength))
	}
	selected := c.Fleet.Select(c.clusters, states, strings.Fields(strings.ToLower(r.Match)))
	response := &protocol.ListClustersResponse{SelectedClusters: uint32(len(selected))}
	clusters := clustersFrom(selected, after.Cluster, false)
	if len(clusters) > size {
		clusters, after.Cluster = clusters[:size], clusters[size-1].ID
		response.NextPageToken = after.token()
	}
	response.Items = c.Fleet.Describe(c.State, clusters...)
	// Clusters share their long lists of API versions, until they are encoded.
	return response, budget.Draw(ctx, 2*int64(proto.Size(response)))
}

const maxMatchLength = 256

func readStates(list string) (states []string, _ error) {
	for _, word := range filter.Split(list) {
		i := slices.IndexFunc(fleet.States[:], func(state string) bool { return strings.EqualFold(state, word) })
		if i < 0 {
			return nil, fmt.Errorf("state %.80q is not known; use any of %s", word, strings.Join(fleet.States[:], ", "))
		} else if !slices.Contains(states, fleet.States[i]) {
			states = append(states, fleet.States[i])
		}
	}
	return states, nil
}

// clustersFrom returns those after an ID, and with inclusive also the one that has it.
func clustersFrom(clusters []*registry.Cluster, id string, inclusive bool) []*registry.Cluster {
	first := slices.IndexFunc(clusters, func(c *registry.Cluster) bool { return c.ID > id || (inclusive && c.ID == id) })
	if first < 0 {
		return nil
	}
	return clusters[first:]
}

func getCluster(_ context.Context, c *call, _ *protocol.GetClusterRequest) (*protocol.Cluster, error) {
	return c.Fleet.Describe(c.Fleet.Registrations(), c.cluster)[0], nil
}
