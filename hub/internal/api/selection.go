package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// selectionOf takes any request that selects apps by the same fields as a list of them.
func selectionOf(request proto.Message) *protocol.ListAppsRequest {
	return &protocol.ListAppsRequest{
		App: peer.Text(request, "app"), AppNamespace: peer.Text(request, "app_namespace"),
		ApplicationSet: peer.Text(request, "application_set"), AppSelector: peer.Text(request, "app_selector"),
		Cluster: peer.Text(request, "cluster"), ClusterSelector: peer.Text(request, "cluster_selector"),
	}
}

// placedApps says where the selected apps are.
type placedApps struct {
	// apps has NAMESPACE/NAME by cluster. A cluster that should have one and has none is there too.
	apps map[string][]string
	// clusters are those of apps, in ID order.
	clusters []*registry.Cluster
	// unplaced are the Applications with no cluster, and unseen the clusters that may have the app unknown to the hub.
	unplaced, unseen []*protocol.MissingCluster
	warnings         []string
}

// placeApps selects as the gate does: the named clusters, else the Applications' destinations, else wherever the app runs.
func (c *call) placeApps(ctx context.Context, r *protocol.ListAppsRequest, except string) (*placedApps, error) {
	clusters, warnings, err := c.except(ctx, except)
	if err != nil {
		return nil, err
	}
	f, err := compileAppFilter(r)
	if err != nil {
		return nil, err
	} else if f.name == nil && !f.needsApplication() {
		return nil, badRequest(errors.New("there is nothing to compare; give app, applicationSet or appSelector"))
	} else if len(clusters) == 0 {
		return nil, status.Error(codes.NotFound, "no cluster matches the selection; `shoal clusters -o wide` shows their labels")
	}
	named := strings.TrimSpace(r.Cluster+r.ClusterSelector) != ""
	if named || !f.needsApplication() {
		c.Fleet.Wake(ctx, clusters)
	}
	// This comes first, so that a cluster that starts to serve meanwhile is not taken for one without the app.
	unseen := slices.Concat(c.Fleet.Missing(clusters), c.Fleet.Unseen(clusters))
	var apps []fleet.App
	c.eachApp(clusters, r, f, func(app fleet.App) {
		if f.matches(app) {
			apps = append(apps, app)
		}
	})
	if err := everyNameMatches(f.name, apps, unseen); err != nil {
		return nil, err
	}
	found, anywhere := &placedApps{apps: map[string][]string{}, warnings: warnings}, false
	for _, app := range apps {
		anywhere = anywhere || app.Application == nil
		if app.Cluster == "" {
			found.unplaced = append(found.unplaced, &protocol.MissingCluster{Reason: "app " + app.Name + ": " + app.Application.Problem})
		} else {
			found.apps[app.Cluster] = append(found.apps[app.Cluster], cmp.Or(app.Namespace, filter.NoNamespace)+"/"+app.Name)
		}
	}
	silent := router.Reasons(unseen)
	for _, cluster := range clusters {
		switch {
		case found.apps[cluster.ID] != nil:
			slices.Sort(found.apps[cluster.ID])
		case silent[cluster.ID] != "" && (named || anywhere):
			found.unseen = append(found.unseen, &protocol.MissingCluster{
				Cluster: cluster.ID,
				Reason:  "the app may be in it: " + silent[cluster.ID] + "; to leave it out, add --except " + cluster.ID,
			})
		case named:
			found.apps[cluster.ID] = []string{}
		}
	}
	found.clusters = registry.Pick(clusters, maps.Keys(found.apps))
	return found, nil
}

func everyNameMatches(names filter.Apps, apps []fleet.App, unseen []*protocol.MissingCluster) error {
	what := "the selection"
	for i := range names {
		if one := names[i : i+1]; !slices.ContainsFunc(apps, func(app fleet.App) bool { return one.Match(app.Name, app.In) }) {
			what, apps = `"`+one.String()+`"`, nil
			break
		}
	}
	switch {
	case len(apps) > 0:
		return nil
	case len(unseen) > 0:
		return status.Errorf(codes.Unavailable, "no app matches %s, but cluster %s cannot answer: %s",
			what, unseen[0].Cluster, unseen[0].Reason)
	}
	return status.Errorf(codes.NotFound, "no app matches %s; `shoal apps` lists what runs where", what)
}

// except returns the call's clusters less some, in a slice of its own.
func (c *call) except(ctx context.Context, names string) (_ []*registry.Cluster, warnings []string, _ error) {
	if strings.TrimSpace(names) == "" {
		return slices.Clone(c.clusters), nil, nil
	}
	excepted, err := c.namedClusters(ctx, names)
	kept := slices.DeleteFunc(slices.Clone(c.clusters), func(cluster *registry.Cluster) bool { return slices.Contains(excepted, cluster) })
	return kept, []string{"the verdict leaves out " + someOf(idsOf(excepted)) + ", as asked"}, err
}
