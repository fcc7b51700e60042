// Package agent runs a member of a Shoal fleet that holds caches. One loop makes
// the clusters that it holds match placement, and a gRPC service answers hubs
// and other agents from them. The caches themselves are package livestate.
package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/shoal-fleet/shoal/agent/internal/report"
	"github.com/shoal-fleet/shoal/agent/internal/service"
	"github.com/shoal-fleet/shoal/agent/internal/tunnels"
	"github.com/shoal-fleet/shoal/agent/internal/view"
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/wake"
	"github.com/shoal-fleet/shoal/shard"
)

const (
	maxRequestBytes = 32 << 20
	// workShare is the part of the memory limit that queries may take. Caches may take half.
	workShare = 0.2
	// stopGrace is how long calls in flight get to finish.
	stopGrace = 2 * time.Second
)

// Run serves until ctx ends. It then hands its clusters over, for at most
// --drain-timeout, and leaves the fleet.
func Run(ctx context.Context, cfg Config) error {
	if err := cfg.validate(); err != nil {
		return err
	}
	m, err := member.Start(ctx, cfg.member, shard.Member{State: shard.Joining, Zone: cfg.zone, Capacity: cfg.capacity()}, cfg.Log)
	if err != nil {
		return err
	}
	defer m.Close()
	latest := &view.Latest{Wake: wake.New()}
	latest.Store(&view.View{State: shard.Joining})
	stopArchive, err := startArchive(m, &cfg, latest)
	if err != nil {
		return err
	}
	defer stopArchive()
	caches, err := newManager(m, &cfg, latest)
	if err != nil {
		return err
	}
	defer caches.Close()
	loop, stopping := newLoop(m, &cfg, caches, latest), make(chan struct{})
	dialer := tunnels.NewDialer(stopping)
	cfg.policy.Tunnel = dialer.Dial
	served := &service.Service{
		Identity: report.Identity{Name: m.Name, Fleet: m.Fleet, Copies: cfg.copies, Capacity: cfg.capacity},
		View:     latest,
		Caches:   caches,
		Work:     budget.OfMemory("agent "+m.Name, int64(cfg.memoryLimit), workShare),
		Sending:  semaphore.NewWeighted(int64(cfg.transfers)),
		Stopping: stopping,
	}
	gauges := member.Collector(func(s member.Samples) { collectMetrics(s, latest.Load(), &cfg) })
	m.Metrics.MustRegister(member.BudgetCollector(served.Work), gauges)

	options := append(member.Keepalive(),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.MaxHeaderListSize(peer.MaxMetadataBytes), grpc.WaitForHandlers(true))
	if m.Credentials != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(m.Credentials.ServerTLS())))
	}
	grpcServer := grpc.NewServer(append(options, m.Recovery()...)...)
	served.Register(grpcServer)
	m.ServeInventories(grpcServer, stopping)
	peer.RegisterTunnelsServer(grpcServer, dialer)
	httpServer := m.HTTPServer(m.Mux(func() error { return ready(latest.Load()) }))
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var servers sync.WaitGroup
	servers.Go(func() { fail(&serveError{grpcServer.Serve(m.GRPC)}) })
	servers.Go(func() { fail(&serveError{httpServer.Serve(m.HTTP)}) })
	if cfg.OnListen != nil {
		cfg.OnListen(m.Node.Addr(), m.GRPC.Addr().String(), m.HTTP.Addr().String())
	}

	loop.run(ctx)

	close(stopping)
	defer time.AfterFunc(stopGrace, grpcServer.Stop).Stop()
	grpcServer.GracefulStop()
	_ = httpServer.Close()
	servers.Wait()
	if broken, is := errors.AsType[*serveError](context.Cause(ctx)); is {
		return broken.error
	}
	return nil
}

type serveError struct{ error }

func newManager(m *member.Member, cfg *Config, latest *view.Latest) (*livestate.Manager, error) {
	options := cfg.cacheOptions()
	options.Log, options.Metrics, options.ArgoCDNamespace = m.Log, m.Metrics, m.Source.Namespace()
	options.Filter = func(id string) bool { return latest.Load().Holdings[id].Rank > 0 }
	options.ApplicationExists = func(name string) bool { return m.Source.State().Apps.Get(name) != nil }
	// With no credentials there is no secret to share, yet snapshots need one key.
	options.DigestKey = []byte("insecure " + m.Fleet)
	if m.Credentials != nil {
		options.DigestKey = m.Credentials.DigestKey()
	}
	return livestate.NewManager(options)
}

func ready(v *view.View) error {
	switch {
	case v.State == shard.Terminating:
		return errors.New("leaving")
	case v.State == shard.Joining:
		return errors.New("waiting for the cluster registrations and for other agents")
	case !v.TookOver:
		return errors.New("taking over clusters")
	}
	return nil
}
