package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/protocol"
)

// shownClusters of a value are named, unless the output is wide.
const shownClusters = 8

var errUndecided = errors.New("nothing differs in what could be read, but not everything could be; see the warnings")

func compareCommand(conn *connection, out *output, caveats *caveatLog) *cobra.Command {
	r := &protocol.CompareRequest{}
	cmd := &cobra.Command{
		Use: "compare [APP]", Short: "Show how an app differs between its clusters",
		Long: "Group an app's clusters by what they run, and show each field that differs. It needs no manifests.\n" +
			"Exit status: 0 alike, 1 a difference, 2 an error, or no difference while a cluster could not be read in full.",
		Example: "  shoal compare web --cluster prod-eu,prod-us\n  shoal compare --application-set web --cluster-selector env=prod",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		PreRunE: refuseEmptySelection,
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			r.App = firstOf(args)
			if r.App+r.ApplicationSet+r.AppSelector == "" {
				return errors.New("there is nothing to compare; name an app, or give --application-set or --app-selector")
			}
			result, err := hub.Compare(ctx, r)
			if err != nil {
				return err
			}
			switch {
			case out.printedData(result):
			case out.csv():
				printDifferenceRows(out, result.Items)
			default:
				printComparison(out, result)
			}
			return concludeComparison(caveats, result)
		}),
	}
	clusterFlags(cmd.Flags(), &r.Cluster, &r.ClusterSelector)
	appNamespaceFlag(cmd.Flags(), &r.AppNamespace)
	applicationFlags(cmd.Flags(), &r.ApplicationSet, &r.AppSelector)
	cmd.Flags().Var(commaList{&r.Except}, "except", "clusters to leave out")
	return cmd
}

func concludeComparison(caveats *caveatLog, result *protocol.Comparison) error {
	var missing []*protocol.MissingCluster
	for _, m := range result.Missing {
		if m.Cluster == "" {
			caveats.add("%s", m.Reason)
		} else {
			missing = append(missing, m)
		}
	}
	caveats.warnAll(missing, result.Incomplete, result.Warnings)
	switch {
	case result.Alike:
		return nil
	case len(result.Items) > 0:
		return errNegative
	case result.Objects == 0 && len(result.Missing) == 0:
		return errors.New("the app has no objects in any of these clusters")
	}
	return errUndecided
}

func printComparison(out *output, result *protocol.Comparison) {
	objects := render.Count(result.Objects, "object")
	if result.Alike {
		clusters := result.Groups[0].Clusters
		out.Line(render.Span{Text: "Alike", Style: render.Green}, ": ", objects, " in ", out.someOf(clusters))
		return
	}
	out.Line(render.Count(len(result.Items), "difference"), " in ", objects, ", and ",
		render.Count(len(result.Groups), "group"), " of clusters:")
	for i, group := range result.Groups {
		out.Line("  ", i+1, ". ", out.someOf(group.Clusters))
	}
	kinds, last := kindNamesOf(result.Items), ""
	for _, item := range result.Items {
		if name := objectName(kinds.of(item), item.Namespace, item.Name); name != last {
			last = name
			out.Line()
			out.Line(render.Span{Text: name, Style: render.Bold})
		}
		out.Line("  ", cmp.Or(item.Path, "the object"))
		for _, value := range item.Values {
			out.Line("    ", out.someOf(value.Clusters), ": ", render.Span{Text: cmp.Or(value.Value, "(absent)"), Style: render.Yellow})
		}
	}
}

func (o *output) someOf(clusters []string) string {
	if o.wide() {
		return strings.Join(clusters, ", ")
	}
	return display.List(clusters, shownClusters)
}

func printDifferenceRows(out *output, items []*protocol.Difference) {
	t, kinds := out.table("KIND", "NAMESPACE", "NAME", "PATH", "VALUE", "CLUSTERS"), kindNamesOf(items)
	for _, item := range items {
		for _, value := range item.Values {
			t.Row(kinds.of(item), item.Namespace, item.Name, item.Path, value.Value, commas(value.Clusters))
		}
	}
	out.Table(t)
}
