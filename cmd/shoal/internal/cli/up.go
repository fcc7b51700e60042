package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/local"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	mostLocalAgents = 32
	tryTheDemo      = "name one with --kubeconfig or KUBECONFIG, or try Shoal on sample clusters with `make demo` in its source folder"
)

func (s *shell) upCommand() *cobra.Command {
	var cfg local.Config
	var verbose bool
	cmd := &cobra.Command{
		Use: "up", Short: "Serve the clusters of your kubeconfig from this machine",
		Long: "Run a hub and agents in this process, with each context of the kubeconfig as a cluster, until interrupted.\n" +
			"It only reads from the clusters. It listens on loopback with no login, so other users of this machine can ask it too.",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.Kubeconfig = s.options.Kubeconfig
			if err := s.checkUp(cfg); err != nil {
				return err
			}
			log := logrus.New()
			if log.SetOutput(io.Discard); verbose {
				log.SetOutput(cmd.ErrOrStderr())
			}
			cfg.Log = log
			return local.Run(cmd.Context(), cfg, s.narrate)
		},
	}
	cmd.Flags().StringVar(&cfg.HTTPAddr, "http-addr", "", "the loopback `host:port` to serve on (default "+local.UsualAddr+", or a free port)")
	cmd.Flags().IntVar(&cfg.Agents, "agents", 2, "how many agents share the clusters")
	cmd.Flags().StringVar(&cfg.Settings, "settings", "", "a `file` with the argocd-cm ConfigMap")
	cmd.Flags().StringVar(&cfg.HealthScripts, "health-scripts", "", "a `folder` of Lua checks in Argo CD's layout")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "show the logs of the hub and the agents")
	return cmd
}

func (s *shell) checkUp(cfg local.Config) error {
	if cfg.Agents < 1 || cfg.Agents > mostLocalAgents {
		return fmt.Errorf("--agents is %d; give 1 to %d", cfg.Agents, mostLocalAgents)
	} else if s.options.Context != "" {
		return errors.New("up serves every context, so --context does not apply; for one, write it to a file " +
			"with `kubectl config view --minify --flatten --context NAME`, and give that as --kubeconfig")
	}
	kubeconfig, err := registry.LoadKubeconfig(cfg.Kubeconfig)
	switch {
	case errors.Is(err, registry.ErrNoKubeconfig) && cfg.Kubeconfig != "":
		return fmt.Errorf("there is no kubeconfig at %s; %s", cfg.Kubeconfig, tryTheDemo)
	case errors.Is(err, registry.ErrNoKubeconfig):
		return errors.New("no kubeconfig was found; " + tryTheDemo)
	case err == nil && len(kubeconfig.Contexts) == 0:
		return errors.New("no kubeconfig with a context was found; " + tryTheDemo)
	}
	return err
}

// narrate tells how the clusters of a local fleet are doing, until ctx ends.
func (s *shell) narrate(ctx context.Context, url string) error {
	hub, err := protocol.Dial(url, protocol.ClientOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = hub.Close() }()
	s.out.Line("Shoal is at ", render.Span{Text: url, Style: render.Bold}, " (Ctrl-C stops it)")
	shown, announced := map[string]string{}, map[bool]bool{}
	for pause := pollInterval / 4; connect.Pause(ctx, pause); pause = min(2*pause, pollInterval) {
		status, err := hub.GetStatus(ctx, &protocol.GetStatusRequest{})
		if err != nil {
			continue
		}
		s.warnStatus(status)
		clusters, err := hub.ListClusters(ctx, &protocol.ListClustersRequest{})
		if err != nil {
			continue
		}
		for _, cluster := range clusters.Items {
			s.showSync(cluster, shown)
		}
		if readable := status.Clusters.GetSuccessful() > 0; status.Settled && !announced[readable] {
			announced[readable] = true
			s.announce(status, url)
		}
	}
	return nil
}

// showSync prints each change of state, and each step of a first sync.
func (s *shell) showSync(c *protocol.Cluster, shown map[string]string) {
	step := c.State
	if c.State == protocol.ClusterSyncing {
		step += fmt.Sprint(c.Progress.GetDone())
	}
	if shown[c.Id] == step || (shown[c.Id] == "" && c.State == protocol.ClusterUnowned) {
		return
	}
	shown[c.Id] = step
	line := []any{time.Now().Format(time.TimeOnly), "  ", c.Name, ": ", render.State(c.State)}
	if resources := max(c.GetInfo().GetCacheInfo().GetResourcesCount(), c.Progress.GetResources()); resources > 0 {
		line = append(line, ", ", render.Count(resources, "resource"))
	}
	if note := clusterNote(c); note != "" {
		line = append(line, " (", note, ")")
	}
	s.out.Line(line...)
}

func (s *shell) announce(status *protocol.Status, url string) {
	s.out.Line()
	if status.Clusters.GetSuccessful() == 0 {
		s.out.Line("No cluster can be read yet, and Shoal keeps trying. For sample clusters, run `make demo` in its source folder.")
		return
	}
	s.out.Linef("Ready: %d of %s, %s. Open the address in a browser, or in another terminal:",
		status.Clusters.GetSuccessful(), render.Count(status.Clusters.GetTotal(), "cluster"), render.Count(status.Resources, "resource"))
	for _, command := range []string{"export SHOAL_SERVER=" + url, "shoal clusters", "shoal apps", "shoal search --health unhealthy"} {
		s.out.Line("  ", command)
	}
	s.out.Line()
}
