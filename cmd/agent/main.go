// Command shoal-agent runs one agent of a Shoal fleet.
package main

import (
	"context"
	"os"

	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/agent"
	"github.com/shoal-fleet/shoal/internal/daemon"
)

func main() {
	var cfg agent.Config
	os.Exit(daemon.Main(daemon.Program{
		Name:          "shoal-agent",
		Summary:       "Keeps the live state of its share of a Shoal fleet's clusters.",
		RegisterFlags: cfg.RegisterFlags,
		Run: func(ctx context.Context, log logrus.FieldLogger) error {
			cfg.Log = log
			return agent.Run(ctx, cfg)
		},
	}))
}
