package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
)

// connection reaches the hub that the global flags name.
type connection struct{ connect.Options }

// use runs a function with a client of the hub, and closes the client.
func (c *connection) use(ctx context.Context, run func(*connect.Hub) error) error {
	hub, err := connect.Open(ctx, c.Options)
	if err != nil {
		return err
	}
	defer func() { _ = hub.Close() }()
	return run(hub)
}

// useBriefly is use for a question that is not worth a long wait.
func (c *connection) useBriefly(ctx context.Context, run func(context.Context, *connect.Hub) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return c.use(ctx, func(hub *connect.Hub) error { return run(ctx, hub) })
}

// online makes a command of a function that needs the hub.
func (c *connection) online(run func(ctx context.Context, hub *connect.Hub, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return c.use(cmd.Context(), func(hub *connect.Hub) error { return run(cmd.Context(), hub, args) })
	}
}
