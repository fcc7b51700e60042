package faults

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	clusterID       = "prod"
	confirmInterval = 500 * time.Millisecond
)

// kind is one that a rig caches.
type kind struct{ group, name string }

var (
	// ConfigMaps and Secrets travel as protobuf, and Widgets as JSON.
	configMaps = kind{"", "ConfigMap"}
	secrets    = kind{"", "Secret"}
	widgets    = kind{testGroup, "Widget"}
	pods       = kind{"", "Pod"}
	crds       = kind{"apiextensions.k8s.io", "CustomResourceDefinition"}
)

func (k kind) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: strings.ToLower(k.name) + "s"}
}

func (k kind) apiVersion() string { return k.resource().GroupVersion().String() }

func (k kind) requests(verb fault.Verb) fault.Match {
	return fault.Match{Verb: verb, Resource: k.resource().Resource}
}

// relists matches the requests that start to read the whole kind.
func (k kind) relists() fault.Match {
	return fault.Match{Resource: k.resource().Resource, When: fault.Request.IsRelist}
}

func inclusions(kinds ...kind) map[string]string {
	var rules strings.Builder
	for _, k := range kinds {
		fmt.Fprintf(&rules, "- {apiGroups: [%q], kinds: [%q], clusters: ['*']}\n", k.group, k.name)
	}
	return map[string]string{"resource.inclusions": rules.String()}
}

// setup holds what a test changes about its rig.
type setup struct {
	server *harness.Cluster
	proxy  fault.Options
	cache  livestate.Options
	// kinds are cached, and compared with the server; alsoCached only the former.
	kinds, alsoCached []kind
	settings          map[string]string
}

// rig is a cache of one new namespace, behind a proxy of its own.
type rig struct {
	*testing.T
	server       *harness.Cluster
	kinds        []kind
	namespace    string
	interval     time.Duration
	proxy        *harness.Proxy
	manager      *livestate.Manager
	registration livestate.Cluster
	cache        *livestate.Cache
	log          *logtest.Hook
}

// newRig leaves the cache unstarted.
func newRig(t *testing.T, s setup) *rig {
	t.Helper()
	r := &rig{T: t, server: s.server, kinds: s.kinds}
	if r.server == nil {
		r.server = sharedServer(t)
	}
	if r.kinds == nil {
		r.kinds = []kind{configMaps, secrets, widgets}
	}
	r.namespace, r.proxy = r.server.NewNamespace(t, "faults"), r.server.Proxy(t, s.proxy)
	s.cache.Log, r.log = logtest.NewNullLogger()
	r.interval = cmp.Or(s.cache.ConfirmInterval, confirmInterval)
	if s.proxy.HTTP1 {
		// Every watch needs a new connection in each interval, which takes a busy machine a while.
		r.interval = max(r.interval, 2*time.Second)
	}
	s.cache.ConfirmInterval = r.interval
	var err error
	r.manager, err = livestate.NewManager(s.cache)
	r.must(err)
	t.Cleanup(r.close)
	settings := inclusions(slices.Concat(r.kinds, s.alsoCached)...)
	maps.Copy(settings, s.settings)
	r.must(r.manager.SetSettings(settings))
	r.registration = livestate.Cluster{ID: clusterID, Config: r.proxy.Config(), Namespaces: []string{r.namespace}, ClusterResources: true}
	r.register()
	return r
}

// syncedRig has the objects "a", "b" and "c" of each kind in a current cache.
func syncedRig(t *testing.T, s setup) *rig {
	t.Helper()
	r := newRig(t, s)
	r.fill()
	r.start()
	return r
}

func (r *rig) close() {
	r.manager.Close()
	if r.Failed() {
		for _, entry := range r.log.AllEntries() {
			r.Logf("%s %s %v", entry.Time.Format(time.StampMilli), entry.Message, entry.Data)
		}
		requests := r.proxy.Requests(fault.Match{})
		for _, request := range requests[max(0, len(requests)-20):] {
			r.Logf("%s %s faulted=%t", request.Time.Format(time.StampMilli), request, request.Faulted)
		}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(what string, check func() error) {
	r.Helper()
	// Every fault must heal within a minute.
	harness.EventuallyWithin(r.T, time.Minute, what, check)
}

func (r *rig) register() {
	r.Helper()
	var err error
	r.cache, err = r.manager.Cache(r.registration)
	r.must(err)
}

func (r *rig) start() {
	r.Helper()
	r.cache.Start()
	r.awaitCurrent()
	r.proxy.ResetLog()
}

func (r *rig) snapshot() *bytes.Buffer {
	r.Helper()
	var snapshot bytes.Buffer
	r.must(r.cache.WriteSnapshot(&snapshot))
	r.manager.Forget(clusterID)
	return &snapshot
}

func (r *rig) restore(snapshot *bytes.Buffer) {
	r.Helper()
	r.register()
	r.must(r.cache.Restore(snapshot))
}

func (r *rig) ref(k kind, name string) *harness.Object {
	return harness.Ref(k.apiVersion(), k.name, r.namespace, name)
}

func (r *rig) pod(name, image string) *harness.Object {
	pod := r.ref(pods, name)
	pod.Object["spec"] = map[string]any{"containers": []any{map[string]any{"name": "main", "image": image}}}
	return pod
}

func (r *rig) fill() {
	r.Helper()
	for _, k := range r.kinds {
		r.put(k, "a", "b", "c")
	}
}

// put creates or changes objects.
func (r *rig) put(k kind, names ...string) {
	r.Helper()
	for _, name := range names {
		object := r.ref(k, name)
		object.SetAnnotations(map[string]string{"example.com/changed": time.Now().Format(time.RFC3339Nano)})
		r.server.Apply(r.T, object)
	}
}

// churn deletes "a", changes "b" and creates "d".
func (r *rig) churn(kinds ...kind) {
	r.Helper()
	for _, k := range kinds {
		r.server.Delete(r.T, r.ref(k, "a"))
		r.put(k, "b", "d")
	}
}

func (r *rig) query(request *protocol.SearchRequest) *livestate.Query {
	r.Helper()
	query, err := livestate.NewQuery(request)
	r.must(err)
	return query
}

func (r *rig) search(k kind) (*livestate.Page, error) {
	return r.cache.Search(r.Context(), r.query(&protocol.SearchRequest{Group: cmp.Or(k.group, "core"), Kind: k.name}), nil, 5000)
}
