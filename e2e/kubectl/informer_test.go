package kubectl

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

type informer struct {
	cache.SharedInformer
	cluster   string
	streaming bool
	// lists and streams count the two ways of asking for the whole state, and watches all watches.
	lists, streams, watches atomic.Int32
}

// plainLists turns the streaming list off for one informer.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func startInformer(t *testing.T, hub *harness.Member, cluster string, streaming bool) *informer {
	i := &informer{cluster: cluster, streaming: streaming}
	client := corev1client.NewForConfigOrDie(&rest.Config{Host: hub.URL + "/k8s/clusters/" + cluster}).ConfigMaps("")
	calls := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			i.lists.Add(1)
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if i.watches.Add(1); options.SendInitialEvents != nil {
				i.streams.Add(1)
			}
			options.TimeoutSeconds = new(int64(3))
			return client.Watch(ctx, options)
		},
	}
	var source cache.ListerWatcher = calls
	if !streaming {
		source = plainLists{calls}
	}
	i.SharedInformer = cache.NewSharedInformer(source, &corev1.ConfigMap{}, 0)
	var running sync.WaitGroup
	running.Go(func() { i.RunWithContext(t.Context()) })
	t.Cleanup(running.Wait)
	return i
}

func (i *informer) awaitEqual(t *testing.T, server *harness.Cluster) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the informer of %s (streaming: %v) to equal the API server", i.cluster, i.streaming), func() error {
		got, want := map[string]string{}, map[string]string{}
		for _, item := range i.GetStore().List() {
			object := item.(*corev1.ConfigMap)
			got[object.Namespace+"/"+object.Name] = object.ResourceVersion
		}
		for _, object := range server.List(t, "v1", "ConfigMap", "") {
			if i.cluster == "whole" || strings.HasPrefix(object.GetNamespace(), "part-") {
				want[object.GetNamespace()+"/"+object.GetName()] = object.GetResourceVersion()
			}
		}
		if !i.HasSynced() || !maps.Equal(got, want) {
			return fmt.Errorf("it has %v, want %v", got, want)
		}
		return nil
	})
}

func TestInformersSurviveTheHolder(t *testing.T) {
	t.Parallel()
	w := shared(t)
	server, home := w.staging, w.staging.NewNamespace(t, "informers")
	server.Apply(t, configMap("part-a", "one", "1"), configMap("part-b", "two", "1"))
	server.Register(t, harness.Registration{ID: "whole", Namespace: home, Endpoint: server.Endpoint})
	server.Register(t, harness.Registration{ID: "parts", Namespace: home, Endpoint: server.Proxy(t, fault.Options{}).Endpoint, Namespaces: []string{"part-a", "part-b"}})
	fleet := harness.NewFleet(t, harness.FleetOptions{Management: server, Namespace: home})
	hub := fleet.StartHub(t, "hub")
	fleet.StartAgent(t, "agent-1")
	fleet.StartAgent(t, "agent-2")
	hub.WaitSettled(t, 2, 2)
	informers := []*informer{startInformer(t, hub, "whole", true), startInformer(t, hub, "whole", false), startInformer(t, hub, "parts", true), startInformer(t, hub, "parts", false)}
	change := func(round string) {
		server.Apply(t, configMap("part-a", "one", round), configMap("part-b", "new-"+round, "1"), configMap("part-b", "brief", "1"), configMap("other", "outside", round))
		server.Delete(t, configMap("part-b", "brief", ""), configMap("part-b", "two", ""))
		for _, i := range informers {
			i.awaitEqual(t, server)
		}
	}
	change("first")
	change("second")

	// Each cluster loses its holder in turn.
	for _, id := range []string{"whole", "parts"} {
		cluster := &protocol.Cluster{}
		if err := hub.Get("/v1/clusters/"+id, cluster); err != nil {
			t.Fatal(err)
		}
		holder := fleet.Member(t, cluster.Owner)
		holder.Kill()
		change("without-" + id)
		if id == "whole" {
			holder.Start(t)
			hub.WaitSettled(t, 2, 2)
		}
	}

	for _, i := range informers {
		harness.Eventually(t, "a watch to time out and be resumed", func() error {
			if i.watches.Load() < 2 {
				return fmt.Errorf("there was %d", i.watches.Load())
			}
			return nil
		})
	}
	change("resumed")
	for _, i := range informers {
		if lists, streams := i.lists.Load(), i.streams.Load(); lists+streams != 1 || (streams == 1) != i.streaming {
			t.Errorf("the informer of %s (streaming: %v) needed %d lists and %d streaming lists; want one of its kind", i.cluster, i.streaming, lists, streams)
		}
	}
}
