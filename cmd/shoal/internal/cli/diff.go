package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/manifests"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	parallelDiffs = 4
	unchanged     = "Unchanged"
)

type diffOptions struct {
	app, clusters, clusterSelector, namespace string
	paths                                     []string
	targets                                   []*structpb.Struct
}

func (s *shell) diffCommand() *cobra.Command {
	o := &diffOptions{}
	cmd := &cobra.Command{
		Use: "diff APP -f FILE|DIR|-", Short: "Show where an app's live objects differ from manifests",
		Long: "Show where an app's live objects differ from manifests, in every cluster of the app.\n" +
			"Exit status: 0 no difference, 1 differences, 2 something could not be compared.",
		Example: "  shoal diff web -f manifests/\n  kustomize build overlays/prod | shoal diff web -f - --cluster prod-eu",
		Args:    arguments(1, 1), ValidArgsFunction: onlyFirst(s.completeApps),
		PreRunE: func(*cobra.Command, []string) error { return s.readTargets(o) },
		RunE: s.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			o.app = firstOf(args)
			clusters, err := s.clustersToCompare(ctx, hub, o)
			if err != nil {
				return err
			}
			return s.diff(ctx, hub, o, clusters)
		}),
	}
	clusterFlags(cmd.Flags(), &o.clusters, &o.clusterSelector)
	cmd.Flags().StringArrayVarP(&o.paths, "filename", "f", nil, "a `file` or folder of manifests, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "the namespace of manifests that name none (default the app's own)")
	return cmd
}

func (s *shell) readTargets(o *diffOptions) error {
	if len(o.paths) == 0 {
		return errors.New("there is nothing to compare with; give manifests with -f FILE, -f DIR or -f -")
	}
	for _, path := range o.paths {
		objects, complete := s.readManifests(path)
		if !complete {
			return errReported
		}
		for _, object := range objects {
			file, target := manifests.Describe(object.File), &structpb.Struct{}
			if object.GVK.Group == "kustomize.config.k8s.io" {
				return fmt.Errorf("%s is a kustomization; render it first: kustomize build DIR | shoal diff APP -f -", file)
			} else if object.Name == "" {
				return fmt.Errorf("%s: a %s has no metadata.name; name it, or leave it out", file, object.GVK.Kind)
			} else if target.UnmarshalJSON(object.JSON) != nil {
				return fmt.Errorf("%s: %s %s has a value that JSON cannot carry; check its numbers and text", file, object.GVK.Kind, object.Name)
			}
			o.targets = append(o.targets, target)
		}
	}
	return nil
}

func (s *shell) clustersToCompare(ctx context.Context, hub *connect.Hub, o *diffOptions) ([]string, error) {
	if named := filter.Split(o.clusters); named != nil && o.clusterSelector == "" {
		return named, nil
	}
	apps, err := hub.AllApps(ctx, &protocol.ListAppsRequest{App: o.app, Cluster: o.clusters, ClusterSelector: o.clusterSelector})
	if err != nil {
		return nil, err
	}
	s.warnMissing(apps.Missing)
	var clusters []string
	for _, app := range apps.Items {
		if app.Name != apps.Items[0].Name {
			return nil, fmt.Errorf("%q matches both %s and %s; compare one app at a time", o.app, apps.Items[0].Name, app.Name)
		} else if o.app = app.Name; app.Cluster != "" {
			clusters = append(clusters, app.Cluster)
		}
	}
	if clusters == nil {
		return nil, fmt.Errorf("app %q was found in none of the clusters; `shoal apps` lists what runs where", o.app)
	}
	return clusters, nil
}

func (s *shell) diff(ctx context.Context, hub *connect.Hub, o *diffOptions, clusters []string) (outcome error) {
	answers, errs := make([]*protocol.DiffResponse, len(clusters)), make([]error, len(clusters))
	var group errgroup.Group
	group.SetLimit(parallelDiffs)
	for i, cluster := range clusters {
		group.Go(func() error {
			answers[i], errs[i] = hub.Diff(ctx, &protocol.TargetsRequest{App: o.app, Cluster: cluster, Namespace: o.namespace, Targets: o.targets})
			return errs[i]
		})
	}
	failed := group.Wait() != nil
	for i, answer := range answers {
		if errs[i] != nil {
			s.report(fmt.Errorf("cluster %s was not compared: %w", clusters[i], errs[i]))
			continue
		}
		if s.format.IsData() {
			s.out.Record(s.format, answer)
		} else {
			s.printDiff(answer)
		}
		s.warnDoubts(answer.Cluster, answer.Freshness, answer.Problems)
		if slices.ContainsFunc(answer.Items, (*protocol.ObjectDiff).GetValuesSkipped) {
			s.warn("cluster %s: only the keys of Secrets were compared; their values need the compare-secrets right", answer.Cluster)
		}
		if slices.ContainsFunc(answer.Items, func(d *protocol.ObjectDiff) bool { return d.Status != unchanged }) {
			outcome = errNegative
		}
	}
	if failed {
		return errReported
	}
	return outcome
}

func (s *shell) printDiff(answer *protocol.DiffResponse) {
	counts := map[string]uint32{}
	for _, item := range answer.Items {
		counts[item.Status]++
	}
	summary := "no differences in " + render.Count(len(answer.Items), "object")
	if differing := uint32(len(answer.Items)) - counts[unchanged]; differing > 0 {
		shares := []share{{"changed", counts["Changed"]}, {"missing", counts["Missing"]}, {"extra", counts["Extra"]}}
		summary = fmt.Sprintf("%s, with differences in %s", render.Count(len(answer.Items), "object"), breakdown(differing, shares))
	}
	s.out.Line(render.Span{Text: answer.Cluster, Style: render.Bold}, ": ", summary)
	for _, item := range answer.Items {
		if item.Status != unchanged || s.wide() {
			s.out.Line("  ", render.State(item.Status), " ", objectName(item.Kind, item.Namespace, item.Name))
		}
		for _, field := range item.Differences {
			s.printField(field)
		}
	}
}

func (s *shell) printField(field *protocol.FieldDiff) {
	s.out.Line("    ", field.Path, ": ", field.Change)
	if field.Target != "" {
		s.out.Line("      ", render.Span{Text: "target: " + field.Target, Style: render.Green})
	}
	if field.Live != "" {
		s.out.Line("      ", render.Span{Text: "live:   " + field.Live, Style: render.Red})
	}
}
