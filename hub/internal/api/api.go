// Package api is the hub's public service, over gRPC and as REST. Every call enters
// through the table of methods, which says what right it needs and which clusters
// it is about. Getting to the agents is left to package router.
package api

import (
	"context"

	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/historydb"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// Service is what the handlers work with. It must be served behind a Guard.
type Service struct {
	Fleet  *fleet.Fleet
	Router *router.Router
	Writer *registry.Writer
	Budget *budget.Budget
	Log    logrus.FieldLogger
	// History is nil without a history database.
	History *historydb.Directory
	// Stopping is closed when streams should end.
	Stopping <-chan struct{}
	// Catalogs starts empty, and remembers the kinds of clusters.
	Catalogs *cache.Expiring
}

// call is one request, with the clusters that its scope resolved.
type call struct {
	*Service
	*scope
	// Fleet and Router stand in for the service's. They show only what lens lets through.
	Fleet  *fleet.Fleet
	Router *router.Router
	lens   *lens
	method protoreflect.MethodDescriptor
	right  access.Right
	target access.Target
	// named has the IDs of the clusters that the request names.
	named []string
	// partly are the clusters in which the caller has a needed right on less than they may view.
	partly []*protocol.MissingCluster
	// notices are the warnings about what the selection leaves out.
	notices []string
	// gone are the clusters that only the history database has, for a call about the past. goneUnknown says that it has not been read.
	gone        []historydb.Listed
	goneUnknown bool
	// cluster is set for a request about one, and clusters, in ID order, for a selection.
	cluster  *registry.Cluster
	clusters []*registry.Cluster
	// unseen are the clusters that may also have the app, if the request named none.
	unseen []*protocol.MissingCluster
}

// Register serves the table of methods.
func (s *Service) Register(server *grpc.Server) {
	services := map[protoreflect.FullName][]grpc.StreamDesc{}
	for name, row := range methods {
		descriptor := peer.PublicMethods()[name]
		serve := func(stream grpc.ServerStream) error { return s.serve(descriptor, row, stream) }
		service := descriptor.Parent().FullName()
		services[service] = append(services[service], budget.Method(name, serve))
	}
	for name, streams := range services {
		server.RegisterService(&grpc.ServiceDesc{ServiceName: string(name), Streams: streams}, nil)
	}
}

func (s *Service) serve(descriptor protoreflect.MethodDescriptor, row method, stream grpc.ServerStream) error {
	ctx, release := s.Budget.Open(stream.Context(), descriptor.IsStreamingServer())
	defer release()
	request := peer.NewMessage(descriptor.Input())
	if err := budget.Receive(ctx, stream, request); err != nil {
		return err
	}
	l := newLens(ctx, s)
	c := &call{Service: s, Fleet: l.fleet, Router: l.narrowed, lens: l, method: descriptor, right: row.right, target: targetOf(request)}
	if err := row.scope(ctx, c, request); err != nil {
		return err
	}
	if err := c.checkMethod(l.seen(), c.selected()); err != nil {
		return err
	}
	answer, err := row.handler(ctx, c, request, stream)
	if err != nil || answer == nil {
		return err
	}
	appendClusters(answer, "incomplete", c.partly)
	return budget.Send(stream, answer)
}

// appendClusters adds to a list that many answers have under one name.
func appendClusters(answer proto.Message, name protoreflect.Name, clusters []*protocol.MissingCluster) {
	reflected := answer.ProtoReflect()
	field := reflected.Descriptor().Fields().ByName(name)
	for i := 0; field != nil && i < len(clusters); i++ {
		reflected.Mutable(field).List().Append(protoreflect.ValueOfMessage(clusters[i].ProtoReflect()))
	}
}

// ask puts a request to the holder of the call's cluster, under the name of the call's method.
func (c *call) ask(ctx context.Context, work router.Work, request proto.Message) (proto.Message, error) {
	c.Fleet.Wake(ctx, []*registry.Cluster{c.cluster})
	empty := peer.NewMessage(c.method.Output()).(router.Answer)
	answer, err := c.Router.Ask(ctx, c.cluster.ID, work, peer.FullName(c.method.Name()), request, empty)
	if err != nil {
		return nil, err
	}
	appendClusters(answer, "missing", c.unseen)
	return answer, nil
}

func idsOf(clusters []*registry.Cluster) []string {
	ids := make([]string, len(clusters))
	for i, c := range clusters {
		ids[i] = c.ID
	}
	return ids
}

func badRequest(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

// maxNamed keeps a message short, however many clusters it is about.
const maxNamed = 50
