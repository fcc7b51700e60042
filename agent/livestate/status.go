package livestate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxProblems bounds the problems in one answer.
const maxProblems = 200

// Status is the state of a cache.
type Status struct {
	// Synced means that the cache answers, perhaps from stale or partial data.
	Synced bool
	// CaughtUp means that each watch has caught up, or is known not to work.
	CaughtUp bool
	// Info has no count of Applications.
	Info      *protocol.ClusterInfo
	Freshness *protocol.Freshness
	Problems  []*protocol.Problem
	// Progress is nil unless a first sync or a resync runs.
	Progress  *protocol.SyncProgress
	Resources int
	// Bytes estimates the cache's memory, and ResyncBytes what a running resync adds.
	Bytes, ResyncBytes int64
	// LeastBytes is what the cache needs wherever it is: with only the manifests of roots, and none shared with other clusters.
	LeastBytes int64
	// HistoryBytes is the part of both that history takes.
	HistoryBytes int64
	// RootsOnly means that only those manifests are kept.
	RootsOnly bool
}

// Status never waits for the network.
func (c *Cache) Status() Status {
	connection := &protocol.ConnectionState{Status: "Unknown"}
	result := Status{
		Info:      &protocol.ClusterInfo{ConnectionState: connection, CacheInfo: &protocol.CacheInfo{}},
		Freshness: &protocol.Freshness{Stale: true},
	}
	g := c.syncer.current.Load()
	if g == nil {
		return result
	}
	s := g.Status()
	result.Synced, result.CaughtUp, result.Bytes = s.Ready, s.CaughtUp, g.Bytes()
	result.LeastBytes, result.RootsOnly = g.LeastBytes(), g.Store().KeepsRootsOnly()
	result.HistoryBytes = c.syncer.journal.Bytes()
	result.Bytes, result.LeastBytes = result.Bytes+result.HistoryBytes, result.LeastBytes+result.HistoryBytes
	result.Info.ServerVersion, result.Info.ApiVersions = s.Version, s.Catalog.Versions
	result.Problems, connection.AttemptedAt = g.problems(s, nil), timestamp(s.AttemptedAt)
	if s.Ready {
		connection.Status = "Successful"
		result.Resources, result.Freshness = g.Store().Count(), freshness(s, s.Overall())
		result.Info.CacheInfo = &protocol.CacheInfo{
			ResourcesCount: uint32(result.Resources), ApisCount: uint32(s.APIs), LastCacheSyncTime: timestamp(s.SyncedAt),
		}
	}
	if s.Err != nil {
		connection.Status, connection.Message = "Failed", store.Text(s.Err.Error())
	}
	if next := c.syncer.next.Load(); next != nil && next != g {
		result.Progress, result.ResyncBytes = next.progress(), next.Bytes()-next.BorrowedBytes()
	} else if !s.Ready {
		result.Progress = g.progress()
	}
	return result
}

func (g *generation) progress() *protocol.SyncProgress {
	s := g.Status()
	return &protocol.SyncProgress{Done: uint32(s.Done), Total: uint32(len(s.Feeds)), Resources: uint32(g.Received())}
}

// SyncResult is how the list of one kind, in one namespace or in all, ended.
type SyncResult struct {
	Group, Kind, Namespace string
	// Err is nil if it is being followed.
	Err error
}

// WaitForSync starts the cache if need be, and waits until each kind has been
// listed or has failed. A kind that fails is in the results and is retried. The
// error is a *NotSyncedError if the cluster cannot be read at all.
func (c *Cache) WaitForSync(ctx context.Context) ([]SyncResult, error) {
	c.Start()
	// A cache that is replaced while it syncs announces nothing, hence the ticker.
	ticks := time.Tick(time.Second)
	for {
		var changed <-chan struct{}
		if g := c.syncer.current.Load(); g != nil {
			changed = g.Changed()
		}
		_, status, err := c.syncer.ready()
		if err == nil {
			return syncResults(status), nil
		} else if syncing, is := errors.AsType[*NotSyncedError](err); !is || syncing.Cause != nil {
			return nil, err
		}
		select {
		case <-changed:
		case <-ticks:
		case <-c.syncer.ctx.Done():
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

func syncResults(status *mirror.Status) []SyncResult {
	var results []SyncResult
	for group, reason := range status.Catalog.Failed {
		results = append(results, SyncResult{Group: group, Err: errors.New(reason)})
	}
	for _, f := range status.Feeds {
		results = append(results, SyncResult{f.Group, f.Kind, f.Namespace, f.Problem})
	}
	return results
}

// problems lists those that relevant accepts, or all for nil.
func (g *generation) problems(s *mirror.Status, relevant func(store.Scope) bool) []*protocol.Problem {
	var problems []*protocol.Problem
	omitted := 0
	add := func(scope store.Scope, message string) {
		switch {
		case relevant != nil && !relevant(scope):
		case len(problems) == maxProblems:
			omitted++
		default:
			problems = append(problems, problemIn(scope, message))
		}
	}
	for _, problem := range s.Problems {
		add(problem.Scope, problem.Message)
	}
	g.Store().Read(func(v store.View) {
		for first, count := range v.Unreadable() {
			add(store.Scope{GroupKind: first.Type.GroupKind}, fmt.Sprintf("%s %s (%d in all)", first.Key(), first.HealthMessage, count))
		}
	})
	if omitted > 0 {
		problems = append(problems, &protocol.Problem{Message: fmt.Sprintf("and %d more", omitted)})
	}
	return problems
}

func problemIn(scope store.Scope, message string) *protocol.Problem {
	return &protocol.Problem{Group: scope.Group, Kind: scope.Kind, Namespace: scope.Namespace, Message: store.Text(message)}
}

func freshness(s *mirror.Status, trust mirror.Trust) *protocol.Freshness {
	return &protocol.Freshness{Stale: s.Stale(trust), ConfirmedAt: timestamp(trust.ConfirmedAt)}
}

// trustIn joins the trust in the feeds of some records. With none, it is that of the whole cache.
func trustIn(s *mirror.Status, sets ...[]*store.Record) mirror.Trust {
	if s.Uniform() {
		return s.Overall()
	}
	var trust mirror.Trust
	var last *store.Record
	for _, records := range sets {
		for _, r := range records {
			if last == nil || r.Type != last.Type || r.Namespace != last.Namespace {
				if f := s.Feed(r.Type.GroupKind, r.Namespace.String()); f != nil {
					trust = trust.Join(f.Trust)
				}
			}
			last = r
		}
	}
	if trust.ConfirmedAt.IsZero() {
		return trust.Join(s.Overall())
	}
	return trust
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
