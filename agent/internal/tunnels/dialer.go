// Package tunnels connects an agent to the clusters that dial out, through whichever hub has a tunnel.
package tunnels

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/tunnel"
)

const (
	// dialTimeout outlasts a connector's move to another hub, which then does not show as a failure.
	dialTimeout = 4 * time.Second
	retryDelay  = 250 * time.Millisecond
)

var (
	errNoHub    = errors.New("this agent is not connected to a hub, which it needs to reach a connector")
	errNoTunnel = errors.New("its connector has no working tunnel to a hub; see the connector's log")
)

// Dialer serves the hubs' calls of Carry, and dials over them.
type Dialer struct {
	peer.UnimplementedTunnelsServer
	stopping <-chan struct{}
	// hubs has a *tunnel.Session as each key.
	hubs sync.Map
}

// NewDialer returns a Dialer whose calls end when stopping is closed.
func NewDialer(stopping <-chan struct{}) *Dialer {
	return &Dialer{stopping: stopping}
}

// Carry keeps one hub's session.
func (d *Dialer) Carry(stream peer.Tunnels_CarryServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	session := tunnel.NewSession(peer.Bytes(stream, cancel), true)
	// Closing a session waits for its reader, which only the return of this call sets free.
	go session.Wait(ctx)
	d.hubs.Store(session, true)
	defer d.hubs.Delete(session)
	select {
	case <-ctx.Done():
	case <-d.stopping:
	}
	return nil
}

// Dial asks every hub at once, and takes the first stream on which the connector
// itself answers. A hub or a tunnel that has gone silent thus costs no time.
func (d *Dialer) Dial(ctx context.Context, cluster string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	won, asked := make(chan net.Conn), map[*tunnel.Session]bool{}
	for ticks := time.Tick(retryDelay); ; {
		for _, hub := range d.sessions() {
			if !asked[hub] {
				asked[hub] = true
				go keepAsking(ctx, hub, cluster, won)
			}
		}
		select {
		case conn := <-won:
			return conn, nil
		case <-ticks:
		case <-ctx.Done():
			if len(d.sessions()) == 0 {
				return nil, errNoHub
			}
			return nil, errNoTunnel
		}
	}
}

func (d *Dialer) sessions() (sessions []*tunnel.Session) {
	for session := range d.hubs.Range {
		sessions = append(sessions, session.(*tunnel.Session))
	}
	return sessions
}

func keepAsking(ctx context.Context, hub *tunnel.Session, cluster string, won chan<- net.Conn) {
	for delay := retryDelay; ; delay *= 2 {
		conn, err := hub.Open()
		if err != nil {
			return
		}
		if answers(ctx, conn, cluster) && pause.Send(ctx, won, conn) {
			return
		}
		_ = conn.Close()
		if !pause.For(ctx, delay) {
			return
		}
	}
}

func answers(ctx context.Context, conn net.Conn, cluster string) bool {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var first [1]byte
	err := tunnel.WriteAddress(conn, cluster)
	if err == nil {
		_, err = io.ReadFull(conn, first[:])
	}
	return stop() && err == nil && first[0] == tunnel.Ready
}
