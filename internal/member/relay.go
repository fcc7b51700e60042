package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/shard"
)

const (
	// relaySilence is how long an agent may send nothing before a hub asks another.
	relaySilence = 3 * time.Second
	// relayStaleTime is how long a hub stays with an agent that cannot read an inventory, which another may.
	relayStaleTime = 10 * time.Second
	relayRetry     = 200 * time.Millisecond
)

// Agents returns the members that are agents.
func (m *Member) Agents() []shard.Member {
	return slices.DeleteFunc(m.Node.Members(), func(member shard.Member) bool { return member.State == shard.Viewer })
}

// relayInventories keeps a hub's copy of the inventories current, from one agent at a time.
func (m *Member) relayInventories(ctx context.Context) error {
	for turn := 0; ctx.Err() == nil; turn++ {
		cause := "the hub sees no agent"
		if agents := m.Agents(); len(agents) > 0 {
			agent := agents[turn%len(agents)]
			cause = fmt.Sprintf("agent %s: %v", agent.Name, m.relayFrom(ctx, agent))
		}
		for _, source := range m.Source.Relayed() {
			m.Source.RelayFailed(source, cause)
		}
		pause.For(ctx, relayRetry)
	}
	return nil
}

// relayFrom says why it has ended.
func (m *Member) relayFrom(ctx context.Context, agent shard.Member) error {
	conn, err := m.Dial(agent.Addr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(relaySilence, cancel)
	defer silence.Stop()
	stream, err := peer.NewInventoriesClient(conn).FollowInventories(ctx, &peer.FollowInventoriesRequest{})
	if err != nil {
		return err
	}
	listings := map[string]management.Listing{}
	for currentAt := time.Now(); time.Since(currentAt) < relayStaleTime; {
		report, err := stream.Recv()
		if err != nil {
			return err
		}
		silence.Reset(relaySilence)
		for _, inventory := range report.Inventories {
			listings[inventory.Source] = listingOf(inventory, listings[inventory.Source])
		}
		if m.relay(agent.Name, listings) {
			currentAt = time.Now()
		}
	}
	return errors.New("its inventories are not current")
}

// relay reports whether the agent has every inventory, and each is current.
func (m *Member) relay(agent string, listings map[string]management.Listing) bool {
	current := true
	for _, source := range m.Source.Relayed() {
		listing, has := listings[source]
		if has {
			m.Source.Relay(listing)
		} else {
			m.Source.RelayFailed(source, "agent "+agent+" lacks it in --clusters-from")
		}
		current = current && listing.Tried && !listing.Stale
	}
	return current
}

func listingOf(inventory *peer.Inventory, last management.Listing) management.Listing {
	listing := management.Listing{
		Source: inventory.Source, Tried: inventory.Tried, Stale: inventory.Stale, Problem: inventory.Problem,
		ConfirmedAt: inventory.ConfirmedAt.AsTime(),
	}
	if inventory.Content == nil {
		listing.Clusters, listing.Invalid = last.Clusters, last.Invalid
		return listing
	}
	for _, c := range inventory.Content.Clusters {
		listing.Clusters = append(listing.Clusters, &registry.Cluster{
			ID: c.Id, Name: c.Name, Server: c.Server, Source: inventory.Source,
			Labels: c.Labels, Annotations: c.Annotations, Properties: c.Properties, Skip: c.Skip, Pending: c.Pending,
		})
	}
	for _, i := range inventory.Content.Invalid {
		listing.Invalid = append(listing.Invalid, registry.Invalid{ID: i.Id, Name: i.Name, Reason: i.Reason})
	}
	return listing
}
