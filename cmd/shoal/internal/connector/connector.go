// Package connector runs inside a cluster that agents cannot reach. It keeps
// tunnels to the hubs, and passes the reads that come through them to its API server.
package connector

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/tunnel"
)

const (
	// tunnelCount is the number of hubs that a connector holds a tunnel to, where there are that many.
	tunnelCount = 2
	// maxBackoff spaces the tries of a connector with no tunnel, and maxSpareBackoff those for a second one.
	maxBackoff      = 10 * time.Second
	maxSpareBackoff = time.Minute
	// reconnectSpread keeps the connectors of a hub that has gone from arriving at the next all at once.
	reconnectSpread = time.Second
	// refusalTimeout is how long a refusal must stand before it is believed, since one hub may lag behind another.
	refusalTimeout = 5 * time.Second
	// renewalRetry is the wait after a new key could not be stored.
	renewalRetry = time.Minute
)

// Config describes a connector.
type Config struct {
	// Servers are the hubs' URLs. One may lead to several hubs.
	Servers          []string
	CAFile, ProxyURL string
	// Token may be empty once the connector has joined.
	Token string
	// Cluster leads to the API server.
	Cluster *rest.Config
	Store   Store
	Rules   Rules
	// HTTPAddr, if set, serves the probes.
	HTTPAddr string
	Log      logrus.FieldLogger
}

type connector struct {
	Config
	identity *identity
	relay    *relay
	// joining lets one handshake at a time use and change the identity.
	joining sync.Mutex

	mu           sync.Mutex
	hubs         map[string]bool
	refusedSince time.Time
}

// Run keeps tunnels until ctx ends, or until the hubs refuse the connector.
func Run(ctx context.Context, cfg Config) (err error) {
	if err := cfg.checkRoute(); err != nil {
		return err
	}
	c := &connector{Config: cfg, hubs: map[string]bool{}}
	c.identity, err = openIdentity(ctx, cfg.Store, cfg.Token)
	if err != nil {
		return err
	}
	c.Log = c.Log.WithField("cluster", c.identity.cluster)
	c.relay, err = newRelay(cfg.Cluster, cfg.Rules, c.identity.certificateFor)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if cfg.HTTPAddr != "" {
		listener, err := net.Listen("tcp", cfg.HTTPAddr)
		if err != nil {
			return fmt.Errorf("--http-addr: %w; choose another address", err)
		}
		group.Go(func() error { return c.serveProbes(ctx, listener) })
	}
	for slot := range tunnelCount {
		group.Go(func() error { return c.keepTunnel(ctx, slot) })
	}
	return group.Wait()
}

func (c *connector) serveProbes(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if c.tunnels() == 0 {
			http.Error(w, "no tunnel is open; see the log", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (c *connector) tunnels() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.hubs)
}

// keepTunnel holds one tunnel at a time, and tries the servers in turn.
func (c *connector) keepTunnel(ctx context.Context, slot int) error {
	var lastFailure string
	for turn, failures := slot, 0; ; turn++ {
		server := c.Servers[turn%len(c.Servers)]
		err := c.holdTunnel(ctx, server)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // it was told to stop
		}
		if c.isFinal(err) {
			return err
		}
		wait, limit := rand.N(reconnectSpread), maxBackoff
		if c.tunnels() > 0 {
			limit = maxSpareBackoff
		}
		if err == nil {
			failures, lastFailure = 0, ""
		} else {
			failures++
			wait = listwatch.Backoff(failures, limit)
		}
		if err != nil && !errors.Is(err, errSameHub) && err.Error() != lastFailure {
			lastFailure = err.Error()
			c.Log.WithField("server", server).WithError(err).Warn("cannot open a tunnel; this is retried")
		}
		if !pause.For(ctx, wait) {
			return nil
		}
	}
}

// isFinal reports whether the hubs have done nothing but refuse for a while.
func (c *connector) isFinal(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, refused := errors.AsType[refusal](err)
	switch {
	case len(c.hubs) > 0 || err == nil:
		c.refusedSince = time.Time{}
	case refused && c.refusedSince.IsZero():
		c.refusedSince = time.Now()
	case refused:
		return time.Since(c.refusedSince) > refusalTimeout
	}
	return false
}

// holdTunnel returns nil when a tunnel that was open has ended.
func (c *connector) holdTunnel(ctx context.Context, server string) error {
	opened, err := c.open(ctx, server)
	if err != nil {
		return err
	}
	log := c.Log.WithField("hub", opened.hub)
	log.Info("a tunnel is open")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = opened.Close() })
	go c.renewLater(ctx, opened, cancel)
	c.relay.serve(opened.Session)
	log.Info("a tunnel has ended")
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.hubs, opened.hub)
	return nil
}

// renewLater makes the next key when the hub wants one, and ends the tunnel, since a handshake is what registers a key.
func (c *connector) renewLater(ctx context.Context, opened *openTunnel, end func()) {
	for wait := opened.renewIn; ; wait = renewalRetry {
		if !pause.For(ctx, wait) {
			return
		}
		c.joining.Lock()
		err := c.identity.prepareRenewal(ctx, opened.key)
		c.joining.Unlock()
		if err == nil {
			end()
			return
		}
		c.Log.WithError(err).Warn("cannot renew the key; this is retried")
	}
}

type openTunnel struct {
	*tunnel.Session
	hub     string
	key     tunnel.Key
	renewIn time.Duration
}
