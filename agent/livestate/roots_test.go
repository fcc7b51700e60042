package livestate

import (
	"testing"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

func TestAnUnreadableAutoscalerFailsAComparisonButNotADiff(t *testing.T) {
	c := seededCache(t)
	kind := &store.Type{GroupKind: autoscalers, Version: "v2", Resource: "horizontalpodautoscalers", Namespaced: true}
	const manifest = `{"metadata": {"namespace": "shop", "name": %[1]q},
		"spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": %[1]q}}}`
	putJSON(t, c, kind, manifest, "web")
	unkept := putJSON(t, c, kind, manifest, "cart").RootsOnly()
	storeOf(c).Put(store.Scope{GroupKind: autoscalers}, unkept)
	v, err := c.view()
	must(t, err)
	v.status = &mirror.Status{Catalog: &mirror.Catalog{Failed: map[string]string{"autoscaling": "it is away"}}}

	if _, err := v.scaleTargets(map[string]bool{"shop": true}, func(p *pairing) error { return v.fetch(t.Context(), p) }); err == nil {
		t.Error("the autoscaler of cart was passed over")
	}
	l := newLookups(t.Context(), v)
	for _, test := range []struct {
		namespace, name string
		want            bool
	}{{"shop", "web", true}, {"shop", "cart", false}, {"mail", "web", false}} {
		key := store.Key{GroupKind: store.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: test.namespace, Name: test.name}
		if got := l.isAutoscaled(key); got != test.want {
			t.Errorf("%s is autoscaled: got %t", key, got)
		}
	}
}
