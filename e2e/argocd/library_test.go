package argocd_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

func newManager(t *testing.T, options livestate.Options) *livestate.Manager {
	t.Helper()
	manager, err := livestate.NewManager(options)
	must(t, err)
	t.Cleanup(manager.Close)
	return manager
}

func TestLibraryAlone(t *testing.T) {
	w, app := setup(t, "library")
	root := configMap(t, app, "root").of(app)
	w.Apply(t, root, configMap(t, app, "child").ownedBy(root), object(t, "example.com/v1", "Gizmo", app, "custom", ""))
	proxy := w.Proxy(t, fault.Options{})
	proxy.Add(fault.Rule{Match: fault.Match{Resource: "services"}, Do: fault.Status(http.StatusForbidden)})
	manager := newManager(t, livestate.Options{Filter: func(id string) bool { return id == "mine" }})
	cluster := livestate.Cluster{ID: "theirs", Config: proxy.Config(), Namespaces: []string{app}}

	_, err := manager.Cache(cluster)
	if filtered, is := errors.AsType[*livestate.FilteredError](err); !is || filtered.Cluster != "theirs" {
		t.Errorf("a refused cluster gave %v", err)
	}
	_, exists := manager.Lookup("theirs")
	equal(t, "a refused cluster has a cache", exists, false)

	cluster.ID = "mine"
	cache, err := manager.Cache(cluster)
	must(t, err)
	again, _ := manager.Lookup("mine")
	equal(t, "the cache that is looked up", again, cache)
	_, err = cache.Tree(app)
	if _, is := errors.AsType[*livestate.NotSyncedError](err); !is {
		t.Errorf("a cache that was not started gave %v", err)
	}
	equal(t, "requests before a start", proxy.Count(fault.Match{}), 0)

	results, err := cache.WaitForSync(t.Context())
	must(t, err)
	failed := map[string]bool{}
	for _, result := range results {
		failed[result.Kind+" in "+result.Namespace] = result.Err != nil
	}
	for kind, want := range map[string]bool{"Service": true, "ConfigMap": false, "Gizmo": false} {
		if got, listed := failed[kind+" in "+app]; !listed || got != want {
			t.Errorf("%s: listed=%t failed=%t", kind, listed, got)
		}
	}

	for kind, want := range map[string]bool{"Deployment": true, "Node": false} {
		namespaced, err := cache.IsNamespaced("", kind)
		must(t, err)
		equal(t, kind+" is namespaced", namespaced, want)
	}
	_, err = cache.IsNamespaced("example.com", "Absent")
	equal(t, "an unknown kind is not found", errors.Is(err, livestate.ErrNotFound), true)

	var all []*protocol.Resource
	for resource, err := range cache.Resources(t.Context(), nil) {
		must(t, err)
		all = append(all, resource)
	}
	equal(t, "all resources", names(all), "ConfigMap/child ConfigMap/root Gizmo/custom")
	tree, err := cache.Tree(app)
	must(t, err)
	equal(t, "the tree", treeNames(tree), "ConfigMap/child ConfigMap/root")

	manager.Forget("mine")
	_, exists = manager.Lookup("mine")
	_, err = cache.Tree(app)
	equal(t, "a forgotten cache is gone", !exists && errors.Is(err, livestate.ErrStopped), true)
}

func TestWaitForSyncEndsWithItsContext(t *testing.T) {
	w, ns := setup(t, "waiting")
	proxy := w.Proxy(t, fault.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	proxy.Add(fault.Rule{Match: fault.Match{Resource: "pods"}, Do: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		cancel()
		fault.Hang()(w, r, next)
	}})
	cache, err := newManager(t, livestate.Options{}).Cache(livestate.Cluster{ID: "slow", Config: proxy.Config(), Namespaces: []string{ns}})
	must(t, err)
	if _, err := cache.WaitForSync(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
