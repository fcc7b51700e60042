package router

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
)

const (
	// pingInterval is how often an agent that has not answered yet is asked whether it is there.
	pingInterval = 100 * time.Millisecond
	// largeWork is how long a responsive agent must be busy with a request for that request to be suspected if the agent dies.
	largeWork = 1500 * time.Millisecond
)

// Work says how long a sort of query may take. A call is repeated on another holder only if
// its agent stops responding, since repeating work that is merely large would double it.
type Work struct {
	Timeout time.Duration
	// PingTimeout is how long an agent may take to show that it is there. 0 gives up on it without asking.
	PingTimeout time.Duration
	// Level is the least peer.Level of an agent that understands the query.
	Level uint32
}

// The sorts of work.
var (
	// Light is answered from memory.
	Light = Work{Timeout: 30 * time.Second, PingTimeout: 100 * time.Millisecond}
	// OneRead may wait for one object from an API server that only another holder can reach, and is cheap to repeat.
	OneRead = Work{Timeout: 30 * time.Second}
	// Heavy keeps an agent busy enough to delay a ping.
	Heavy = Work{Timeout: 30 * time.Second, PingTimeout: time.Second}
)

// event says that a call has ended, or else that its agent has stopped responding.
type event struct {
	agent    string
	clusters []string
	ended    bool
	results  map[string]Result
	err      error
	// wasSilent means that there was such an event before.
	wasSilent, mayHaveKilled bool
}

// run makes one call, and pings its agent meanwhile.
func (s *scatter) run(ctx context.Context, agent string, call *Call) {
	tell := func(e *event) {
		pause.Send(ctx, s.events, e)
	}
	end := &event{agent: agent, clusters: call.Clusters, ended: true}
	pinging, stopPinging := context.WithCancel(ctx)
	defer stopPinging()
	pinged, large := make(chan struct{}), false
	timer := time.AfterFunc(pingInterval, func() {
		defer close(pinged)
		end.wasSilent, large = s.ping(pinging, call)
		if end.wasSilent {
			tell(&event{agent: agent, clusters: call.Clusters})
		}
	})
	end.results, end.err = s.query(ctx, call)
	if !timer.Stop() {
		stopPinging()
		<-pinged
	}
	end.mayHaveKilled = large && status.Code(end.err) == codes.Unavailable
	tell(end)
}

// ping returns once the agent is silent, the work is known to be large, or ctx ends.
func (s *scatter) ping(ctx context.Context, call *Call) (silent, large bool) {
	if s.work.PingTimeout == 0 {
		return pause.For(ctx, pingInterval), false
	}
	for started := time.Now().Add(-pingInterval); time.Since(started) < largeWork; {
		limited, cancel := context.WithTimeout(ctx, s.work.PingTimeout)
		_, err := peer.NewAgentClient(call.conn).Standing(limited, &peer.StandingRequest{})
		cancel()
		if err != nil || !pause.For(ctx, pingInterval) {
			return ctx.Err() == nil && status.Code(err) == codes.DeadlineExceeded, false
		}
	}
	return false, true
}
