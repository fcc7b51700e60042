package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/internal/version"
	"github.com/shoal-fleet/shoal/protocol"
)

func versionCommand(conn *connection, out *output, notes *notifier) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version, and that of the hub if one is named", Args: arguments(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			versions := struct {
				Client string `json:"client"`
				Hub    string `json:"hub"`
			}{Client: version.String()}
			if conn.ServerURL() != "" || conn.Context != "" {
				err := conn.useBriefly(cmd.Context(), func(ctx context.Context, hub *connect.Hub) error {
					status, err := hub.GetStatus(ctx, &protocol.GetStatusRequest{})
					versions.Hub = status.GetVersion()
					return err
				})
				if err != nil {
					notes.warn("the hub's version is unknown: %v", err)
				}
			}
			if out.printedData(versions) {
				return
			}
			out.Line("shoal ", versions.Client)
			if versions.Hub != "" {
				out.Line("hub ", versions.Hub)
			}
		},
	}
}
