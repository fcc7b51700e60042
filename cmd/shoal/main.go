// Command shoal asks a Shoal hub about the live state of its clusters.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/cli"
)

func main() {
	// What client-go would log also comes back as an error, in better words.
	klog.SetLogger(klog.Logger{})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[0], os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
