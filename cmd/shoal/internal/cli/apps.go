package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	healthUsage  = "health `statuses`, separated by commas; \"unhealthy\" is all but Healthy and Suspended"
	groupByUsage = "group apps by applicationSet or by label:KEY"
)

func clusterFlags(flags *pflag.FlagSet, cluster, selector *string) {
	flags.VarP(commaList{cluster}, "cluster", "c", "cluster IDs, names or server URLs, separated by commas")
	flags.Var(commaList{selector}, "cluster-selector", "a label `selector` on clusters, such as env=prod")
}

func applicationFlags(flags *pflag.FlagSet, set, selector *string) {
	flags.Var(commaList{set}, "application-set", "only the Applications that these ApplicationSets own")
	flags.Var(commaList{selector}, "app-selector", "a label `selector` on Applications")
}

func appNamespaceFlag(flags *pflag.FlagSet, namespace *string) {
	flags.VarP(commaList{namespace}, "namespace", "n",
		"picks among apps of one name: the `namespace` of the release, the Flux object or the Application")
}

// commaList is a flag whose repeats add up, rather than the last one winning.
type commaList struct{ text *string }

func (l commaList) String() string { return *l.text }
func (l commaList) Type() string   { return "list" }

func (l commaList) Set(value string) error {
	if *l.text != "" {
		*l.text += ","
	}
	*l.text += value
	return nil
}

func appsCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	request, arranged := &protocol.ListAppsRequest{}, arrangeApps()
	cmd := &cobra.Command{
		Use: "apps [PATTERN]", Aliases: []string{"app"}, Short: "List apps and their health in each cluster",
		Example: "  shoal apps --health unhealthy --cluster-selector env=prod\n  shoal apps --group-by applicationSet",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			if request.GroupBy != "" && (arranged.filters() || arranged.sorts()) {
				return errors.New("--group-by has its own rows and order; in place of --name and --state, give a PATTERN and --health")
			}
			request.App, request.RollUp = firstOf(args), request.GroupBy != ""
			apps, err := hub.AllApps(ctx, request)
			if err != nil {
				return err
			}
			apps.Items, err = arranged.apply(apps.Items)
			if err != nil {
				return err
			}
			switch {
			case out.printedData(apps):
			case len(apps.Items) == 0 && !out.csv():
				caveats.printNone("app", apps)
			case len(apps.Rollouts) > 0 && !out.wide():
				printGroups(out, apps)
			default:
				printApps(out, apps.Items, request.GroupBy != "")
			}
			warnStaleApps(notes, caveats, apps)
			return caveats.warnOf(apps)
		}),
	}
	clusterFlags(cmd.Flags(), &request.Cluster, &request.ClusterSelector)
	appNamespaceFlag(cmd.Flags(), &request.AppNamespace)
	applicationFlags(cmd.Flags(), &request.ApplicationSet, &request.AppSelector)
	cmd.Flags().Var(commaList{&request.Health}, "health", healthUsage)
	cmd.Flags().StringVar(&request.GroupBy, "group-by", "", groupByUsage)
	return arranged.addFlags(cmd)
}

// warnStaleApps gives the age of stale data, which the list of incomplete clusters lacks.
func warnStaleApps(notes *notifier, caveats *caveatLog, apps *protocol.ListAppsResponse) {
	stale := map[string]*protocol.Freshness{}
	for _, app := range apps.Items {
		if app.GetFreshness().GetStale() && app.Freshness.ConfirmedAt != nil {
			stale[app.Cluster] = app.Freshness
		}
	}
	caveats.partial = caveats.partial || len(stale) > 0
	warnEach(notes, slices.Sorted(maps.Keys(stale)), func(cluster string) string {
		return "the data of cluster " + cluster + " is " + freshnessText(stale[cluster])
	})
}

func printApps(out *output, apps []*protocol.App, grouped bool) {
	headings, skip := []string{"GROUP", "NAME", "CLUSTER", "HEALTH", "NAMESPACE", "+SOURCE", "+APPLICATIONSET", "+IMAGES", "MESSAGE"}, 1
	if grouped {
		skip = 0
		slices.SortStableFunc(apps, func(a, b *protocol.App) int { return cmp.Compare(a.Group, b.Group) })
	}
	t := out.table(headings[skip:]...)
	for _, a := range apps {
		cells := []any{
			a.Group, a.Name, a.Cluster, healthCell(a.Health, a.GetFreshness().GetStale()), a.Namespace,
			a.Source, a.ApplicationSet, commas(a.Images), out.brief(a.GetHealth().GetMessage()),
		}
		t.Row(cells[skip:]...)
	}
	out.Table(t)
}

func printGroups(out *output, apps *protocol.ListAppsResponse) {
	counts, clusters := map[string]map[string]uint32{}, map[string]map[string]bool{}
	for _, app := range apps.Items {
		if counts[app.Group] == nil {
			counts[app.Group], clusters[app.Group] = map[string]uint32{}, map[string]bool{}
		}
		counts[app.Group][app.Health.GetStatus()]++
		clusters[app.Group][app.Cluster] = true
	}
	// A group that spans pages comes with each of them.
	slices.SortStableFunc(apps.Rollouts, func(a, b *protocol.Rollout) int { return cmp.Compare(a.Group, b.Group) })
	t := out.table("GROUP", "HEALTH", "CLUSTERS", "APPS", "VERSIONS")
	for _, r := range slices.CompactFunc(apps.Rollouts, func(a, b *protocol.Rollout) bool { return a.Group == b.Group }) {
		var versions []string
		for _, v := range r.Versions {
			versions = append(versions, fmt.Sprintf("%s (%d)", v.Version, v.Apps))
		}
		delete(clusters[r.Group], "")
		t.Row(r.Group, healthCell(&protocol.Health{Status: r.Health}, r.Stale), len(clusters[r.Group]),
			healthBreakdown(counts[r.Group]), out.brief(strings.Join(versions, ", ")))
	}
	out.Table(t)
}

func treeCommand(conn *connection, out *output, caveats *caveatLog) *cobra.Command {
	request := &protocol.GetTreeRequest{}
	cmd := &cobra.Command{
		Use: "tree APP", Short: "Draw everything that an app runs in one cluster",
		Args: arguments(1, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			request.App = firstOf(args)
			tree, err := hub.GetTree(ctx, request)
			if err != nil {
				return err
			} else if request.At != "" && tree.At == nil {
				return errHubHasNoHistory
			}
			if !out.printedData(tree) {
				printTree(out, tree)
			}
			caveats.warnOfCluster(tree.Cluster, tree.Freshness, tree.Problems)
			caveats.warnMissing(tree.Missing)
			return nil
		}),
	}
	cmd.Flags().VarP(commaList{&request.Cluster}, "cluster", "c", "a cluster's ID, `name` or server URL; needed if the app is in several")
	appNamespaceFlag(cmd.Flags(), &request.AppNamespace)
	cmd.Flags().StringVar(&request.At, "at", "", atUsage)
	return cmd
}

func printTree(out *output, tree *protocol.Tree) {
	state := healthCell(tree.Health, tree.GetFreshness().GetStale())
	where := tree.Cluster
	if tree.At != nil {
		where += " at " + tree.At.AsTime().Format(time.RFC3339)
	}
	title := []any{render.Span{Text: tree.App, Style: render.Bold}, " in ", where, ": ", state}
	if message := tree.GetHealth().GetMessage(); message != "" {
		title = append(title, " (", message, ")")
	}
	out.Line(title...)
	if out.wide() {
		out.Line("Served by ", tree.ServedBy, ", ", freshnessText(tree.Freshness))
	}
	kinds := kindNamesOf(slices.Concat(tree.Nodes, tree.OrphanedNodes))
	printNodes(out, "OBJECT", tree.Nodes, kinds, tree.At)
	printNodes(out, "ORPHANED OBJECT", tree.OrphanedNodes, kinds, tree.At)
	if out.wide() && len(tree.Hosts) > 0 {
		printHosts(out, tree.Hosts)
	}
}

func printHosts(out *output, hosts []*protocol.Host) {
	use := func(host *protocol.Host, resource string, format func(milli float64) string) string {
		for _, r := range host.ResourcesInfo {
			if r.ResourceName == resource {
				return fmt.Sprintf("%s + %s for others, of %s", format(r.RequestedByApp),
					format(r.RequestedByNeighbors), format(r.Capacity))
			}
		}
		return ""
	}
	t := out.table("NODE", "CPU REQUESTED", "MEMORY REQUESTED")
	for _, host := range hosts {
		t.Row(host.Name, use(host, "cpu", func(milli float64) string { return fmt.Sprintf("%.0fm", milli) }),
			use(host, "memory", func(milli float64) string { return render.Bytes(milli / 1000) }))
	}
	out.Line()
	out.Table(t)
}

func printNodes(out *output, heading string, nodes []*protocol.ResourceNode, kinds *kindNames, at *timestamppb.Timestamp) {
	if len(nodes) == 0 {
		return
	}
	t := out.table(heading, "NAMESPACE", "HEALTH", "AGE", "+IMAGES", "+INFO", "MESSAGE")
	for _, branch := range render.Branches(nodes) {
		n := branch.Node
		label, message := branch.Prefix+kinds.of(n)+"/"+n.Name, out.brief(n.GetHealth().GetMessage())
		if branch.Repeat {
			message = "(shown above)"
		}
		created := n.CreatedAt
		if at != nil && created != nil {
			// Its age at that time.
			created = timestamppb.New(created.AsTime().Add(time.Since(at.AsTime())))
		}
		t.Row(label, n.Namespace, render.State(n.GetHealth().GetStatus()), render.Age(created),
			commas(n.Images), infoText(n.Info), message)
	}
	out.Line()
	out.Table(t)
}

func infoText(items []*protocol.InfoItem) string {
	pairs := make([]string, len(items))
	for i, item := range items {
		pairs[i] = item.Name + "=" + item.Readable()
	}
	return commas(pairs)
}
