package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// hedgeAfter is how long one holder may take before the next is asked too.
	hedgeAfter = 200 * time.Millisecond
	// stalePatience is how long a stale answer is held back for a fresh one.
	stalePatience = 500 * time.Millisecond
	// movePatience is how long a query waits for reports to catch up with a move.
	movePatience = 2 * time.Second
	queryTimeout = 30 * time.Second
)

// Holder is an agent that can be asked about a cluster.
type Holder struct {
	Name   string
	Client peer.AgentClient
	// Serving means that it has data, Fresh that this is current, and Responsive that the agent reports.
	Serving, Fresh, Responsive bool
	// Problems counts the parts of the cluster that it cannot read.
	Problems int
}

// Holders returns the agents that hold a cluster or should, best first.
func (f *Fleet) Holders(cluster string) []Holder {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var holders []Holder
	for _, h := range f.ranked(cluster) {
		holders = append(holders, Holder{
			Name: h.link.name, Client: h.link.client, Problems: len(h.Problems),
			Serving: h.serves(), Fresh: !h.freshness().GetStale(), Responsive: h.link.silence() <= suspectAfter,
		})
	}
	return holders
}

// Answer is what a holder says about one cluster.
type Answer interface{ GetFreshness() *protocol.Freshness }

// Ask puts a query to a cluster's best holder. Within the one request it moves
// on from a holder that fails or is stale, and also asks the next if one is slow.
func Ask[T Answer](ctx context.Context, f *Fleet, c *registry.Cluster, query func(context.Context, peer.AgentClient) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for started := time.Now(); ; {
		changed := f.Changed()
		answer, err := race(ctx, f, f.Holders(c.ID), query)
		if !isMove(err) {
			return answer, publicError(c.ID, err)
		}
		if c.Skip || time.Since(started) > movePatience {
			return answer, f.unavailable(c, err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return answer, f.unavailable(c, err)
		}
	}
}

var errNoHolder = errors.New("no holder")

// isMove reports whether an error says only that the cluster is not where the hub thought.
func isMove(err error) bool {
	code := status.Code(err)
	return errors.Is(err, errNoHolder) || code == peer.NotHeld || code == codes.Unavailable || code == codes.Canceled
}

func (f *Fleet) unavailable(c *registry.Cluster, cause error) error {
	if missing := f.Missing([]*registry.Cluster{c}); len(missing) > 0 {
		return status.Errorf(codes.Unavailable, "cluster %s cannot answer: %s", c.ID, missing[0].Reason)
	}
	return status.Errorf(codes.Unavailable, "cluster %s cannot answer: its agents do not respond (%s); see `shoal agents`", c.ID, status.Convert(cause).Message())
}

func publicError(cluster string, err error) error {
	switch status.Code(err) {
	case peer.CannotAnswer:
		return status.Error(codes.Unavailable, status.Convert(err).Message())
	case codes.DeadlineExceeded:
		return status.Errorf(codes.DeadlineExceeded, "cluster %s did not answer in time; see `shoal agents`", cluster)
	case codes.ResourceExhausted:
		return status.Errorf(codes.ResourceExhausted, "the answer from cluster %s is too large; page through /v1/resources instead", cluster)
	}
	return err
}

type outcome[T any] struct {
	answer T
	err    error
}

func race[T Answer](ctx context.Context, f *Fleet, waiting []Holder, query func(context.Context, peer.AgentClient) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, running := make(chan outcome[T], len(waiting)), 0
	launch := func() {
		go func(holder Holder) {
			answer, err := query(ctx, holder.Client)
			outcomes <- outcome[T]{answer, err}
		}(waiting[0])
		waiting, running = waiting[1:], running+1
	}
	if len(waiting) > 0 {
		launch()
	}
	timer := time.NewTimer(hedgeAfter)
	defer timer.Stop()
	// best is a stale answer, or else the error that says most.
	best := outcome[T]{err: errNoHolder}
	for running > 0 {
		select {
		case <-timer.C:
			if best.err == nil {
				return best.answer, nil
			} else if len(waiting) > 0 {
				f.hedges.Inc()
				launch()
				timer.Reset(hedgeAfter)
			}
			continue
		case o := <-outcomes:
			running--
			switch code := status.Code(o.err); {
			case o.err == nil && !o.answer.GetFreshness().GetStale(), code == codes.NotFound, code == codes.InvalidArgument:
				return o.answer, o.err
			case o.err == nil && best.err != nil:
				best, waiting = o, slices.DeleteFunc(waiting, func(h Holder) bool { return !h.Fresh })
				timer.Reset(stalePatience)
			case isMove(best.err):
				best = o
			}
		}
		if len(waiting) > 0 {
			f.retries.Inc()
			launch()
		}
	}
	return best.answer, best.err
}
