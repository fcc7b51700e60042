package simulator

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t testing.TB, sizes ...Size) *Simulator {
	s := must(Start(Options{Clusters: sizes, BookmarkPeriod: 50 * time.Millisecond}))
	t.Cleanup(s.Close)
	return s
}

func (s *Simulator) config(cluster int, contentType string) *rest.Config {
	return &rest.Config{
		Host: s.Clusters[cluster].URL, BearerToken: s.Token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.CAData}, ContentConfig: rest.ContentConfig{ContentType: contentType},
	}
}

func TestClustersHaveTheirSizeAndTheirOwnIdentities(t *testing.T) {
	s := start(t, Size{Objects: 1200}, Size{Objects: 1200})
	uids, owners := map[types.UID]bool{}, map[types.UID]bool{}
	for cluster, legacy := range []bool{false, true} {
		finder := discovery.NewDiscoveryClientForConfigOrDie(s.config(cluster, ""))
		finder.UseLegacyDiscovery = legacy
		resources := must(discovery.GroupVersionResources(must(finder.ServerPreferredResources())))
		if len(resources) != 50 || must(finder.ServerVersion()).Minor == "" {
			t.Errorf("legacy=%v: %d kinds, want 50 and a version", legacy, len(resources))
		}
		client := dynamic.NewForConfigOrDie(s.config(cluster, ""))
		for resource := range resources {
			for _, object := range must(client.Resource(resource).List(t.Context(), metav1.ListOptions{})).Items {
				uids[object.GetUID()] = true
				for _, owner := range object.GetOwnerReferences() {
					owners[owner.UID] = true
				}
			}
		}
		app := s.Clusters[cluster].Apps()[30]
		services := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "services"})
		must(services.Namespace(app.Namespace).Get(t.Context(), app.Name, metav1.GetOptions{}))
		if _, err := services.Namespace(app.Namespace).Get(t.Context(), s.Clusters[1-cluster].Apps()[30].Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("the other cluster's app: %v", err)
		}
	}
	if len(uids) != 2400 || len(owners) == 0 {
		t.Errorf("%d different UIDs and %d owners, want 2400 and some", len(uids), len(owners))
	}
	for owner := range owners {
		if !uids[owner] || strings.Contains(string(owner), "~") {
			t.Fatalf("owner %s does not exist", owner)
		}
	}
}

// A client that pages through a changing list and then watches must end up with what the server has.
func TestListAndWatchConverge(t *testing.T) {
	for _, contentType := range []string{kubewire.Protobuf, kubewire.JSON} {
		s := start(t, Size{Objects: 1000})
		cluster, pods := s.Clusters[0], coreclient.NewForConfigOrDie(s.config(0, contentType)).Pods("")
		ctx, stop := context.WithCancel(t.Context())
		var churn sync.WaitGroup
		churn.Go(func() { s.Churn(ctx, 500) })

		seen := map[string]string{}
		page := &corev1.PodList{}
		for first := true; first || page.Continue != ""; first = false {
			page = must(pods.List(t.Context(), metav1.ListOptions{Limit: 100, Continue: page.Continue}))
			for _, pod := range page.Items {
				if seen[pod.Name] = pod.ResourceVersion; pod.ResourceVersion > page.ResourceVersion {
					t.Fatalf("%s is newer than its list", pod.Name)
				}
			}
			cluster.ReplacePods(120)
		}
		w := must(pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: page.ResourceVersion, AllowWatchBookmarks: true}))
		stop()
		churn.Wait()
		app := cluster.Apps()[3]
		last := must(cluster.SetPod(app.Namespace, app.Pod, false))
		followUntilBookmark(t, w, last, seen)

		final := must(pods.List(t.Context(), metav1.ListOptions{})).Items
		if len(final) != len(seen) || slices.ContainsFunc(final, func(pod corev1.Pod) bool { return seen[pod.Name] != pod.ResourceVersion }) {
			t.Errorf("%s: the client's %d Pods differ from the server's %d", contentType, len(seen), len(final))
		}
		pod := must(coreclient.NewForConfigOrDie(s.config(0, contentType)).Pods(app.Namespace).Get(t.Context(), app.Pod, metav1.GetOptions{}))
		if pod.ResourceVersion != last || pod.Status.ContainerStatuses[0].Ready {
			t.Errorf("%s: SetPod left version %s and %v", contentType, pod.ResourceVersion, pod.Status.ContainerStatuses[0])
		}
	}
}

func followUntilBookmark(t *testing.T, w watch.Interface, version string, seen map[string]string) {
	defer w.Stop()
	for event := range w.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case !ok:
			t.Fatalf("got %v", event)
		case event.Type == watch.Deleted:
			delete(seen, pod.Name)
		case event.Type != watch.Bookmark:
			seen[pod.Name] = pod.ResourceVersion
		case pod.ResourceVersion == version:
			return
		}
	}
	t.Fatal("the watch ended early")
}

func TestRefusals(t *testing.T) {
	s := start(t, Size{Objects: 300})
	pods := coreclient.NewForConfigOrDie(s.config(0, kubewire.Protobuf)).Pods("")
	if _, err := pods.Watch(t.Context(), metav1.ListOptions{SendInitialEvents: new(true)}); !apierrors.IsInvalid(err) {
		t.Errorf("a streaming list: %v", err)
	}
	s.Clusters[0].ReplacePods(historyLength + 1)
	event := <-must(pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version(0)})).ResultChan()
	if !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a forgotten version: %v", event.Type)
	}
}

func TestCrowdedNamespace(t *testing.T) {
	s := start(t, Size{Objects: 500_000, CrowdedPods: 50_000})
	c, crowded := s.Clusters[0], 0
	q := &request{cluster: c, kind: s.catalog.pods, namespace: "team-00"}
	for index := range c.count(q.kind) {
		if q.selects(index, podState{}) {
			crowded++
		}
	}
	if crowded < 50_000 || crowded > 50_500 {
		t.Errorf("%d Pods in the crowded namespace", crowded)
	}
}

// BenchmarkListPods includes the client's cost of receiving, but not of decoding.
func BenchmarkListPods(b *testing.B) {
	s := start(b, Size{Objects: 5000})
	client := coreclient.NewForConfigOrDie(s.config(0, kubewire.Protobuf)).RESTClient()
	pods := float64(s.Clusters[0].count(s.catalog.pods))
	var size int64
	for b.Loop() {
		body := must(client.Get().Resource("pods").Stream(b.Context()))
		size = must(io.Copy(io.Discard, body))
		_ = body.Close()
	}
	b.ReportMetric(float64(size)/pods, "bytes/pod")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/pods, "ns/pod")
}
