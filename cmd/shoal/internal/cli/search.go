package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/protocol"
)

func filterFlags(flags *pflag.FlagSet, r *protocol.SearchRequest) {
	selectionFlags(flags, r)
	flags.StringArrayVar(&r.Column, "column", nil,
		"`NAME=EXPRESSION`: add a column with a CEL expression's value, such as node=object.spec.nodeName; may be repeated")
	flags.StringVar(&r.CountBy, "count-by", "",
		"count instead of listing, by "+strings.Join(filter.CountFields, ", ")+" or a CEL `expression`")
}

// selectionFlags are those that pick objects.
func selectionFlags(flags *pflag.FlagSet, r *protocol.SearchRequest) {
	clusterFlags(flags, &r.Cluster, &r.ClusterSelector)
	flags.Var(commaList{&r.Group}, "group", "API groups, separated by commas; \"core\" is the one with no name")
	flags.VarP(commaList{&r.Kind}, "kind", "k", "kinds, plurals or short names, separated by commas")
	flags.VarP(commaList{&r.Namespace}, "namespace", "n", "namespaces or patterns, separated by commas")
	flags.Var(commaList{&r.Name}, "name", "names of objects or patterns, separated by commas")
	flags.VarP(commaList{&r.LabelSelector}, "label-selector", "l", "a label `selector` on objects")
	flags.Var(commaList{&r.Image}, "image",
		"images, digests or patterns, separated by commas; the registry, tag and digest may be left out")
	flags.Var(commaList{&r.Health}, "health", healthUsage)
	flags.Var(commaList{&r.App}, "app", "names of apps, NAMESPACE/NAME or patterns, separated by commas")
	flags.Func("filter", "a CEL `expression`, such as 'restarts > 3'; if it is repeated, all must hold", func(expression string) error {
		if r.Filter != "" {
			expression = "(" + r.Filter + "\n) && (" + expression + "\n)"
		}
		r.Filter = expression
		return nil
	})
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		// kubectl's name for it.
		if name == "selector" {
			return "label-selector"
		}
		return pflag.NormalizedName(name)
	})
}

// fromArgument lets the only argument stand for a flag.
func fromArgument(value *string, flag string, args []string) error {
	if len(args) == 0 {
		return nil
	} else if *value != "" {
		return fmt.Errorf("both an argument and --%s are given; give only one", flag)
	}
	*value = firstOf(args)
	return nil
}

func searchCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	request, limit := &protocol.SearchRequest{}, 0
	cmd := &cobra.Command{
		Use: "search [NAME]", Short: "Find or count objects in every cluster",
		Example: "  shoal search --image nginx:1.27 --count-by cluster\n  shoal search --health unhealthy --cluster-selector env=prod\n" +
			"  shoal search 'web-*' --kind pods --filter 'restarts > 3'\n" +
			"  shoal search --kind nodes --count-by object.status.nodeInfo.kubeletVersion",
		Args: arguments(0, 1),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			if limit < 0 {
				return errors.New("--limit is negative; give a count, or 0 for no limit")
			} else if err := fromArgument(&request.Name, "name", args); err != nil {
				return err
			}
			found, err := hub.SearchAll(ctx, request, limit)
			if err != nil {
				return err
			}
			if len(found.Items) > 0 && len(found.Items[0].Values) < len(request.Column) {
				return errOldHub
			}
			more := found.NextPageToken != ""
			if limit > 0 && len(found.Counts) > limit {
				found.Counts, more = found.Counts[:limit], true
			}
			printSearch(out, caveats, found, request)
			if more {
				notes.warn("stopped at --limit %d; there may be more", limit)
			}
			if found.GetFreshness().GetStale() && len(found.Incomplete) == 0 {
				caveats.add("part of this answer is %s", freshnessText(found.Freshness))
			}
			return caveats.warnOf(found)
		}),
	}
	filterFlags(cmd.Flags(), request)
	cmd.Flags().IntVar(&limit, "limit", 0, "show at most this many rows (default all)")
	return cmd
}

func printSearch(out *output, caveats *caveatLog, found *protocol.SearchResponse, request *protocol.SearchRequest) {
	countBy, columns := request.CountBy, columnsOf(request.Column)
	switch {
	case out.printedData(found):
	case len(found.Counts) > 0, out.csv() && countBy != "":
		printCounts(out, countHeading(countBy), "RESOURCES", found.Counts)
	case len(found.Items) > 0, out.csv():
		t := out.table(columns.headings([]string{"CLUSTER", "NAMESPACE", "KIND", "NAME"}, "APP",
			"HEALTH", "AGE", "+IMAGES", "+LABELS", "MESSAGE")...)
		kinds := kindNamesOf(found.Items)
		for _, r := range found.Items {
			t.Row(columns.cells(out, r, []any{r.Cluster, r.Namespace, kinds.of(r), r.Name}, r.App, healthCell(r.Health, r.Stale),
				render.Age(r.CreatedAt), commas(r.Images), labelText(r.Labels), out.brief(r.GetHealth().GetMessage()))...)
		}
		out.Table(t)
	default:
		caveats.printNone("object", found)
	}
}

func printCounts(out *output, by, counted string, counts []*protocol.Count) {
	t := out.table(by, counted, "CLUSTERS")
	for _, count := range counts {
		t.Row(count.Value, count.Resources, count.Clusters)
	}
	out.Table(t)
}
