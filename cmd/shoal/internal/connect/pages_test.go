package connect

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// scriptedPages answers each call with the next page, and notes the size and token that it asked for.
type scriptedPages struct {
	grpc.ClientConnInterface
	pages []proto.Message
	asked []string
}

func (s *scriptedPages) Invoke(_ context.Context, _ string, request, reply any, _ ...grpc.CallOption) error {
	proto.Merge(reply.(proto.Message), s.pages[len(s.asked)])
	s.asked = append(s.asked, peer.Text(request.(proto.Message), "page_size")+peer.Text(request.(proto.Message), "page_token"))
	return nil
}

func hubWith(pages ...proto.Message) (*Hub, *scriptedPages) {
	conn := &scriptedPages{pages: pages}
	client := &protocol.Client{ShoalClient: protocol.NewShoalClient(conn), HistoryClient: protocol.NewHistoryClient(conn)}
	return &Hub{Client: client}, conn
}

func missing(clusters ...string) (list []*protocol.MissingCluster) {
	for _, cluster := range clusters {
		list = append(list, &protocol.MissingCluster{Cluster: cluster})
	}
	return list
}

func at(seconds int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: seconds} }

func TestClustersKeepTheNumberSelected(t *testing.T) {
	hub, _ := hubWith(
		&protocol.ListClustersResponse{Items: []*protocol.Cluster{{Id: "eu"}}, SelectedClusters: 2, NextPageToken: "b"},
		&protocol.ListClustersResponse{Items: []*protocol.Cluster{{Id: "us"}}, SelectedClusters: 2},
	)
	got, err := hub.AllClusters(t.Context(), "")
	want := &protocol.ListClustersResponse{Items: []*protocol.Cluster{{Id: "eu"}, {Id: "us"}}, SelectedClusters: 2}
	if err != nil || !proto.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestASearchStopsAtItsLimitWithTheCaveatsOfEveryPage(t *testing.T) {
	hub, conn := hubWith(
		&protocol.SearchResponse{
			Items: []*protocol.Resource{{Name: "a"}, {Name: "b"}}, NextPageToken: "c", SelectedClusters: 4, ServedBy: []string{"y"},
			Missing: missing("ap"), Freshness: &protocol.Freshness{ConfirmedAt: at(5)},
		},
		&protocol.SearchResponse{
			Items: []*protocol.Resource{{Name: "c"}}, NextPageToken: "d", SelectedClusters: 3, ServedBy: []string{"x", "y"},
			Missing: missing("ap", "us"), Incomplete: missing("eu"), Warnings: []string{"late"},
			Freshness: &protocol.Freshness{ConfirmedAt: at(9), Stale: true},
		},
	)
	got, err := hub.SearchAll(t.Context(), &protocol.SearchRequest{}, 3)
	want := &protocol.SearchResponse{
		Items: []*protocol.Resource{{Name: "a"}, {Name: "b"}, {Name: "c"}}, NextPageToken: "d", SelectedClusters: 4, ServedBy: []string{"x", "y"},
		Missing: missing("ap", "us"), Incomplete: missing("eu"), Warnings: []string{"late"},
		Freshness: &protocol.Freshness{ConfirmedAt: at(5), Stale: true},
	}
	if err != nil || !proto.Equal(got, want) || !slices.Equal(conn.asked, []string{"3", "1c"}) {
		t.Errorf("asked for %q and got %v (%v), want %v", conn.asked, got, err, want)
	}
}

func TestHistoryIsCompleteOnlySinceEveryPageIs(t *testing.T) {
	hub, conn := hubWith(
		&protocol.ListChangesResponse{CompleteSince: at(5), NextPageToken: "b"},
		&protocol.ListChangesResponse{CompleteSince: at(9), NextPageToken: "c"},
		&protocol.ListChangesResponse{CompleteSince: at(7)},
	)
	got, err := hub.AllChanges(t.Context(), &protocol.ListChangesRequest{}, 0)
	want := &protocol.ListChangesResponse{CompleteSince: at(9)}
	if err != nil || !proto.Equal(got, want) || !slices.Equal(conn.asked, []string{"2000", "2000b", "2000c"}) {
		t.Errorf("asked for %q and got %v (%v), want %v", conn.asked, got, err, want)
	}
}
