// Package tunnels is a hub's part in dial-out. It admits connectors, and joins the streams of agents to their tunnels.
package tunnels

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/tunnel"
)

const (
	// maxHandshakes bounds what callers who have not proved anything yet can hold.
	maxHandshakes = 1024
	// maxPerCluster leaves room for tunnels that are dead and not yet known to be.
	maxPerCluster = 4
	// Refusals beyond this rate are not logged.
	refusalsPerSecond, refusalBurst = 5, 50
)

// Config is what Tunnels works with.
type Config struct {
	// Hub is this hub's name.
	Hub string
	// Lifetime is how long a connector's key is good for.
	Lifetime      time.Duration
	Registrations func() *management.State
	// Changed returns a channel that is closed when the registrations may have changed, and at least once a second.
	Changed func() <-chan struct{}
	Adopt   func(ctx context.Context, cluster string, claim registry.Claim) error
	Log     logrus.FieldLogger
}

// Tunnels is safe for concurrent use.
type Tunnels struct {
	Config
	handshakes *semaphore.Weighted
	refusals   *rate.Limiter

	mu sync.Mutex
	// open has each cluster's tunnels, oldest first.
	open    map[string][]*openTunnel
	stopped bool
}

type openTunnel struct {
	*tunnel.Session
	certificate []byte
	cut         context.CancelFunc
}

// New returns a Tunnels with none.
func New(config Config) *Tunnels {
	return &Tunnels{
		Config: config, open: map[string][]*openTunnel{},
		handshakes: semaphore.NewWeighted(maxHandshakes), refusals: rate.NewLimiter(refusalsPerSecond, refusalBurst),
	}
}

// Count is the number of clusters that have a tunnel to this hub.
func (t *Tunnels) Count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.open)
}

// keep returns when the tunnel has ended.
func (t *Tunnels) keep(cluster string, certificate []byte, session *tunnel.Session) {
	ctx, cut := context.WithCancel(context.Background())
	defer cut()
	opened := &openTunnel{session, certificate, cut}
	t.mu.Lock()
	all := append(t.open[cluster], opened)
	t.open[cluster] = all
	if len(all) > maxPerCluster {
		all[len(all)-1-maxPerCluster].cut()
	}
	// The registration may have changed since the handshake, and before this tunnel could be swept.
	if t.stopped || !t.admits(t.Registrations(), cluster, certificate) {
		cut()
	}
	t.mu.Unlock()

	session.Wait(ctx)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[cluster] = slices.DeleteFunc(t.open[cluster], func(o *openTunnel) bool { return o == opened })
	if len(t.open[cluster]) == 0 {
		delete(t.open, cluster)
	}
}

func admissionOf(state *management.State, cluster string) *registry.Admission {
	if c := state.Cluster(cluster); c != nil {
		return c.Admission
	}
	return nil
}

func (t *Tunnels) admits(state *management.State, cluster string, certificate []byte) bool {
	a := admissionOf(state, cluster)
	return a != nil && bytes.Equal(a.Certificate, certificate) && time.Since(a.RenewedAt) <= t.Lifetime
}

// Run cuts each tunnel whose key is no longer its cluster's, and all of them when ctx ends.
func (t *Tunnels) Run(ctx context.Context) {
	var swept *management.State
	var sweptAt time.Time
	for ctx.Err() == nil {
		changed, state := t.Changed(), t.Registrations()
		if state != swept || time.Since(sweptAt) > time.Second {
			swept, sweptAt = state, time.Now()
			t.sweep(false)
		}
		pause.Until(ctx, time.Second, changed)
	}
	t.sweep(true)
}

func (t *Tunnels) sweep(stop bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = stop
	state := t.Registrations()
	for cluster, all := range t.open {
		for _, o := range all {
			if stop || !t.admits(state, cluster, o.certificate) {
				o.cut()
			}
		}
	}
}

// newest is nil if the cluster has no tunnel here.
func (t *Tunnels) newest(cluster string) *tunnel.Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	if all := t.open[cluster]; len(all) > 0 {
		return all[len(all)-1].Session
	}
	return nil
}
