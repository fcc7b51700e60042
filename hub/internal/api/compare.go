package api

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/compare"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// compareAttempts allows for an object that changes between its hash and its manifest.
const compareAttempts = 3

func compareClusters(ctx context.Context, c *call, r *protocol.CompareRequest) (*protocol.Comparison, error) {
	found, err := c.placeApps(ctx, selectionOf(r), r.Except)
	if err != nil {
		return nil, err
	}
	clusters, denied, err := c.withRight(ctx, access.ReadManifests, found.clusters)
	if err != nil {
		return nil, err
	}
	for range compareAttempts {
		result := &protocol.Comparison{Missing: slices.Concat(found.unplaced, found.unseen, denied), Warnings: slices.Clone(found.warnings)}
		if done, err := c.tryComparing(ctx, clusters, found.apps, result); done || err != nil {
			return result, err
		}
	}
	return nil, status.Error(codes.Unavailable, "the app kept changing while it was compared; try again")
}

// tryComparing asks for hashes, and then for the manifests that differ. It is not done if one of those has changed meanwhile.
func (c *call) tryComparing(
	ctx context.Context, clusters []*registry.Cluster, apps map[string][]string, result *protocol.Comparison,
) (done bool, _ error) {
	secretValues := c.mayCompareSecrets(ctx, clusters)
	roots, sources, err := gather[*peer.Roots](ctx, c, clusters, "GetRoots", func(cluster string) proto.Message {
		return &peer.RootsRequest{Apps: apps[cluster], SecretDigests: secretValues}
	})
	if err != nil {
		return false, err
	}
	result.Missing, result.Incomplete, result.Freshness = append(result.Missing, sources.Missing...), sources.Incomplete, &sources.Freshness
	if c.Stale {
		result.Missing = append(result.Missing, &protocol.MissingCluster{
			Reason: "the hub's view of clusters and Applications is stale, so there may be more; see `shoal status`",
		})
	}
	plan := compare.NewPlan(roots, checkSecrets(roots, secretValues, result))
	wanted := plan.Wanted()
	holders := registry.Pick(clusters, maps.Keys(wanted))
	manifests, _, err := gather[*peer.Roots](ctx, c, holders, "GetRoots", func(cluster string) proto.Message {
		return &peer.RootsRequest{Apps: apps[cluster], Manifests: wanted[cluster]}
	})
	for _, some := range manifests {
		plan.Take(some)
	}
	if err != nil || len(plan.Wanted()) > 0 {
		return false, err
	}
	plan.Finish(result)
	if len(roots) == 1 && len(result.Missing) == 0 {
		result.Warnings = append(result.Warnings, "only one cluster is selected or has the app, so there is nothing to compare it with")
	}
	return true, nil
}

// checkSecrets reports whether the values of Secrets can be compared, and says so in the result if they cannot.
func checkSecrets(roots map[string]*peer.Roots, allowed bool, result *protocol.Comparison) bool {
	isSecret := func(root *peer.Root) bool { return root.Ref.GetGroup() == "" && root.Ref.GetKind() == "Secret" }
	clusters := slices.DeleteFunc(slices.Sorted(maps.Keys(roots)),
		func(id string) bool { return !slices.ContainsFunc(roots[id].Items, isSecret) })
	if len(clusters) > 1 && !allowed {
		result.Warnings = append(result.Warnings, "only the keys of Secrets were compared; their values need the right compare-secrets")
	}
	for _, cluster := range clusters {
		if allowed && !bytes.Equal(roots[cluster].DigestKeyId, roots[clusters[0]].DigestKeyId) {
			result.Incomplete = append(result.Incomplete, &protocol.MissingCluster{
				Cluster: cluster, Reason: "its agent has other credentials than " + clusters[0] + "'s, so Secret values cannot be compared",
			})
			return false
		}
	}
	return allowed
}
