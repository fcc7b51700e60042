// Package local runs a hub and its agents in one process, on loopback, over the
// contexts of a kubeconfig.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/shoal-fleet/shoal/agent"
	"github.com/shoal-fleet/shoal/hub"
)

// Addresses for the hub.
const (
	UsualAddr = "127.0.0.1:8080"
	anyAddr   = "127.0.0.1:0"
)

// Config describes the fleet.
type Config struct {
	Kubeconfig string
	// HTTPAddr is the hub's. Empty means UsualAddr, or a free port if that is taken.
	HTTPAddr      string
	Agents        int
	Settings      string
	HealthScripts string
	Log           logrus.FieldLogger
}

// Run starts the fleet and calls serve with the hub's URL. When ctx ends or any part stops, so do the others.
func Run(ctx context.Context, cfg Config, serve func(ctx context.Context, url string) error) error {
	group, running := errgroup.WithContext(ctx)
	defer func() { _ = group.Wait() }()
	spawn := func(run func() error) {
		group.Go(func() error { return cmp.Or(run(), errStopped) })
	}
	spawn(func() error {
		url, err := cfg.start(running, spawn)
		if err != nil {
			return err
		}
		return serve(running, url)
	})
	<-running.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

var errStopped = errors.New("a member of the fleet stopped; run again with --verbose to see why")

func (c Config) start(ctx context.Context, spawn func(run func() error)) (url string, err error) {
	listening := make(chan [2]string, 1)
	hubConfig := hub.Config{Log: c.Log, OnListen: func(gossip, _, http string) { listening <- [2]string{gossip, http} }}
	if err := c.configure(hubConfig.RegisterFlags, "hub", "--http-addr="+c.hubAddr()); err != nil {
		return "", err
	}
	spawn(func() error { return hub.Run(ctx, hubConfig) })
	var join string
	select {
	case addresses := <-listening:
		join, url = addresses[0], "http://"+addresses[1]
	case <-ctx.Done():
		return "", ctx.Err()
	}
	for i := range c.Agents {
		agentConfig := agent.Config{Log: c.Log}
		// A standby in the same process would double the memory and guard against nothing.
		if err := c.configure(agentConfig.RegisterFlags, fmt.Sprint("agent-", i+1), "--http-addr="+anyAddr, "--join="+join,
			"--copies=1", "--drain-timeout=0", fmt.Sprint("--min-agents=", c.Agents), "--health-scripts="+c.HealthScripts); err != nil {
			return "", err
		}
		spawn(func() error { return agent.Run(ctx, agentConfig) })
	}
	return url, nil
}

func (c Config) configure(register func(*pflag.FlagSet), name string, args ...string) error {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	register(flags)
	return flags.Parse(append(args, "--name="+name, "--fleet=up", "--insecure", "--gossip-addr="+anyAddr, "--grpc-addr="+anyAddr,
		"--clusters-from=kubeconfig", "--kubeconfig="+c.Kubeconfig, "--settings="+c.Settings))
}

func (c Config) hubAddr() string {
	if c.HTTPAddr != "" {
		return c.HTTPAddr
	}
	if probe, err := net.Listen("tcp", UsualAddr); err == nil && probe.Close() == nil {
		return UsualAddr
	}
	return anyAddr
}
