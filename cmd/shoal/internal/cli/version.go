package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/internal/version"
	"github.com/shoal-fleet/shoal/protocol"
)

const versionTimeout = 5 * time.Second

func (s *shell) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version, and that of the hub if one is named", Args: arguments(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			versions := struct {
				Client string `json:"client"`
				Hub    string `json:"hub"`
			}{Client: version.String()}
			if s.options.ServerURL() != "" || s.options.Context != "" {
				var err error
				if versions.Hub, err = s.hubVersion(cmd.Context()); err != nil {
					s.warn("the hub's version is unknown: %v", err)
				}
			}
			if s.printedData(versions) {
				return
			}
			s.out.Line("shoal ", versions.Client)
			if versions.Hub != "" {
				s.out.Line("hub ", versions.Hub)
			}
		},
	}
}

func (s *shell) hubVersion(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	hub, err := connect.Open(ctx, s.options)
	if err != nil {
		return "", err
	}
	defer func() { _ = hub.Close() }()
	status, err := hub.GetStatus(ctx, &protocol.GetStatusRequest{})
	return status.GetVersion(), err
}
