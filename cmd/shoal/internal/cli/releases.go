package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/protocol"
)

func releasesCommand(conn *connection, out *output, caveats *caveatLog) *cobra.Command {
	r := &protocol.ListReleasesRequest{}
	cmd := &cobra.Command{
		Use: "releases [NAME]", Aliases: []string{"release"}, Short: "List or count Helm releases in every cluster",
		Example: "  shoal releases --status 'failed,pending-*'\n  shoal releases --chart ingress-nginx --chart-version '<4.12'\n" +
			"  shoal releases --count-by chart,chartVersion",
		Args: arguments(0, 1),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			if err := fromArgument(&r.Name, "name", args); err != nil {
				return err
			}
			found, err := hub.AllReleases(ctx, r)
			if err != nil {
				return err
			}
			switch {
			case out.printedData(found):
			case len(found.Items)+len(found.Counts) == 0 && !out.csv():
				caveats.printNone("release", found)
			case strings.TrimSpace(r.CountBy) != "":
				printCounts(out, strings.ToUpper(strings.ReplaceAll(r.CountBy, " ", "")), "RELEASES", found.Counts)
			default:
				printReleases(out, found.Items)
			}
			return caveats.warnOf(found)
		}),
	}
	flags := cmd.Flags()
	clusterFlags(flags, &r.Cluster, &r.ClusterSelector)
	flags.VarP(commaList{&r.Namespace}, "namespace", "n", "namespaces or patterns, separated by commas")
	flags.Var(commaList{&r.Name}, "name", "names of releases or patterns, separated by commas")
	flags.Var(commaList{&r.Chart}, "chart", "names of charts or patterns, separated by commas")
	flags.Var(commaList{&r.ChartVersion}, "chart-version", "versions or patterns, separated by commas, or a range such as '<2.1'")
	flags.Var(commaList{&r.AppVersion}, "app-version", "versions or patterns, separated by commas, or a range such as '<2.1'")
	flags.Var(commaList{&r.Status}, "status", "Helm's statuses or patterns, separated by commas")
	flags.Var(commaList{&r.CountBy}, "count-by", "count instead of listing, by any of "+strings.Join(filter.ReleaseFields(), ", "))
	fields := cobra.FixedCompletions(filter.ReleaseFields(), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("count-by", fields) // the flag exists
	return cmd
}

func printReleases(out *output, releases []*protocol.Release) {
	t := out.table("CLUSTER", "NAMESPACE", "NAME", "CHART", "VERSION", "APP-VERSION", "REVISION", "STATUS", "DEPLOYED", "+STORAGE")
	for _, r := range releases {
		status, deployed := render.State(r.Status), render.Age(r.DeployedAt)
		switch r.Status {
		case "deployed":
			status.Style = render.Green
		case "failed":
			status.Style = render.Red
		}
		if out.wide() && r.DeployedAt != nil {
			deployed = r.DeployedAt.AsTime().Format(time.RFC3339)
		}
		t.Row(r.Cluster, r.Namespace, r.Name, r.Chart, r.ChartVersion, r.AppVersion, r.Revision, status, deployed, r.StorageNamespace)
	}
	out.Table(t)
}
