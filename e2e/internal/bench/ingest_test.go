package bench

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/e2e/internal/simulator"
)

// replay answers each request from memory after the first time, and leaves watches silent.
type replay struct {
	live    http.RoundTripper
	answers sync.Map
}

type recorded struct {
	http.Response
	body []byte
}

func (r *replay) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.Query(); query.Has("watch") && !query.Has("sendInitialEvents") {
		body, writer := io.Pipe()
		context.AfterFunc(request.Context(), func() { _ = writer.Close() })
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
	known, found := r.answers.Load(request.URL.String())
	if !found {
		response, err := r.live.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return nil, err
		}
		known = &recorded{*response, body}
		r.answers.Store(request.URL.String(), known)
	}
	response := known.(*recorded).Response
	response.Body = io.NopCloser(bytes.NewReader(known.(*recorded).body))
	return &response, nil
}

// recordedCluster returns a function that syncs a new cache from the bytes of 20,000 objects.
func recordedCluster(b *testing.B) (sync func() (*livestate.Cache, func()), apps []simulator.App) {
	sim, err := simulator.Start(simulator.Options{Clusters: []simulator.Size{{Objects: 20 * sample.BenchmarkApps}}})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(sim.Close)
	live, err := rest.TransportFor(&rest.Config{BearerToken: sim.Token, TLSClientConfig: rest.TLSClientConfig{CAData: sim.CAData}})
	if err != nil {
		b.Fatal(err)
	}
	config := &rest.Config{Host: sim.Clusters[0].URL, Transport: &replay{live: live}}
	return func() (*livestate.Cache, func()) {
		manager, err := livestate.NewManager(livestate.Options{})
		if err != nil {
			b.Fatal(err)
		}
		cache, err := manager.Cache(livestate.Cluster{ID: "bench", Config: config})
		if err == nil {
			_, err = cache.WaitForSync(b.Context())
		}
		if err != nil {
			b.Fatal(err)
		}
		return cache, manager.Close
	}, sim.Clusters[0].Apps()
}

// BenchmarkListToRecords goes from the bytes of list responses to stored, indexed records.
func BenchmarkListToRecords(b *testing.B) {
	sync, _ := recordedCluster(b)
	_, forget := sync()
	forget()
	var objects, cpu, retained, estimated float64
	for b.Loop() {
		b.StopTimer()
		liveMemory() // Shared strings take one more collection to go.
		heap, started := liveMemory().HeapAlloc, cpuTime()
		b.StartTimer()
		cache, forget := sync()
		b.StopTimer()
		cpu += float64(cpuTime() - started)
		retained += float64(liveMemory().HeapAlloc) - float64(heap)
		objects, estimated = objects+float64(cache.Status().Resources), estimated+float64(cache.Status().Bytes)
		forget()
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/objects, "ns/object")
	b.ReportMetric(cpu/objects, "cpu-ns/object")
	b.ReportMetric(retained/objects, "retained-B/object")
	b.ReportMetric(estimated/objects, "estimated-B/object")
}

func BenchmarkTree(b *testing.B) {
	sync, apps := recordedCluster(b)
	cache, forget := sync()
	defer forget()
	started := cpuTime()
	for i := 0; b.Loop(); i++ {
		if _, err := cache.Tree(apps[i%len(apps)].Name); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpuTime()-started)/float64(b.N), "cpu-ns/op")
}
