package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/manifests"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/manifest"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	parallelDiffs = 4
	unchanged     = "Unchanged"
	notCompared   = "NotCompared"
)

type diffOptions struct {
	app, clusters, clusterSelector, namespace string
	paths                                     []string
	targets                                   []*structpb.Struct
	// exactTargets are the same as JSON texts, if a number needs that. Older hubs and agents read only targets.
	exactTargets []string
}

func diffCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	o := &diffOptions{}
	cmd := &cobra.Command{
		Use: "diff APP -f FILE|DIR|-", Short: "Show where an app's live objects differ from manifests",
		Long: "Show where an app's live objects differ from manifests, in every cluster of the app.\n" +
			"A field that only the live object has is a difference too, unless it is a default or is ignored.\n" +
			"Exit status: 0 no difference, 1 differences, 2 something could not be compared.",
		Example: "  shoal diff web -f manifests/\n  kustomize build overlays/prod | shoal diff web -f - --cluster prod-eu",
		Args:    arguments(1, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		PreRunE: func(cmd *cobra.Command, _ []string) error { return readTargets(notes, o, cmd.InOrStdin()) },
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			o.app = firstOf(args)
			clusters, err := clustersToCompare(ctx, caveats, hub, o)
			if err != nil {
				return err
			}
			answers, errs := o.compare(ctx, hub, clusters)
			return reportDiffs(out, notes, caveats, answers, errs)
		}),
	}
	clusterFlags(cmd.Flags(), &o.clusters, &o.clusterSelector)
	cmd.Flags().StringArrayVarP(&o.paths, "filename", "f", nil, "a `file` or folder of manifests, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "",
		"the namespace of manifests that name none (default the app's own); also picks among apps of one name")
	return cmd
}

func readTargets(notes *notifier, o *diffOptions, stdin io.Reader) error {
	if len(o.paths) == 0 {
		return errors.New("there is nothing to compare with; give manifests with -f FILE, -f DIR or -f -")
	}
	for _, path := range o.paths {
		objects, errs := manifests.Read(path, stdin)
		if errs != nil {
			notes.report(errs...)
			return errReported
		}
		for _, object := range objects {
			// An older agent would report a hook as missing.
			if manifest.IsHook(object.JSON) {
				continue
			}
			target, err := targetOf(object)
			if err != nil {
				return err
			}
			o.targets = append(o.targets, target)
			o.exactTargets = append(o.exactTargets, string(object.JSON))
		}
	}
	if !slices.ContainsFunc(o.targets, manifest.MayBeRounded) {
		o.exactTargets = nil
	}
	return nil
}

func targetOf(object manifests.Object) (*structpb.Struct, error) {
	file, target := manifests.Describe(object.File), &structpb.Struct{}
	switch {
	case object.GVK.Group == "kustomize.config.k8s.io":
		return nil, fmt.Errorf("%s is a kustomization; render it first: kustomize build DIR | shoal diff APP -f -", file)
	case object.Name == "":
		return nil, fmt.Errorf("%s: a %s has no metadata.name; name it, or leave it out", file, object.GVK.Kind)
	case target.UnmarshalJSON(object.JSON) != nil:
		return nil, fmt.Errorf("%s: %s %s has a value that JSON cannot carry; check its numbers and text",
			file, object.GVK.Kind, object.Name)
	}
	return target, nil
}

// clustersToCompare also replaces a glob in o.app with the one name that it matches.
func clustersToCompare(ctx context.Context, caveats *caveatLog, hub *connect.Hub, o *diffOptions) ([]string, error) {
	if named := filter.Split(o.clusters); named != nil && o.clusterSelector == "" {
		return named, nil
	}
	request := &protocol.ListAppsRequest{App: o.app, Cluster: o.clusters, ClusterSelector: o.clusterSelector}
	apps, err := hub.AllApps(ctx, request)
	if err != nil {
		return nil, err
	}
	caveats.warnMissing(apps.Missing)
	items, err := pickByNamespace(ctx, hub, request, apps.Items, o.namespace)
	if err != nil {
		return nil, err
	}
	var clusters []string
	compared := map[string]bool{"": true}
	for _, app := range items {
		if app.Name != items[0].Name {
			return nil, fmt.Errorf("%q matches both %s and %s; compare one app at a time", o.app, items[0].Name, app.Name)
		}
		if !compared[app.Cluster] {
			compared[app.Cluster] = true
			clusters = append(clusters, app.Cluster)
		}
	}
	// The app may be unseen in these. The clusters that are compared speak for themselves.
	caveats.warnIncomplete(slices.DeleteFunc(apps.Incomplete, func(m *protocol.MissingCluster) bool { return compared[m.Cluster] }))
	if clusters == nil {
		return nil, fmt.Errorf("app %q was found in none of the clusters; `shoal apps` lists what runs where", o.app)
	}
	o.app = o.app[:strings.Index(o.app, "/")+1] + items[0].Name
	return clusters, nil
}

// pickByNamespace leaves out the apps of other namespaces, if there are several and some are in the given one.
func pickByNamespace(ctx context.Context, hub *connect.Hub, request *protocol.ListAppsRequest, apps []*protocol.App, namespace string,
) ([]*protocol.App, error) {
	if namespace == "" || !slices.ContainsFunc(apps, func(app *protocol.App) bool { return app.Namespace != apps[0].Namespace }) {
		return apps, nil
	}
	// Only the hub knows the destinations of Applications, which count too.
	request.AppNamespace = namespace
	picked, err := hub.AllApps(ctx, request)
	if err != nil || len(picked.Items) == 0 {
		return apps, err
	}
	// An app with no namespace spans several, or comes from an older agent.
	return append(picked.Items, slices.DeleteFunc(apps, func(app *protocol.App) bool { return app.Namespace != "" })...), nil
}

// compare has an answer or an error for each cluster.
func (o *diffOptions) compare(ctx context.Context, hub *connect.Hub, clusters []string) ([]*protocol.DiffResponse, []error) {
	answers, errs := make([]*protocol.DiffResponse, len(clusters)), make([]error, len(clusters))
	var group errgroup.Group
	group.SetLimit(parallelDiffs)
	for i, cluster := range clusters {
		group.Go(func() error {
			answers[i], errs[i] = hub.Diff(ctx, &protocol.TargetsRequest{
				App: o.app, Cluster: cluster, Namespace: o.namespace, Targets: o.targets, TargetsJson: o.exactTargets,
			})
			if errs[i] != nil {
				errs[i] = fmt.Errorf("cluster %s was not compared: %w", cluster, errs[i])
			}
			return nil
		})
	}
	_ = group.Wait()
	return answers, errs
}

func reportDiffs(out *output, notes *notifier, caveats *caveatLog, answers []*protocol.DiffResponse, errs []error) (outcome error) {
	var items []*protocol.ObjectDiff
	for _, answer := range answers {
		items = append(items, answer.GetItems()...)
	}
	kinds := kindNamesOf(items)
	failed := false
	for i, answer := range answers {
		if errs[i] != nil {
			notes.report(errs[i])
			failed = true
			continue
		}
		if out.format.IsData() {
			out.Record(out.format, answer)
		} else {
			printDiff(out, answer, kinds)
		}
		warnOfDiff(notes, caveats, answer)
		failed = failed || hasFailure(answer)
		if slices.ContainsFunc(answer.Items, differs) {
			outcome = errNegative
		}
	}
	if failed {
		return errReported
	}
	return outcome
}

func differs(item *protocol.ObjectDiff) bool {
	return item.Status != unchanged && item.Status != notCompared
}

// hasFailure reports whether an object was not compared because of a problem, and not because the settings exclude its kind.
func hasFailure(answer *protocol.DiffResponse) bool {
	unreadable := map[[2]string]bool{}
	for _, problem := range answer.Problems {
		unreadable[[2]string{problem.Group, problem.Kind}] = true
	}
	return slices.ContainsFunc(answer.Items, func(item *protocol.ObjectDiff) bool {
		return item.Status == notCompared && unreadable[[2]string{item.Group, item.Kind}]
	})
}
