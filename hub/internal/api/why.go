package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/causes"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxWitnesses bounds the clusters that are asked for objects, Events and changes. Any others give only their causes.
const maxWitnesses = 50

func why(ctx context.Context, c *call, r *protocol.WhyRequest) (*protocol.Explanation, error) {
	if strings.TrimSpace(r.App+r.ApplicationSet+r.AppSelector) == "" {
		return nil, badRequest(errors.New("there is nothing to explain; give app, applicationSet or appSelector"))
	}
	found, err := c.placeApps(ctx, selectionOf(r), r.Except)
	if err != nil {
		return nil, err
	}
	result, err := c.explain(ctx, found.apps)
	if err != nil {
		return nil, err
	}
	result.Missing, result.SelectedClusters = append(result.Missing, found.unseen...), result.SelectedClusters+uint32(len(found.unseen))
	if len(found.unplaced) > 0 {
		result.Items = slices.Insert(result.Items, 0, unplacedCause(found.unplaced))
	}
	result.Warnings = append(found.warnings, c.warnings(c.clusters, r.ClusterSelector)...)
	result.AllWell = result.AllWell && len(result.Items)+len(result.Missing) == 0 && !c.Stale
	return result, nil
}

func unplacedCause(unplaced []*protocol.MissingCluster) *protocol.Cause {
	const shown = 3
	var reasons []string
	for _, app := range unplaced[:min(len(unplaced), shown)] {
		reasons = append(reasons, app.Reason)
	}
	if len(unplaced) > shown {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(unplaced)-shown))
	}
	return &protocol.Cause{Reason: "NoDestination", Message: strings.Join(reasons, "; "), Health: health.Unknown.String()}
}

// explainGate explains the items of a verdict that are not ready. It is nil if none of them has an app to look at.
func (c *call) explainGate(ctx context.Context, verdict *protocol.Gate) (*protocol.Explanation, error) {
	apps := map[string][]string{}
	for _, item := range verdict.Items {
		if !item.Ready && item.Cluster != "" && item.App != "" && (item.Namespace != "" || len(item.Faults) > 0) {
			apps[item.Cluster] = append(apps[item.Cluster], cmp.Or(item.Namespace, filter.NoNamespace)+"/"+item.App)
		}
	}
	if len(apps) == 0 {
		return nil, nil
	}
	return c.explain(ctx, apps)
}

// explain takes NAMESPACE/NAME of the apps in each cluster.
func (c *call) explain(ctx context.Context, apps map[string][]string) (*protocol.Explanation, error) {
	clusters := slices.DeleteFunc(slices.Clone(c.clusters), func(cluster *registry.Cluster) bool { return len(apps[cluster.ID]) == 0 })
	readsValues, err := c.holds(ctx, access.ReadManifests, clusters)
	if err != nil {
		return nil, err
	}
	request := func(brief bool) func(string) proto.Message {
		return func(cluster string) proto.Message {
			return &peer.FindingsRequest{Apps: apps[cluster], Values: readsValues(cluster), Brief: brief}
		}
	}
	brief := len(clusters) > maxWitnesses
	answers, sources, err := gather[*peer.Findings](ctx, c, clusters, "Explain", request(brief))
	if err != nil {
		return nil, err
	}
	result := &protocol.Explanation{
		Missing: sources.Missing, Incomplete: sources.Incomplete, Freshness: &sources.Freshness, SelectedClusters: uint32(len(clusters)),
	}
	if brief {
		picked := causes.Witnesses(answers, maxWitnesses)
		witnesses := registry.Pick(clusters, maps.Keys(picked))
		details, lacks, err := gather[*peer.Findings](ctx, c, witnesses, "Explain", request(false))
		if err != nil {
			return nil, err
		}
		maps.Copy(answers, details)
		result.Incomplete = append(result.Incomplete, lacks.Missing...)
	}
	causes.Merge(result, answers)
	result.AllWell = len(result.Items)+len(result.Missing)+len(result.Incomplete) == 0 && len(result.Health) > 0
	return result, nil
}
