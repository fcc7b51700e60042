package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/hub/internal/gate"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// getGate gathers what package gate needs for its verdict.
func getGate(ctx context.Context, c *call, r *protocol.GateRequest) (*protocol.Gate, error) {
	selection := selectionOf(r)
	f, err := compileAppFilter(selection)
	if err != nil {
		return nil, err
	}
	question, err := gateQuestion(r, f)
	if err != nil {
		return nil, badRequest(err)
	}
	clusters, warnings, err := c.except(ctx, r.Except)
	if err != nil {
		return nil, err
	}
	selectApps := func() (apps []gate.App) {
		c.eachApp(clusters, selection, f, func(app fleet.App) {
			if f.matches(app) {
				apps = append(apps, gate.App{App: app.Describe(), Readiness: app.Readiness(), In: app.In})
			}
		})
		return apps
	}
	apps := selectApps()
	if err := budget.Draw(ctx, int64(len(apps)+len(clusters))*appBytes); err != nil {
		return nil, err
	}
	// Where Applications say where each app belongs, the clusters that have none need not be woken.
	mayBeAnywhere := apps == nil || slices.ContainsFunc(apps, func(a gate.App) bool { return !a.Expected })
	if question.NamesClusters || (mayBeAnywhere && !f.needsApplication()) {
		c.Fleet.Wake(ctx, clusters)
	}
	known := gate.Fleet{
		Clusters: idsOf(clusters), Stale: c.Stale, Missing: c.Fleet.Missing(clusters), Unseen: c.Fleet.Unseen(clusters),
		Tree: c.treeOf,
	}
	// The apps are read last. A cluster that starts to serve meanwhile then counts as missing, and not as one without the app.
	known.Apps = selectApps()
	known.Missing = append(known.Missing, c.Fleet.Missing(clusters)...)
	verdict := gate.Decide(ctx, question, known)

	if r.Faults && !verdict.Ready {
		// The verdict stands without its explanation.
		verdict.Why, err = c.explainGate(ctx, verdict)
		if err != nil {
			warnings = append(warnings, "the verdict cannot be explained: "+status.Convert(err).Message())
		}
	}

	judged := map[string]bool{}
	for _, item := range verdict.Items {
		judged[item.Cluster] = true
	}
	clusters = slices.DeleteFunc(clusters, func(c *registry.Cluster) bool { return !judged[c.ID] })
	verdict.Missing, verdict.Incomplete, verdict.Warnings = c.Fleet.Missing(clusters), c.Fleet.Incomplete(clusters), warnings
	return verdict, nil
}

func gateQuestion(r *protocol.GateRequest, f *appFilter) (gate.Question, error) {
	q := gate.Question{
		Apps: f.name, Namespaces: f.namespace, NamesClusters: strings.TrimSpace(r.Cluster+r.ClusterSelector) != "", Faults: r.Faults,
	}
	if f.name == nil && !f.needsApplication() {
		return q, errors.New("there is nothing to wait for; give app, applicationSet or appSelector")
	}
	// An unset variable in a pipeline must not loosen the gate.
	if slices.ContainsFunc(r.Image, func(image string) bool { return strings.TrimSpace(image) == "" }) {
		return q, errors.New("an image has an empty name or version; write it like web:1.4.2, or leave it out")
	}
	var err error
	q.Images, err = filter.CompileImages(strings.Join(r.Image, ","))
	return q, err
}

// treeOf asks for the tree of an app in one of the call's clusters. The gate keeps little of it, so it is not drawn for long.
func (c *call) treeOf(ctx context.Context, app *protocol.App) (*protocol.Tree, error) {
	ctx, release := budget.Part(ctx)
	defer release()
	request := &protocol.GetTreeRequest{App: app.Name, AppNamespace: app.Namespace, Cluster: app.Cluster}
	if app.Namespace == "" && app.Source != "" {
		request.AppNamespace = filter.NoNamespace
	}
	own := *c
	own.method, own.cluster, own.unseen = peer.PublicMethods()["GetTree"], c.Cluster(app.Cluster), nil
	return getTree(ctx, &own, request)
}
