package service

import (
	"google.golang.org/grpc"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// logBytes is what one log has in its buffers.
const logBytes = 256 << 10

// ReadLog relays one container's log from the API server.
func (s *Service) ReadLog(r *peer.LogRequest, stream grpc.ServerStreamingServer[protocol.LogBatch]) error {
	ctx, release := s.Work.Open(stream.Context(), true)
	defer release()
	if err := budget.Draw(ctx, logBytes); err != nil {
		return err
	}
	cache, err := s.useForStream(stream, r.Cluster)
	if err == nil {
		request := &protocol.LogsRequest{
			Namespace: r.Namespace, Pod: r.Pod, Container: r.Container, Follow: r.Follow,
			Previous: r.Previous, Since: r.Since, Tail: r.Tail,
		}
		err = cache.ReadLog(ctx, request, stream.Send)
	}
	return statusOfLive(err)
}
