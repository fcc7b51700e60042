// Package service is the gRPC service of an agent. It reads the published view and its caches, and never waits for the loop.
package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/internal/report"
	"github.com/shoal-fleet/shoal/agent/internal/view"
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/shard"
)

// Service answers hubs and other agents. Only members of the fleet reach it.
type Service struct {
	peer.UnimplementedAgentServer
	// Identity has the parts of a report that never change.
	Identity report.Identity
	View     *view.Latest
	Caches   *livestate.Manager
	// Work bounds the memory of queries, and Sending the snapshots that are sent at once.
	Work    *budget.Budget
	Sending *semaphore.Weighted
	// Stopping is closed when streams should end.
	Stopping <-chan struct{}
}

func statusOf(err error) error {
	_, filtered := errors.AsType[*livestate.FilteredError](err)
	switch {
	case err == nil:
		return nil
	case status.Code(err) == codes.ResourceExhausted:
		return err
	case errors.Is(err, errors.ErrUnsupported):
		return status.Error(codes.Unimplemented, err.Error())
	case filtered || errors.Is(err, livestate.ErrStopped):
		return status.Error(peer.NotHeld, err.Error())
	case errors.Is(err, livestate.ErrNotFound):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, livestate.ErrInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return status.Error(peer.CannotAnswer, err.Error())
}

// Standing tells another agent how far this one is with some clusters.
func (s *Service) Standing(_ context.Context, request *peer.StandingRequest) (*peer.StandingResponse, error) {
	v := s.View.Load()
	response := &peer.StandingResponse{Name: s.Identity.Name, Fleet: s.Identity.Fleet, Leaving: v.State == shard.Terminating}
	for _, id := range request.Clusters {
		if holding, known := v.Holdings[id]; known {
			h := holding.Describe()
			h.Info, h.Problems = nil, nil
			response.Holdings = append(response.Holdings, h)
		}
	}
	return response, nil
}

// Report keeps a hub told of what the agent holds.
func (s *Service) Report(request *peer.ReportRequest, stream grpc.ServerStreamingServer[peer.AgentReport]) error {
	reporter := report.New(s.Identity, request.NamespacedApps, stream.Send)
	ticks := time.Tick(report.Interval)
	for {
		if err := reporter.Report(s.View.Load()); err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-s.Stopping:
			return nil
		case <-stream.Context().Done():
			return nil
		}
	}
}

// Register uses the generated description, but serves each query about one cluster through the table of livestate.
func (s *Service) Register(server *grpc.Server) {
	description := peer.Agent_ServiceDesc
	isQuery := func(m grpc.MethodDesc) bool { return m.MethodName != "Standing" }
	description.Methods = slices.DeleteFunc(slices.Clone(description.Methods), isQuery)
	description.Streams = append(slices.Clone(description.Streams),
		s.query("Search", func() proto.Message { return &peer.SearchRequest{} }, search),
		s.query("Gather", func() proto.Message { return &peer.GatherRequest{} }, gather),
		s.query("Diff", func() proto.Message { return &peer.DiffRequest{} }, diff))
	for name, method := range peer.PublicMethods() {
		newRequest := func() proto.Message { return peer.NewMessage(method.Input()) }
		if !method.IsStreamingServer() && name != "Diff" {
			description.Streams = append(description.Streams, s.query(name, newRequest, answerOne))
		}
	}
	server.RegisterService(&description, s)
}
