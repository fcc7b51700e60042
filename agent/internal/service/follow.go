package service

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shoal-fleet/shoal/agent/internal/report"
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// concurrentStates is how many clusters of one stream send their current state at once.
	concurrentStates = 2
	// subscriptionBytes is what the watch of one cluster takes before it knows any object.
	subscriptionBytes = 16 << 10
)

// Follow serves all the clusters of one client's watch.
func (s *Service) Follow(stream grpc.BidiStreamingServer[peer.Subscription, peer.WatchBatch]) error {
	// Restrictions come with each subscription, and one for the whole stream would be ignored.
	if envelope, err := peer.EnvelopeOf(stream.Context()); err != nil || len(envelope.GetRestricted()) > 0 {
		return cmp.Or(err, status.Error(codes.Unimplemented, "this call cannot be limited to namespaces or apps"))
	}
	ctx, release := s.Work.Open(stream.Context(), true)
	defer release()
	ctx, stop := context.WithCancelCause(ctx)
	f := &followed{Service: s, batches: make(chan *peer.WatchBatch), states: semaphore.NewWeighted(concurrentStates)}
	// This ends when the handler has returned, if not before.
	go func() { stop(f.subscribe(ctx, stream)) }()
	defer stop(nil)
	for {
		select {
		case batch := <-f.batches:
			if err := stream.Send(batch); err != nil {
				return err
			}
		case <-s.Stopping:
			return statusOf(livestate.ErrStopped)
		case <-ctx.Done():
			return statusOf(context.Cause(ctx))
		}
	}
}

// followed is one stream of Follow.
type followed struct {
	*Service
	batches chan *peer.WatchBatch
	states  *semaphore.Weighted
	// running has the function that ends each subscription.
	running sync.Map
}

func (f *followed) subscribe(ctx context.Context, stream grpc.BidiStreamingServer[peer.Subscription, peer.WatchBatch]) error {
	// All the clusters of a stream have the same filters, and compiling an expression for each would add up.
	var query *livestate.Query
	for {
		sub, err := stream.Recv()
		if err != nil {
			return err
		}
		if sub.Request == nil {
			if cancel, found := f.running.Load(sub.Id); found {
				cancel.(context.CancelFunc)()
			}
			continue
		}
		if query == nil {
			query, err = livestate.NewQuery(filter.OfWatch(sub.Request))
			if err != nil {
				return err
			}
		}
		watching, cancel := context.WithCancel(ctx)
		f.running.Store(sub.Id, cancel)
		go func() {
			defer f.running.Delete(sub.Id)
			defer cancel()
			f.serve(watching, sub, query)
		}()
	}
}

func (f *followed) serve(ctx context.Context, sub *peer.Subscription, query *livestate.Query) {
	send := func(batch *peer.WatchBatch) error {
		batch.Subscription, batch.Restricted = sub.Id, sub.Restriction != nil
		pause.Send(ctx, f.batches, batch)
		return ctx.Err()
	}
	if f.states.Acquire(ctx, 1) != nil {
		return
	}
	stateSent := sync.OnceFunc(func() { f.states.Release(1) })
	defer stateSent()
	err := f.watch(ctx, sub, query, func(batch *peer.WatchBatch) error {
		if batch.Coverage != nil {
			stateSent()
		}
		return send(batch)
	})
	ending, _ := proto.Marshal(status.Convert(statusOf(err)).Proto())
	_ = send(&peer.WatchBatch{Status: ending}) // the hub may have ended it itself
}

// Watch serves a hub of the first release.
func (s *Service) Watch(r *protocol.WatchRequest, stream grpc.ServerStreamingServer[peer.WatchBatch]) error {
	query, err := livestate.NewQuery(filter.OfWatch(r))
	if err != nil {
		return statusOf(err)
	}
	ctx, release := s.Work.Open(stream.Context(), true)
	defer release()
	return statusOf(s.watch(ctx, &peer.Subscription{Request: r}, query, stream.Send))
}

// watch sends one cluster's state and changes. It always ends with an error.
func (s *Service) watch(ctx context.Context, sub *peer.Subscription, query *livestate.Query, send func(*peer.WatchBatch) error) error {
	cache, err := s.View.Cache(sub.Request.Cluster)
	if err != nil {
		return err
	}
	if sub.Restriction != nil {
		restriction, err := compileRestriction(sub.Restriction)
		if err != nil {
			return err
		}
		cache = cache.Restrict(restriction)
	}
	ctx, release := budget.Part(ctx)
	defer release()
	if err := budget.Draw(ctx, subscriptionBytes); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	behind := !catchUp(ctx, cache, sub.Expected, time.Now().Add(catchUpTimeout))
	if behind {
		// The hub cannot use changes from older data, so it has to start again once there is newer.
		go func() {
			caughtUp := func(context.Context) (bool, error) { return !lacks(cache, sub.Expected), nil }
			_ = wait.PollUntilContextCancel(ctx, report.Interval, false, caughtUp) // the watch ends either way
			stop()
		}()
	}
	state := &livestate.Page{}
	options := livestate.WatchOptions{IncludeQuiet: sub.Request.IncludeQuiet, State: state}
	return cache.Watch(ctx, query, options, func(events []*protocol.WatchEvent) error {
		batch := &peer.WatchBatch{Events: events, Behind: behind, Recent: recentPositions(cache.Positions(), nil)}
		for _, event := range events {
			if event.Resource != nil {
				event.Resource.Stale = event.Resource.Stale || behind
			} else {
				state.Freshness.Stale = state.Freshness.Stale || behind
				batch.Problems, batch.Freshness, batch.Coverage = state.Problems, state.Freshness, coverageOf(state)
			}
		}
		return send(batch)
	})
}
