package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// logReaderBytes is what one container's log has in its buffers.
const logReaderBytes = 256 << 10

// logReader reads one container's log through whichever holder works, and gives each line once however often it starts again.
type logReader struct {
	request *peer.LogRequest
	// last is the time of the last line, and atLast counts the lines that had it.
	last   time.Time
	atLast int
	// openedAt is when the API server first accepted the request.
	openedAt time.Time
}

func (r *logReader) opened() bool { return !r.openedAt.IsZero() }

// next is the request that goes on from the lines that have been given.
func (r *logReader) next() *peer.LogRequest {
	request := proto.CloneOf(r.request)
	switch {
	case !r.last.IsZero():
		request.Since, request.Tail = r.last.Format(time.RFC3339), nil
	case r.opened() && request.Follow && request.Tail != nil:
		// The tail was empty, and counting it again would skip what has been written since.
		request.Since, request.Tail = r.openedAt.Format(time.RFC3339), nil
	}
	return request
}

func (r *logReader) read(ctx context.Context, via *router.Router, send func(*protocol.LogBatch)) error {
	ctx, release := budget.Part(ctx)
	defer release()
	if err := budget.Draw(ctx, logReaderBytes); err != nil {
		return err
	}
	return via.Follow(ctx, r.request.Cluster, router.Stream{
		Live: true, Level: peer.Level,
		Relay: func(ctx context.Context, holder router.Holder) (bool, error) { return r.through(ctx, holder, send) },
		Timeout: func() time.Duration {
			if r.opened() {
				return resumeTimeout
			}
			return liveTimeout
		},
	})
}

func (r *logReader) through(ctx context.Context, holder router.Holder, send func(*protocol.LogBatch)) (worked bool, _ error) {
	request := r.next()
	stream, err := router.Open(ctx, func(ctx context.Context) (grpc.ServerStreamingClient[protocol.LogBatch], error) {
		return peer.NewAgentClient(holder.Conn).ReadLog(ctx, request)
	})
	started, accepted, unseen := time.Now(), false, r.unseenLines()
	for err == nil {
		var batch *protocol.LogBatch
		batch, err = stream.Recv()
		if err != nil {
			break
		}
		batch.Cluster, batch.Namespace, batch.Pod, batch.Container = request.Cluster, request.Namespace, request.Pod, request.Container
		batch.Lines = unseen(batch.Lines)
		if len(batch.Lines) > 0 || !r.opened() {
			send(batch)
		}
		accepted, r.openedAt = true, cmp.Or(r.openedAt, started)
	}
	if errors.Is(err, io.EOF) {
		err = router.ErrDone
	}
	return accepted && time.Since(started) > liveTimeout, err
}

// unseenLines returns the filter for one stream. A log can be resumed only from a whole second, so its first lines may be known.
func (r *logReader) unseenLines() func([]*protocol.LogLine) []*protocol.LogLine {
	repeats := r.atLast
	return func(lines []*protocol.LogLine) (unseen []*protocol.LogLine) {
		for _, line := range lines {
			switch at := line.Time.AsTime(); {
			case line.Time == nil:
			case repeats > 0 && !at.After(r.last):
				if at.Equal(r.last) {
					repeats--
				}
				continue
			case at.Equal(r.last):
				r.atLast++
			default:
				r.last, r.atLast, repeats = at, 1, 0
			}
			unseen = append(unseen, line)
		}
		return unseen
	}
}
