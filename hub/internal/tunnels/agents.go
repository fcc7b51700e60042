package tunnels

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/tunnel"
	"github.com/shoal-fleet/shoal/shard"
)

const (
	// agentInterval is how often a hub looks for agents that it has no session with.
	agentInterval = 200 * time.Millisecond
	// agentRetry spaces the calls to one agent, which may be of a release that has no tunnels.
	agentRetry     = time.Second
	addressTimeout = 10 * time.Second
)

// Agents is the hub's way to the agents.
type Agents interface {
	Agents() []shard.Member
	Dial(address string) (*grpc.ClientConn, error)
}

// ServeAgents keeps a session with each agent, once any cluster dials out, until ctx ends.
func (t *Tunnels) ServeAgents(ctx context.Context, fleet Agents) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	var served sync.Map
	for pause.For(ctx, agentInterval) {
		if !slices.ContainsFunc(t.Registrations().Clusters, func(c *registry.Cluster) bool { return c.Admission != nil }) {
			continue
		}
		for _, agent := range fleet.Agents() {
			if _, has := served.LoadOrStore(agent.Addr, true); has {
				continue
			}
			sessions.Go(func() {
				err := t.serveAgent(ctx, fleet, agent.Addr)
				t.Log.WithField("agent", agent.Name).WithError(err).Debug("an agent's session for tunnels ended")
				time.AfterFunc(agentRetry, func() { served.Delete(agent.Addr) })
			})
		}
	}
}

// serveAgent has a connection of its own, so that lists do not queue ahead of queries.
func (t *Tunnels) serveAgent(ctx context.Context, fleet Agents, address string) error {
	conn, err := fleet.Dial(address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := peer.NewTunnelsClient(conn).Carry(ctx)
	if err != nil {
		return err
	}
	session := tunnel.NewSession(peer.Bytes(call, cancel), false)
	defer func() { _ = session.Close() }()
	for {
		stream, err := session.Accept()
		if err != nil {
			return err
		}
		go t.pass(stream)
	}
}

// pass joins an agent's stream to its cluster's tunnel, or closes it.
func (t *Tunnels) pass(agent net.Conn) {
	defer func() { _ = agent.Close() }()
	_ = agent.SetReadDeadline(time.Now().Add(addressTimeout))
	cluster, err := tunnel.ReadAddress(agent)
	session := t.newest(cluster)
	if err != nil || session == nil {
		return
	}
	_ = agent.SetReadDeadline(time.Time{})
	if connector, err := session.Open(); err == nil {
		tunnel.Splice(agent, connector)
	}
}
