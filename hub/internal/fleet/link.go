package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"google.golang.org/grpc"

	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/shard"
)

const reconnectDelay = 200 * time.Millisecond

// link is the connection to one agent.
type link struct {
	name, address string
	conn          grpc.ClientConnInterface
	stop          context.CancelFunc
	created       time.Time
	// heard is the time of the last report, since created.
	heard atomic.Int64

	// The fleet's lock guards the rest.
	inGossip bool
	zone     string
	// report is the latest header, or nil while the agent's state is not known in full.
	report   *peer.AgentReport
	failure  error
	holdings map[string]*holding
	// standing is as the census last saw it.
	standing standing
}

// holding is one agent's word on one cluster. The fleet's lock guards it.
type holding struct {
	// Holding is replaced, never changed, so answers may share its parts.
	*peer.Holding
	link *link
	apps appList
	// reached is in the order of scope. behind means that it lacks a change that is due.
	reached []reach
	behind  bool
	// wokenAt is the Unix second in which this hub last asked for an unmonitored cluster to be cached.
	wokenAt atomic.Int64
	// refusal says, in a tenant's copy, why there is no summary of a cluster that is served.
	refusal string
}

func (l *link) silence() time.Duration { return time.Since(l.created) - time.Duration(l.heard.Load()) }

func (l *link) reports() bool { return l.report != nil && l.silence() <= suspectAfter }

func (l *link) state() shard.State { return shard.State(l.report.GetState()) }

func (f *Fleet) dial(ctx context.Context, agent shard.Member, followers *sync.WaitGroup) (*link, error) {
	conn, err := f.member.Dial(agent.Addr)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	l := &link{name: agent.Name, address: agent.Addr, conn: conn, stop: stop, created: time.Now(), holdings: map[string]*holding{}}
	followers.Go(func() {
		defer func() { _ = conn.Close() }()
		for failures := 0; ctx.Err() == nil; failures++ {
			before := l.heard.Load()
			err := f.follow(ctx, l)
			if l.heard.Load() != before {
				failures = 0
			}
			// An agent that has died leaves the gossip sooner than this.
			if failures == 30 {
				f.member.Log.WithField("agent", l.name).WithError(err).Warnf("an agent gossips but its gRPC address %s cannot be used; "+
					"check the network policy and the certificates", l.address)
			}
			f.mu.Lock()
			f.forget(l)
			l.failure = err
			f.mu.Unlock()
			f.changed.Send()
			pause.For(ctx, reconnectDelay+rand.N(reconnectDelay))
		}
	})
	return l, nil
}

func (f *Fleet) follow(ctx context.Context, l *link) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := peer.NewAgentClient(l.conn).Report(ctx, &peer.ReportRequest{NamespacedApps: true})
	for err == nil {
		var report *peer.AgentReport
		report, err = stream.Recv()
		if err != nil {
			break
		}
		if report.Name != l.name || report.Fleet != f.member.Fleet {
			return fmt.Errorf("the address now belongs to %q of fleet %q", report.Name, report.Fleet)
		}
		l.heard.Store(int64(time.Since(l.created)))
		f.apply(ctx, l, report)
	}
	return err
}

func (f *Fleet) apply(ctx context.Context, l *link, report *peer.AgentReport) {
	defer f.changed.Send()
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	for _, change := range report.Holdings {
		h := l.holdings[change.Cluster]
		if h == nil {
			h = &holding{link: l}
			l.holdings[change.Cluster] = h
			f.holdings[change.Cluster] = append(f.holdings[change.Cluster], h)
		}
		positions, e := change.Positions, f.census.entry(change.Cluster)
		h.apps.update(change.Apps, change.RemovedApps, func(name string, more int) { f.census.names.count(name, e, more) })
		h.update(change)
		f.takePositions(h, positions)
		f.recount(change.Cluster)
	}
	for _, cluster := range report.Released {
		f.release(l, cluster)
	}
	report.Holdings, report.Released = nil, nil
	if report.Complete {
		l.report, l.failure = report, nil
	}
}

func (h *holding) update(change *peer.Holding) {
	if info := change.Info; info != nil && change.ApiVersionsChanged {
		for i, version := range info.ApiVersions {
			info.ApiVersions[i] = unique.Make(version).Value()
		}
	} else if info != nil {
		info.ApiVersions = h.GetInfo().GetApiVersions()
	}
	change.Apps, change.RemovedApps, change.Positions, h.Holding = nil, nil, nil, change
}

// release and forget need the fleet's lock.
func (f *Fleet) release(l *link, cluster string) {
	if l.holdings[cluster] == nil {
		return
	}
	wasBest := f.best(cluster).link == l
	for _, app := range l.holdings[cluster].apps.items {
		f.census.names.count(app.name, f.census.entry(cluster), -1)
	}
	delete(l.holdings, cluster)
	f.holdings[cluster] = slices.DeleteFunc(f.holdings[cluster], func(h *holding) bool { return h.link == l })
	if len(f.holdings[cluster]) == 0 {
		delete(f.holdings, cluster)
	}
	f.holderLost(cluster, wasBest)
	f.recount(cluster)
}

func (f *Fleet) forget(l *link) {
	for cluster := range l.holdings {
		f.release(l, cluster)
	}
	l.report = nil
}
