// Package local runs a hub and its agents in one process, on loopback, over the
// contexts of a kubeconfig.
package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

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

// Run starts the fleet, calls serve with the hub's URL, and stops everything
// when serve returns. The context given to serve ends if a member fails.
func Run(ctx context.Context, cfg Config, serve func(ctx context.Context, url string) error) error {
	f := &fleet{Config: cfg}
	running, stop := context.WithCancelCause(ctx)
	defer f.members.Wait()
	defer stop(nil)
	f.fail = stop
	url, err := f.start(running)
	if err == nil {
		err = serve(running, url)
	}
	if ctx.Err() != nil {
		return nil
	} else if running.Err() != nil {
		return context.Cause(running)
	}
	return err
}

type fleet struct {
	Config
	members sync.WaitGroup
	fail    context.CancelCauseFunc
	// join is the hub's gossip address.
	join string
}

func (f *fleet) start(ctx context.Context) (url string, err error) {
	listening := make(chan [2]string, 1)
	hubConfig := hub.Config{Log: f.Log, OnListen: func(gossip, _, http string) { listening <- [2]string{gossip, http} }}
	if err := f.configure(hubConfig.RegisterFlags, "hub", "--http-addr="+f.hubAddr()); err != nil {
		return "", err
	}
	f.members.Go(func() { f.ended(hub.Run(ctx, hubConfig)) })
	select {
	case addresses := <-listening:
		f.join, url = addresses[0], "http://"+addresses[1]
	case <-ctx.Done():
		return "", ctx.Err()
	}
	for i := range f.Agents {
		agentConfig := agent.Config{Log: f.Log}
		// A standby in the same process would double the memory and guard against nothing.
		if err := f.configure(agentConfig.RegisterFlags, fmt.Sprint("agent-", i+1), "--http-addr="+anyAddr, "--join="+f.join,
			"--copies=1", "--drain-timeout=0", fmt.Sprint("--min-agents=", f.Agents), "--health-scripts="+f.HealthScripts); err != nil {
			return "", err
		}
		f.members.Go(func() { f.ended(agent.Run(ctx, agentConfig)) })
	}
	return url, nil
}

func (f *fleet) ended(err error) {
	if err == nil {
		err = errors.New("a member of the fleet stopped; run again with --verbose to see why")
	}
	f.fail(err)
}

func (f *fleet) configure(register func(*pflag.FlagSet), name string, args ...string) error {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	register(flags)
	return flags.Parse(append(args, "--name="+name, "--fleet=up", "--insecure", "--gossip-addr="+anyAddr, "--grpc-addr="+anyAddr,
		"--clusters-from=kubeconfig", "--kubeconfig="+f.Kubeconfig, "--settings="+f.Settings))
}

func (f *fleet) hubAddr() string {
	if f.HTTPAddr != "" {
		return f.HTTPAddr
	}
	if probe, err := net.Listen("tcp", UsualAddr); err == nil && probe.Close() == nil {
		return UsualAddr
	}
	return anyAddr
}
