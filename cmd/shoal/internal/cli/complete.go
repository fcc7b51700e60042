package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const completionTimeout = 5 * time.Second

// addCompletions completes each flag by its name, wherever it appears.
func (s *shell) addCompletions(cmd *cobra.Command) {
	words := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	for name, complete := range map[string]cobra.CompletionFunc{
		"app": s.completeApps, "cluster": s.completeClusters, "context": s.completeContexts,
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
		s.addCompletions(child)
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

func (s *shell) completeApps(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return s.completeFromHub(cmd, prefix, func(ctx context.Context, hub *connect.Hub) (names []string) {
		apps, _ := hub.AllApps(ctx, &protocol.ListAppsRequest{})
		for _, app := range apps.GetItems() {
			names = append(names, app.Name)
		}
		return names
	})
}

func (s *shell) completeClusters(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return s.completeFromHub(cmd, prefix, func(ctx context.Context, hub *connect.Hub) (names []string) {
		clusters, _ := hub.AllClusters(ctx, "")
		for _, cluster := range clusters.GetItems() {
			names = append(names, cluster.Id, cluster.Name)
		}
		return names
	})
}

func (s *shell) completeContexts(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	kubeconfig, err := registry.LoadKubeconfig(s.options.Kubeconfig)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return offer(slices.Collect(maps.Keys(kubeconfig.Contexts)), prefix)
}

func (s *shell) completeFromHub(cmd *cobra.Command, prefix string, list func(context.Context, *connect.Hub) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	hub, err := connect.Open(ctx, s.options)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer func() { _ = hub.Close() }()
	return offer(list(ctx, hub), prefix)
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
