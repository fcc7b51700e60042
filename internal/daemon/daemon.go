// Package daemon is the process around a hub or an agent: flags and their
// environment variables, logging, the memory limit, and signals.
package daemon

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/internal/version"
)

// Program describes a server.
type Program struct {
	Name, Summary string
	RegisterFlags func(*pflag.FlagSet)
	// Run serves until ctx ends.
	Run func(ctx context.Context, log logrus.FieldLogger) error
}

// Main runs a program and returns its exit status.
func Main(p Program) int {
	if err := p.command().Execute(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		return 2
	}
	return 0
}

func (p Program) command() *cobra.Command {
	var logging logFlags
	command := &cobra.Command{
		Use: p.Name, Short: p.Summary, Version: version.String(), Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		Long: p.Summary + "\n\nEach flag can also be set in the environment: --http-addr is SHOAL_HTTP_ADDR.",
		RunE: func(command *cobra.Command, _ []string) error {
			ignored, err := applyEnvironment(command.Flags(), os.LookupEnv)
			if err != nil {
				return err
			}
			log, err := logging.build()
			if err != nil {
				return err
			}
			for _, warning := range ignored {
				log.Warn(warning)
			}
			// Outside a container there is no limit to find, which is no error.
			if limit, _ := memlimit.Set(memlimit.WithRatio(goLimitShare)); limit > 0 && limit < noLimit {
				log.WithField("bytes", limit).Info("Go's memory limit is set")
			}
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			// A second signal ends the process at once.
			context.AfterFunc(ctx, stop)
			defer stop()
			return p.Run(ctx, log)
		},
	}
	p.RegisterFlags(command.Flags())
	logging.register(command.Flags())
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, p.Name) })
	return command
}

const (
	// goLimitShare leaves room for what the Go runtime does not count.
	goLimitShare = 0.9
	noLimit      = 1 << 60
)
