package fleet

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/protocol"
)

func dial(t *testing.T, hub *harness.Member) *protocol.Client {
	client, err := protocol.Dial("http://"+hub.GRPCAddr, protocol.ClientOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (w *world) everything(t *testing.T) (objects []string) {
	for _, s := range w.sites {
		for _, object := range w.truth(t, s) {
			objects = append(objects, s.id+" "+object)
		}
	}
	return slices.Sorted(slices.Values(objects))
}

func describe(r *protocol.Resource) string {
	return fmt.Sprint(r.Cluster, " ", r.Kind, "/", r.Name, " ", r.Uid, " ", r.ResourceVersion)
}

// replica applies a watch's events, and notes those that make no sense.
type replica struct {
	mu      sync.Mutex
	objects map[string]string
	synced  int
	odd     []string
}

func (r *replica) follow(receive func() (*protocol.WatchEvent, error)) {
	for event, err := receive(); err == nil; event, err = receive() {
		r.mu.Lock()
		key := event.Resource.GetCluster() + " " + event.Resource.GetKind() + "/" + event.Resource.GetName()
		if _, known := r.objects[key]; event.Type == protocol.EventSynced {
			r.synced++
		} else if known == (event.Type == protocol.EventAdded) {
			r.odd = append(r.odd, event.Type+" "+key)
		} else if event.Type == protocol.EventDeleted {
			delete(r.objects, key)
		} else {
			r.objects[key] = describe(event.Resource)
		}
		r.mu.Unlock()
	}
}

func (r *replica) expect(t *testing.T, want []string) {
	t.Helper()
	harness.Eventually(t, "the watch to bring the true state", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		got := slices.Sorted(maps.Values(r.objects))
		return holds(r.synced == 1 && len(r.odd) == 0 && slices.Equal(got, want), "%d markers, odd events %v; got %v, want %v", r.synced, r.odd, got, want)
	})
}

func TestAWatchEndsWithTheTrueStateThoughAgentsDie(t *testing.T) {
	t.Parallel()
	// With one copy, changes fall into a gap that no holder sees.
	w := settled(t, 1)
	stream, err := dial(t, w.hub).Watch(t.Context(), &protocol.WatchRequest{Topics: "resources", App: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	client := &replica{objects: map[string]string{}}
	go client.follow(stream.Recv)
	client.expect(t, w.everything(t))

	traffic := w.startTraffic(t)
	traffic.await(t, 2*queriesPerSecond)
	w.owner(t).Kill()
	w.settle(t, 2)
	w.owner(t).Terminate(t)
	w.settle(t, 1)
	traffic.stop()
	client.expect(t, w.everything(t))
}

func TestAPagedSearchStaysCorrectAcrossHubsThoughAgentsDie(t *testing.T) {
	t.Parallel()
	w := settled(t, 2)
	second := w.StartHub(t, "hub-2")
	second.WaitSettled(t, 3, len(w.sites))
	hubs := []*protocol.Client{dial(t, w.hub), dial(t, second)}

	var got []string
	request := &protocol.SearchRequest{App: "shop", PageSize: 4}
	for page := 0; page == 0 || request.PageToken != ""; page++ {
		answer, err := hubs[page%2].SearchResources(t.Context(), request)
		if err != nil || len(answer.Missing) > 0 || len(answer.Items) > 4 {
			t.Fatalf("page %d: %v, %v", page, answer, err)
		}
		for _, item := range answer.Items {
			got = append(got, describe(item))
		}
		switch request.PageToken = answer.NextPageToken; page {
		case 2:
			w.Member(t, answer.ServedBy[0]).Kill()
		case 5:
			w.settle(t, 2)
			w.Member(t, w.clusters(t)[5].Owner).Pause()
		}
	}
	if slices.Sort(got); !slices.Equal(got, w.everything(t)) {
		t.Errorf("got %v, want %v", got, w.everything(t))
	}
}
