package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// addCompletions completes each flag by its name, wherever it appears.
func addCompletions(conn *connection, cmd *cobra.Command) {
	words := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	for name, complete := range map[string]cobra.CompletionFunc{
		"app": conn.completeApps, "cluster": conn.completeClusters, "context": conn.completeContexts,
		"output": words(render.Formats()...), "count-by": words(filter.CountFields...),
		"health": words("unhealthy", "Healthy", "Suspended", "Progressing", "Missing", "Degraded", "Unknown"),
		"topics": words("resources", "apps", "clusters"), "group-by": words("applicationSet", "label:"),
	} {
		// This fails only for a flag that the command lacks or inherits.
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
	if cmd.HasSubCommands() && !cmd.Runnable() {
		cmd.Args, cmd.RunE = noSuchCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, child := range cmd.Commands() {
		addCompletions(conn, child)
	}
}

func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

func (c *connection) completeApps(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	// A completion cannot show an error.
	_ = c.useBriefly(cmd.Context(), func(ctx context.Context, hub *connect.Hub) error {
		apps, err := hub.AllApps(ctx, &protocol.ListAppsRequest{})
		for _, app := range apps.GetItems() {
			names = append(names, app.Name)
		}
		return err
	})
	return offer(names, prefix)
}

func (c *connection) completeClusters(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	_ = c.useBriefly(cmd.Context(), func(ctx context.Context, hub *connect.Hub) error {
		clusters, err := hub.AllClusters(ctx, "")
		for _, cluster := range clusters.GetItems() {
			names = append(names, cluster.Id, cluster.Name)
		}
		return err
	})
	return offer(names, prefix)
}

func (c *connection) completeContexts(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	kubeconfig, err := registry.LoadKubeconfig(c.Kubeconfig)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return offer(slices.Collect(maps.Keys(kubeconfig.Contexts)), prefix)
}

// offer leaves out names that a shell's completion script could expand or run.
func offer(names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/@"
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == "" || !strings.HasPrefix(name, prefix) || strings.Trim(name, safe) != ""
	})
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
