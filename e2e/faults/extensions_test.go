package faults

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/protocol"
)

// serve runs a handler that the API server can call, and returns its port and its CA in base64.
func (r *rig) serve(handler http.HandlerFunc, hosts ...string) (port int, caBundle string) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{r.server.CA.Server(hosts...).TLS()}}
	server.StartTLS()
	r.Cleanup(func() {
		r.manager.Close()
		server.CloseClientConnections()
		server.Close()
	})
	return server.Listener.Addr().(*net.TCPAddr).Port, base64.StdEncoding.EncodeToString(r.server.CAData)
}

// newKind names a kind in a group that no other test uses.
func newKind(name string) kind {
	return kind{fmt.Sprintf("group-%d.example.com", groups.Add(1)), name}
}

var groups atomic.Int32

// crd defines a kind in versions, of which the first is stored.
func crd(k kind, conversion string, versions ...string) string {
	const version = `{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`
	var served []string
	for i, name := range versions {
		served = append(served, fmt.Sprintf(version, name, i == 0))
	}
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s}, versions: [%[4]s], conversion: %[5]s}
`, k.resource().Resource, k.group, k.name, strings.Join(served, ","), conversion)
}

const noConversion = "{strategy: None}"

func convert(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []map[string]any
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, object := range review.Request.Objects {
		object["apiVersion"] = review.Request.DesiredAPIVersion
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
		"response": map[string]any{"uid": review.Request.UID, "result": map[string]string{"status": "Success"}, "convertedObjects": review.Request.Objects},
	})
}

func TestFailingConversionWebhook(t *testing.T) {
	t.Parallel()
	gadgets := newKind("Gadget")
	r := newRig(t, setup{kinds: []kind{configMaps, gadgets}})
	var failing atomic.Bool
	port, caBundle := r.serve(func(w http.ResponseWriter, request *http.Request) {
		if failing.Load() {
			http.Error(w, "out of order", http.StatusInternalServerError)
			return
		}
		convert(w, request)
	})
	webhook := fmt.Sprintf(`{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:%d", caBundle: %s}}}`, port, caBundle)
	// Objects are stored as v1beta1, and read as the preferred v1.
	r.server.Apply(t, crd(gadgets, webhook, "v1beta1", "v1"))
	stored := func(name string) *harness.Object {
		return harness.Ref(gadgets.group+"/v1beta1", gadgets.name, r.namespace, name)
	}
	r.server.Apply(t, stored("a"), stored("b"))
	r.start()
	watch := r.follow(&protocol.SearchRequest{})

	failing.Store(true)
	r.server.Delete(t, stored("a"))
	r.awaitProblem(gadgets, "cannot")
	r.awaitServed(configMaps)
	r.keepsStale(gadgets, "a", "b")
	watch.sawNoDeletion(r)

	r.manager.Forget(clusterID)
	r.register()
	r.cache.Start()
	r.awaitProblem(gadgets, "cannot")
	r.awaitServed(configMaps)
	failing.Store(false)
	r.awaitCurrent()
	r.must(r.holds(gadgets, "b"))
}

// aggregatedAPI serves one Gauge that never changes.
func aggregatedAPI(k kind, namespace string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case r.URL.Path == "/apis/"+k.apiVersion():
			_, _ = fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":%q,"resources":[
				{"name":"gauges","singularName":"gauge","kind":"Gauge","namespaced":true,"verbs":["list","watch"]}]}`, k.apiVersion())
		case !strings.HasSuffix(r.URL.Path, "/gauges"):
			http.NotFound(w, r)
		case query.Has("watch"):
			// Like many such servers, it takes a streaming list for a plain watch.
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			_, _ = fmt.Fprintf(w, `{"kind":"GaugeList","apiVersion":%q,"metadata":{"resourceVersion":"7"},"items":[
				{"kind":"Gauge","apiVersion":%[1]q,"metadata":{"name":"a","namespace":%q,"uid":"1","resourceVersion":"7"}}]}`, k.apiVersion(), namespace)
		}
	}
}

func TestAggregatedAPIRegistersLateAndGoesDown(t *testing.T) {
	t.Parallel()
	gauges, apiServices := newKind("Gauge"), kind{"apiregistration.k8s.io", "APIService"}
	r := syncedRig(t, setup{kinds: []kind{configMaps}, alsoCached: []kind{gauges, apiServices}})
	port, caBundle := r.serve(aggregatedAPI(gauges, r.namespace), "gauges."+r.namespace+".svc")
	service := fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: gauges, namespace: %s}, spec: {type: ExternalName, externalName: localhost}}`, r.namespace)
	registration := r.server.Apply(t, fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.%[1]s}
spec: {group: %[1]s, version: v1, groupPriorityMinimum: 100, versionPriority: 1, caBundle: %[2]s, service: {name: gauges, namespace: %[3]s, port: %[4]d}}
`, gauges.group, caBundle, r.namespace, port))
	r.awaitProblem(kind{group: gauges.group}, "kubectl get apiservice v1."+gauges.group)
	r.awaitServed(configMaps)

	r.server.Apply(t, service)
	r.eventually("the late API to be cached", func() error { return r.holds(gauges, "a") })
	r.awaitCurrent()

	r.kinds = append(r.kinds, gauges)
	watch := r.follow(&protocol.SearchRequest{Kind: gauges.name})
	r.server.Delete(t, service)
	r.eventually("the API's watch to fail", func() error {
		r.proxy.CloseWatches(gauges.requests(0))
		page, err := r.search(gauges)
		if err == nil && !page.Freshness.Stale {
			err = fmt.Errorf("freshness {%v}", page.Freshness)
		}
		return err
	})
	r.awaitProblem(gauges, "503")
	r.awaitServed(configMaps)
	r.keepsStale(gauges, "a")
	watch.sawNoDeletion(r)

	r.server.Apply(t, service)
	r.awaitCurrent()
	r.server.Delete(t, registration)
	r.kinds = []kind{configMaps}
	r.eventually("the removed API's objects to go", func() error { return r.holds(gauges) })
	r.awaitCurrent()
	r.noRelist(configMaps)
}
