package router

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// staleTimeout is how long a stale answer is held back for a fresh one.
	staleTimeout = 500 * time.Millisecond
	// moveTimeout is how long a query waits for reports to catch up with a move.
	moveTimeout = 2 * time.Second
)

// Answer is what a holder says about one cluster.
type Answer interface {
	proto.Message
	GetFreshness() *protocol.Freshness
}

// Result is one cluster's answer, or why there is none. Both are nil for a cluster that its agent left out.
type Result struct {
	Answer   Answer
	Err      error
	ServedBy string
}

// Query makes one call, and returns the results by cluster. Its error stands for all of them.
type Query func(context.Context, *Call) (map[string]Result, error)

// Ask puts a request to one cluster. The answer has the type of empty.
func (r *Router) Ask(ctx context.Context, cluster string, work Work, method string, request proto.Message, empty Answer) (Answer, error) {
	results, err := r.Scatter(ctx, []string{cluster}, work, func(ctx context.Context, call *Call) (map[string]Result, error) {
		answer := empty.ProtoReflect().New().Interface().(Answer)
		if err := call.Invoke(ctx, method, request, answer); err != nil {
			return nil, err
		}
		return map[string]Result{cluster: {Answer: answer}}, nil
	})
	if err != nil {
		return nil, err
	}
	result := results[cluster]
	if code := status.Code(result.Err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		return nil, status.Errorf(code, "cluster %s cannot answer: %s", cluster, status.Convert(result.Err).Message())
	}
	return result.Answer, result.Err
}

// Scatter asks each cluster's best holder. Within the one request it moves on from a holder
// that fails, is stale or stops responding. The error is for a request that no cluster can answer.
func (r *Router) Scatter(ctx context.Context, clusters []string, work Work, query Query) (map[string]Result, error) {
	ctx, cancel := context.WithTimeout(ctx, work.Timeout)
	defer cancel()
	s := &scatter{
		Router: r, clusters: clusters, work: work, query: query, moveDeadline: time.Now().Add(moveTimeout),
		open: make(map[string]*progress, len(clusters)), results: make(map[string]Result, len(clusters)), events: make(chan *event),
	}
	for _, cluster := range clusters {
		s.open[cluster] = &progress{best: Result{Err: errNoHolder}}
	}
	for {
		changed := r.agents.Changed()
		deadline, moving := s.advance(ctx)
		if len(s.open) == 0 {
			return s.results, nil
		}
		var due <-chan time.Time
		if !deadline.IsZero() {
			due = time.After(time.Until(deadline))
		}
		if !moving {
			changed = nil
		}
		select {
		case e := <-s.events:
			if code := status.Code(e.err); code == codes.InvalidArgument || code == codes.ResourceExhausted {
				return nil, e.err
			}
			s.collect(e)
		case <-changed:
			s.forgetMoves()
		case <-due:
		case <-ctx.Done():
			s.timeOut(ctx)
		}
	}
}

// scatter is one fan-out. One goroutine owns it.
type scatter struct {
	*Router
	clusters     []string
	work         Work
	query        Query
	moveDeadline time.Time
	// heardOfMove means that an agent has said that it has let a cluster go.
	heardOfMove bool
	// open has the clusters with no result yet.
	open    map[string]*progress
	results map[string]Result
	events  chan *event
}

// progress is how far one cluster has come.
type progress struct {
	asked []string
	// running counts its calls, and silent those whose agents have stopped responding.
	running, silent int
	// best is a stale answer, which is given at staleDeadline, or else the error that says most.
	best          Result
	staleDeadline time.Time
}

// advance starts the calls that are due, and ends the clusters for which there is nothing more
// to try. It returns when it next has to run, and whether some cluster is waiting for a move.
func (s *scatter) advance(ctx context.Context) (deadline time.Time, moving bool) {
	calls, now := map[string]*Call{}, time.Now()
	for _, cluster := range s.clusters {
		p := s.open[cluster]
		if p == nil {
			continue
		}
		// A cluster that is never held must not slow down a query about many.
		mayMove := isMove(p.best.Err) && (p.asked != nil || len(s.clusters) == 1)
		if p.running == p.silent {
			holders := s.agents.Holders(cluster)
			s.addToCall(calls, cluster, p, holders)
			mayMove = mayMove && isMove(p.best.Err) && (p.asked != nil || len(holders) == 0)
		}
		var until time.Time
		switch {
		case p.running > 0 && p.best.Err != nil:
			continue
		case p.running > 0:
			until = p.staleDeadline
		case mayMove:
			until, moving = s.moveDeadline, true
		}
		if !now.Before(until) {
			s.finish(cluster, p.best)
		} else if deadline.IsZero() || until.Before(deadline) {
			deadline = until
		}
	}
	for agent, call := range calls {
		go s.run(ctx, agent, call)
	}
	return deadline, moving
}

func (s *scatter) addToCall(calls map[string]*Call, cluster string, p *progress, holders []Holder) {
	level := s.levelFor(cluster, s.work.Level)
	i := slices.IndexFunc(holders, func(h Holder) bool {
		return h.Serving && h.Level >= level && !slices.Contains(p.asked, h.Name) && (h.Fresh || p.best.Err != nil)
	})
	if i < 0 {
		if level > 0 && p.best.Err != nil && s.TooOld(cluster, level) {
			p.best.Err = ErrOldAgents
		}
		return
	}
	h := holders[i]
	if calls[h.Name] == nil {
		calls[h.Name] = &Call{
			router: s.Router, conn: h.Conn, envelope: &peer.Envelope{}, restricted: map[*peer.Restriction]*peer.Restricted{},
		}
		if p.running > 0 {
			s.hedges.Inc()
		} else if p.asked != nil {
			s.failovers.Inc()
		}
	}
	call := calls[h.Name]
	call.Clusters = append(call.Clusters, cluster)
	restrict(call.envelope, call.restricted, cluster, s.restriction(cluster))
	if h.Expected != nil {
		if call.envelope.Expected == nil {
			call.envelope.Expected = map[string]*peer.Positions{}
		}
		call.envelope.Expected[cluster] = &peer.Positions{Items: h.Expected}
	}
	p.asked, p.running = append(p.asked, h.Name), p.running+1
}

func (s *scatter) collect(e *event) {
	for _, cluster := range e.clusters {
		p := s.open[cluster]
		if p == nil {
			continue
		}
		if !e.ended {
			p.silent++
			continue
		}
		p.running--
		if e.wasSilent {
			p.silent--
		}
		result := e.results[cluster]
		result.ServedBy = e.agent
		if e.err != nil {
			result.Err = e.err
		}
		if status.Code(result.Err) == peer.NotHeld && !s.heardOfMove {
			// A busy agent may have used up the wait in saying so.
			s.heardOfMove, s.moveDeadline = true, time.Now().Add(moveTimeout)
		}
		switch stale := result.Answer != nil && result.Answer.GetFreshness().GetStale(); {
		case e.mayHaveKilled && p.best.Err != nil:
			s.results[cluster] = Result{Err: status.Errorf(codes.Unavailable,
				"agent %s was lost while it worked on this request, which is not passed on in case it was the cause; try again", e.agent)}
			delete(s.open, cluster)
		case result.Err == nil && !stale, result.Err != nil && !worthAnotherHolder(result.Err) && p.best.Err != nil:
			s.finish(cluster, result)
		case result.Err == nil && p.best.Err != nil:
			p.best, p.staleDeadline = result, time.Now().Add(staleTimeout)
		case isMove(p.best.Err):
			p.best = result
		}
	}
}

// forgetMoves lets the holders of a moving cluster be asked again.
func (s *scatter) forgetMoves() {
	for _, p := range s.open {
		if p.running == 0 && p.asked != nil && isMove(p.best.Err) {
			p.asked = p.asked[:0]
		}
	}
}

func (s *scatter) timeOut(ctx context.Context) {
	for cluster, p := range s.open {
		if p.best.Err != nil {
			p.best.Err = status.FromContextError(ctx.Err()).Err()
		}
		s.finish(cluster, p.best)
	}
}

// finish puts an agent's error into the caller's words.
func (s *scatter) finish(cluster string, result Result) {
	switch message := status.Convert(result.Err).Message(); {
	case status.Code(result.Err) == codes.DeadlineExceeded:
		result.Err = status.Error(codes.DeadlineExceeded, "it did not answer in time; narrow the request, or see `shoal agents`")
	case isMove(result.Err):
		result.Err = status.Error(codes.Unavailable,
			cmp.Or(s.whyNoData(cluster), "its agents do not respond ("+message+"); see `shoal agents`"))
	case status.Code(result.Err) == peer.CannotAnswer:
		result.Err = status.Error(codes.Unavailable, message)
	}
	s.results[cluster] = result
	delete(s.open, cluster)
}
