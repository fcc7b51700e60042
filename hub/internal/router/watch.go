package router

import (
	"context"
	"sync"

	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// Watch carries one client's watch of many clusters on one stream for each agent.
type Watch struct {
	router  *Router
	ctx     context.Context
	request *protocol.WatchRequest

	mu      sync.Mutex
	streams map[grpc.ClientConnInterface]*agentStream
	lastID  uint64
}

// agentStream is one call of Follow. The watch's lock guards its subscriptions.
type agentStream struct {
	ctx           context.Context
	end           context.CancelCauseFunc
	commands      chan *peer.Subscription
	subscriptions map[uint64]*subscription
}

type subscription struct {
	// mu is held while apply runs, and apply is nil once it may not.
	mu    sync.Mutex
	apply func(*peer.WatchBatch)
	end   context.CancelCauseFunc
}

// NewWatch returns a watch whose streams end with ctx.
func (r *Router) NewWatch(ctx context.Context, request *protocol.WatchRequest) *Watch {
	return &Watch{router: r, ctx: ctx, request: request, streams: map[grpc.ClientConnInterface]*agentStream{}}
}

// Relay passes one cluster's batches from a holder to apply, until ctx or the holder ends that.
// While apply runs, the agent's other clusters wait, which keeps a slow client from piling batches up.
func (w *Watch) Relay(ctx context.Context, holder Holder, cluster string, apply func(*peer.WatchBatch)) error {
	request := proto.CloneOf(w.request)
	request.Cluster = cluster
	if holder.Level == 0 {
		return relayAlone(ctx, holder, request, apply)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var restriction *peer.Restriction
	for _, restricted := range envelopeIn(ctx).Restricted {
		restriction = restricted.Restriction
	}
	sub := &subscription{end: end, apply: func(batch *peer.WatchBatch) {
		if restriction != nil && !batch.Restricted {
			end(errUnrestricted)
			return
		}
		if len(batch.Recent) > 0 {
			w.router.agents.Observe(cluster, batch.Recent)
		}
		apply(batch)
	}}
	stream, id := w.subscribe(holder.Conn, sub)
	command := &peer.Subscription{Id: id, Request: request, Expected: holder.Expected, Restriction: restriction}
	defer context.AfterFunc(stream.ctx, func() { end(context.Cause(stream.ctx)) })()
	if pause.Send(ctx, stream.commands, command) {
		<-ctx.Done()
	}
	w.unsubscribe(holder.Conn, stream, id)
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.apply = nil
	if cause := context.Cause(ctx); status.Code(cause) != codes.Unknown {
		return cause
	}
	return status.Error(codes.Unavailable, "the stream ended")
}

func relayAlone(ctx context.Context, holder Holder, request *protocol.WatchRequest, apply func(*peer.WatchBatch)) error {
	stream, err := Open(ctx, func(ctx context.Context) (grpc.ServerStreamingClient[peer.WatchBatch], error) {
		return peer.NewAgentClient(holder.Conn).Watch(ctx, request)
	})
	for err == nil {
		var batch *peer.WatchBatch
		batch, err = stream.Recv()
		if err == nil {
			apply(batch)
		}
	}
	return err
}

func (w *Watch) subscribe(conn grpc.ClientConnInterface, sub *subscription) (*agentStream, uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stream := w.streams[conn]
	if stream == nil || stream.ctx.Err() != nil {
		stream = &agentStream{commands: make(chan *peer.Subscription), subscriptions: map[uint64]*subscription{}}
		stream.ctx, stream.end = context.WithCancelCause(w.ctx)
		w.streams[conn] = stream
		go func() { stream.end(w.run(conn, stream)) }()
	}
	w.lastID++
	stream.subscriptions[w.lastID] = sub
	return stream, w.lastID
}

func (w *Watch) unsubscribe(conn grpc.ClientConnInterface, stream *agentStream, id uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(stream.subscriptions, id)
	if len(stream.subscriptions) > 0 {
		// An agent that hangs must not keep the cluster from its next holder.
		go pause.Send(stream.ctx, stream.commands, &peer.Subscription{Id: id})
		return
	}
	stream.end(nil)
	if w.streams[conn] == stream {
		delete(w.streams, conn)
	}
}

// run sends a stream's commands, and hands out its batches.
func (w *Watch) run(conn grpc.ClientConnInterface, stream *agentStream) error {
	call, err := Open(stream.ctx, func(ctx context.Context) (grpc.BidiStreamingClient[peer.Subscription, peer.WatchBatch], error) {
		return peer.NewAgentClient(conn).Follow(ctx)
	})
	if err != nil {
		return err
	}
	go func() {
		for {
			select {
			case command := <-stream.commands:
				_ = call.Send(command) // Recv has the error
			case <-stream.ctx.Done():
				return
			}
		}
	}()
	for {
		batch, err := call.Recv()
		if err != nil {
			return err
		}
		w.mu.Lock()
		sub := stream.subscriptions[batch.Subscription]
		w.mu.Unlock()
		if sub != nil {
			sub.deliver(batch)
		}
	}
}

func (s *subscription) deliver(batch *peer.WatchBatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch.Status != nil {
		ending := &rpcstatus.Status{Code: int32(codes.Unavailable)}
		_ = proto.Unmarshal(batch.Status, ending) // a damaged one is worth another try
		s.end(status.ErrorProto(ending))
	} else if s.apply != nil {
		s.apply(batch)
	}
}
