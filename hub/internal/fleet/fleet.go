// Package fleet is a hub's knowledge of its agents. It keeps a stream of reports
// from each agent, and knows from them who holds what. It never computes placement.
package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/internal/wake"
	"github.com/shoal-fleet/shoal/shard"
)

const (
	// An agent sends at least two reports a second. One that has sent none for
	// suspectAfter is asked last, and after lostAfter its data counts as stale.
	suspectAfter = 2 * time.Second
	lostAfter    = 10 * time.Second
	// startTimeout bounds how long a new hub is unready for lack of reports.
	startTimeout = 10 * time.Second
	tickInterval = 500 * time.Millisecond
)

// Fleet is safe for concurrent use.
type Fleet struct {
	*reports
	// part is set in a Fleet that For has made.
	part *part
}

// reports is what agents have said.
type reports struct {
	member        *member.Member
	registrations func() *management.State
	complete      atomic.Bool

	mu    sync.RWMutex
	links map[shard.Member]*link
	// holdings has every agent's word on each cluster.
	holdings map[string][]*holding
	ledgers  map[string]*ledger
	// ticking has the ledgers that may change with time alone.
	ticking map[string]*ledger
	census  census

	changed wake.Broadcast
}

// New returns a Fleet that knows no agent until it runs.
func New(m *member.Member) *Fleet { return newFleet(m, m.Source.State) }

func newFleet(m *member.Member, registrations func() *management.State) *Fleet {
	return &Fleet{reports: &reports{
		census: census{state: &management.State{}, entries: map[string]*entry{}, unusual: map[string]*entry{}, names: newNameIndex()},
		member: m, registrations: registrations, links: map[shard.Member]*link{}, holdings: map[string][]*holding{},
		ledgers: map[string]*ledger{}, ticking: map[string]*ledger{},
	}}
}

// Registrations is the hub's view of the management cluster.
func (f *Fleet) Registrations() *management.State {
	if f.part != nil {
		return f.part.caller.Narrow(f.registrations())
	}
	return f.registrations()
}

// Complete reports whether the hub has had the chance to hear from every agent. It stays true.
func (f *Fleet) Complete() bool { return f.complete.Load() }

// Changed returns a channel that is closed at the next change of anything, and at least twice a second.
func (f *Fleet) Changed() <-chan struct{} { return f.changed.Next() }

// Run follows the agents until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var followers sync.WaitGroup
	defer followers.Wait()
	ticks := time.Tick(tickInterval)
	for started := time.Now(); ; {
		heardAll := f.updateLinks(ctx, &followers)
		if f.Registrations().Loaded && ((heardAll && f.member.Node.Joined()) || time.Since(started) > startTimeout) {
			f.complete.Store(true)
		}
		f.updateCensus()
		f.changed.Send()
		var nextReport <-chan struct{}
		if !f.Complete() {
			nextReport = f.Changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			f.tickLedgers()
		case <-nextReport:
		case <-f.member.Node.Changed():
		case <-f.member.Source.Changed():
		}
	}
}

// updateLinks follows each agent in the gossip. One that gossip has lost is kept
// for as long as it reports, since the partition may not lie between it and this hub.
func (f *Fleet) updateLinks(ctx context.Context, followers *sync.WaitGroup) (heardAll bool) {
	members := f.member.Node.Members()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.links {
		l.inGossip = false
	}
	for _, m := range members {
		if m.State == shard.Viewer {
			continue
		}
		identity := shard.Member{Name: m.Name, Addr: m.Addr}
		if f.links[identity] == nil {
			l, err := f.dial(ctx, identity, followers)
			if err != nil {
				f.member.Log.WithField("agent", m.Name).WithError(err).Warn("an agent's address cannot be used")
				continue
			}
			f.links[identity] = l
		}
		f.links[identity].inGossip, f.links[identity].zone = true, m.Zone
	}
	heardAll = true
	for identity, l := range f.links {
		if !l.inGossip && (l.report == nil || l.silence() > 2*suspectAfter) {
			l.stop()
			f.forget(l)
			delete(f.links, identity)
		} else {
			heardAll = heardAll && l.report != nil
		}
	}
	return heardAll
}
