package api

import (
	"context"
	"net"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// oneAgent holds every cluster, and cannot answer for "bad".
type oneAgent struct {
	peer.UnimplementedAgentServer
	router.Agents
	conn *grpc.ClientConn
	// names has the objects of each cluster, in order.
	names map[string][]string
}

func (a *oneAgent) Holders(string) []router.Holder {
	return []router.Holder{{Name: "a", Conn: a.conn, Serving: true}}
}

func (a *oneAgent) Changed() <-chan struct{} { return nil }

func (a *oneAgent) ListAPIs(_ context.Context, r *protocol.ListAPIsRequest) (*protocol.ListAPIsResponse, error) {
	if r.Cluster == "bad" {
		return nil, status.Error(peer.CannotAnswer, "it is syncing")
	}
	return &protocol.ListAPIsResponse{Items: []*protocol.APIResource{{Kind: "Pod", Watched: true}}}, nil
}

func routeTo(t *testing.T, agent *oneAgent) *router.Router {
	server, listener := grpc.NewServer(), bufconn.Listen(1<<20)
	peer.RegisterAgentServer(server, agent)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///a", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	agent.conn = conn
	return router.New(agent, prometheus.NewRegistry())
}

func TestOneBadClusterDoesNotHideTheKindsOfItsLike(t *testing.T) {
	kinds, failed := readCatalog(t.Context(), routeTo(t, &oneAgent{}), cache.NewExpiring(), 1, []string{"bad", "good"})
	if len(kinds) != 1 || len(failed) != 1 || failed[0].Cluster != "bad" {
		t.Errorf("got the kinds %v, with the failures %v", kinds, failed)
	}
}
