// Command shoal-hub runs one hub of a Shoal fleet.
package main

import (
	"context"
	"os"

	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/hub"
	"github.com/shoal-fleet/shoal/internal/daemon"
)

func main() {
	var cfg hub.Config
	os.Exit(daemon.Main(daemon.Program{
		Name:          "shoal-hub",
		Summary:       "Answers for a whole Shoal fleet over gRPC, REST and a web page.",
		RegisterFlags: cfg.RegisterFlags,
		Run: func(ctx context.Context, log logrus.FieldLogger) error {
			cfg.Log = log
			return hub.Run(ctx, cfg)
		},
	}))
}
