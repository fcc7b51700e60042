package faults

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/protocol"
)

// burst is a watch that tells of many ConfigMaps, faster than an API server could store them.
func (r *rig) burst(events int, name func(i int) string) fault.Action {
	var body strings.Builder
	for i := range events {
		fmt.Fprintf(&body, `{"type":"MODIFIED","object":{"metadata":{"name":%q,"namespace":%q,"uid":%[1]q,"resourceVersion":"%[3]d"}}}`, name(i), r.namespace, i+1)
	}
	return func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		answer("application/json", body.String())(w, request, next)
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	}
}

func TestNoisyObjectIsCoalesced(t *testing.T) {
	t.Parallel()
	const changes = 200
	r := syncedRig(t, setup{})
	watch, started := r.follow(&protocol.SearchRequest{}), time.Now()
	for range changes {
		r.put(configMaps, "a")
	}
	last := r.server.Get(t, r.ref(configMaps, "a")).GetResourceVersion()
	r.eventually("the last change to be delivered", func() error {
		objects, err := watch.state()
		if err == nil && !slices.ContainsFunc(objects, func(o *protocol.Resource) bool { return o.ResourceVersion == last }) {
			err = errors.New("it has not come")
		}
		return err
	})
	if got, most := watch.count(protocol.EventModified), int(time.Since(started)/(50*time.Millisecond))+1; got > most {
		t.Fatalf("%d changes gave %d events, want at most %d", changes, got, most)
	}
}

func TestSubscriberThatStopsReading(t *testing.T) {
	type flood struct {
		name func(int) string
		// objects is how many the cache then has.
		objects int
		want    error
	}
	const events = 50_001
	errResumed := errors.New("the subscriber got the change")
	eachCase(t, map[string]flood{
		"catches up on one object":   {func(i int) string { return fmt.Sprint("part-", i/(events-1)) }, 2, errResumed},
		"is ended when far too late": {func(i int) string { return fmt.Sprintf("part-%06d", i) }, events, livestate.ErrTooSlow},
	}, func(t *testing.T, f flood) {
		// The long interval keeps the made-up objects from being taken for a rewind.
		r := syncedRig(t, setup{kinds: []kind{configMaps}, cache: livestate.Options{ConfirmInterval: time.Minute}})
		blocked, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		go func() {
			ended <- r.cache.Watch(t.Context(), nil, livestate.WatchOptions{ChangesOnly: true}, func(batch []*protocol.WatchEvent) error {
				if batch[0].Type != protocol.EventSynced {
					return errResumed
				}
				close(blocked)
				<-resume
				return nil
			})
		}()
		<-blocked
		r.gap(configMaps, func() {}, r.burst(events, f.name))
		harness.EventuallyWithin(t, 5*time.Minute, "the cache to go on", func() error {
			return atLeast("objects", r.cache.Status().Resources, 3+f.objects)
		})
		close(resume)
		if err := <-ended; !errors.Is(err, f.want) {
			t.Fatalf("the watch ended with %v, want %v", err, f.want)
		}
	})
}

func TestHugeObject(t *testing.T) {
	t.Parallel()
	r := syncedRig(t, setup{}).pagedOnly()
	huge := r.ref(configMaps, "huge")
	huge.Object["data"] = map[string]any{"text": strings.Repeat("x", 1000<<10)}
	before := r.cache.Status().Bytes
	r.server.Apply(t, huge)
	r.awaitCurrent()
	if grown := r.cache.Status().Bytes - before; grown > 10<<10 {
		t.Fatalf("an object that is no app's root takes %d bytes", grown)
	}

	beyond := `{"kind":"WidgetList","items":[{"spec":"` + strings.Repeat("x", 33<<20)
	r.proxy.Add(fault.Rule{Match: widgets.requests(fault.List), Times: 1, Do: answer("application/json", beyond)})
	release := make(chan struct{})
	r.proxy.Add(fault.Rule{Match: widgets.requests(fault.List), Do: fault.Hold(release)})
	r.expire(widgets)
	r.awaitProblem(widgets, "larger than the limit of 32 MiB")
	r.keepsStale(widgets, "a", "b", "c")
	close(release)
	r.awaitCurrent()
}

func liveHeap() int64 {
	// Pools and interned strings need more than one collection to empty.
	for range 3 {
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// noLeaks returns a check that every goroutine started since has ended. Tests that use it run alone.
func noLeaks(t *testing.T) func() {
	baseline := goleak.IgnoreCurrent()
	return func() {
		t.Helper()
		harness.EventuallyWithin(t, 20*time.Second, "goroutines to end", func() error { return goleak.Find(baseline) })
	}
}

func TestAddingAndRemovingClustersLeaksNothing(t *testing.T) {
	r := newRig(t, setup{kinds: []kind{configMaps, secrets, pods}}).pagedOnly()
	for i := range 10 {
		r.server.Load(t, sample.App{Name: fmt.Sprint("app-", i), Namespace: r.namespace}.Objects())
	}
	refused := r.server.Proxy(t, fault.Options{})
	refused.Refuse()
	cycle := func(i int) {
		cluster := r.registration
		cluster.ID = fmt.Sprint("cluster-", i)
		if i%10 == 9 {
			cluster.Config = refused.Config()
		}
		cache, err := r.manager.Cache(cluster)
		r.must(err)
		if cache.Start(); i%10 != 8 { // One in ten is removed in the middle of its sync.
			if _, err := cache.WaitForSync(t.Context()); (err != nil) != (i%10 == 9) {
				t.Fatalf("sync %d: %v", i, err)
			}
		}
		r.manager.Forget(cluster.ID)
		r.proxy.ResetLog()
	}
	cycle(0)
	check, before := noLeaks(t), liveHeap()
	for i := range 100 {
		cycle(i)
	}
	check()
	grown := liveHeap() - before
	t.Logf("the heap grew by %d KiB", grown>>10)
	if grown > 1<<20 || r.proxy.Connections() > 0 {
		t.Fatalf("the heap grew by %d bytes, and %d connections are open", grown, r.proxy.Connections())
	}
}
