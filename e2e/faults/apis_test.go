package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

func TestCRDIsAddedChangedAndRemoved(t *testing.T) {
	eachCase(t, map[string]bool{"watching CRDs": true, "with no cluster-scoped kinds": false}, func(t *testing.T, clusterResources bool) {
		gadgets := newKind("Gadget")
		r := newRig(t, setup{kinds: []kind{configMaps}, alsoCached: []kind{gadgets, crds}})
		r.registration.ClusterResources = clusterResources
		r.register()
		r.start()
		watch := r.follow(&protocol.SearchRequest{Group: gadgets.group})
		servedAs := func(version string) func() error {
			return func() error {
				page, err := r.search(gadgets)
				if err == nil && (len(page.Items) != 1 || page.Items[0].Version != version || page.Freshness.Stale) {
					err = fmt.Errorf("got %v", page.Items)
				}
				return err
			}
		}

		r.server.Apply(t, crd(gadgets, noConversion, "v1beta1"), harness.Ref(gadgets.group+"/v1beta1", gadgets.name, r.namespace, "a"))
		r.eventually("the new kind to be cached", servedAs("v1beta1"))
		definition := r.server.Apply(t, crd(gadgets, noConversion, "v1beta1", "v1"))
		r.eventually("the new version to be preferred", servedAs("v1"))
		watch.sawNoDeletion(r)

		r.server.Delete(t, definition)
		r.eventually("the kind to be gone", func() error {
			if _, err := r.cache.IsNamespaced(gadgets.group, gadgets.name); err == nil {
				return fmt.Errorf("%s is still served", gadgets.name)
			}
			return atLeast("deletions", watch.count(protocol.EventDeleted), 1)
		})
		r.must(r.holds(gadgets))
		r.awaitCurrent()
		r.noRelist(configMaps)
	})
}

func TestDiscoveryThatListsTooLittleDeletesNothing(t *testing.T) {
	t.Parallel()
	r := syncedRig(t, setup{})
	watch := r.follow(&protocol.SearchRequest{})
	groupList := fault.Match{When: func(request fault.Request) bool { return request.Path == "/apis" }}
	rule := r.proxy.Add(fault.Rule{Match: groupList, Do: fault.Rewrite(func(body []byte) []byte {
		return []byte(strings.ReplaceAll(string(body), testGroup, "other.example.com"))
	})})
	r.awaitHits(rule, 3)
	r.must(r.holds(widgets, "a", "b", "c"))
	r.awaitServed(widgets)
	watch.sawNoDeletion(r)
}

func TestServerUpgrade(t *testing.T) {
	t.Parallel()
	r := syncedRig(t, setup{})
	r.proxy.Add(fault.Rule{Match: fault.Match{Verb: fault.Other}, Do: replace(`"gitVersion": ?"[^"]*"`, `"gitVersion":"v1.99.1-vendor.2"`)})
	r.eventually("the version and the kinds to be read again", func() error {
		if version := r.cache.Status().Info.ServerVersion; version != "v1.99.1" {
			return fmt.Errorf("version %s", version)
		}
		// The compiled types are now too old for protobuf.
		inJSON := configMaps.requests(fault.Watch)
		inJSON.When = func(request fault.Request) bool { return request.Header.Get("Accept") == "application/json" }
		return atLeast("watches in JSON and discoveries", min(r.proxy.Count(inJSON), r.proxy.Count(fault.Match{Verb: fault.Discovery})), 1)
	})
	r.churn(r.kinds...)
	r.awaitCurrent()
	r.noRelist(r.kinds...)
}

func TestManyCRDsAtOnce(t *testing.T) {
	t.Parallel()
	count, group := sized(100, 1000), newKind("").group
	// A server of its own, because so many kinds slow down everyone's discovery.
	server := harness.StartCluster(t, harness.ClusterOptions{})
	r := syncedRig(t, setup{server: server, kinds: []kind{configMaps}, alsoCached: []kind{crds, {group, "*"}}, cache: livestate.Options{ConfirmInterval: 5 * time.Second}})
	var definitions []*harness.Object
	for i := range count {
		definitions = append(definitions, harness.Objects(t, crd(kind{group, fmt.Sprintf("Part%d", i)}, noConversion, "v1"))...)
	}
	started := time.Now()
	r.server.Load(t, definitions)
	harness.EventuallyWithin(t, 10*time.Minute, "every new kind to be watched", func() error {
		kinds, err := r.cache.Kinds()
		if err != nil {
			return err
		}
		current := slices.DeleteFunc(kinds.Items, func(k *protocol.KindStats) bool { return k.Group != group || k.Freshness.Stale })
		return atLeast("current kinds", len(current), count)
	})
	discoveries := r.proxy.Count(fault.Match{When: func(request fault.Request) bool { return request.Path == "/apis" }})
	took := time.Since(started)
	t.Logf("%d CRDs were created and watched in %s, with %d discoveries", count, took.Round(time.Second), discoveries)
	if most := int(took.Seconds()*1.5) + 2; discoveries > most {
		t.Fatalf("%d discoveries in %s, want at most %d", discoveries, took, most)
	}
	last := kind{group, fmt.Sprintf("Part%d", count-1)}
	r.awaitServed(last)
	r.noRelist(configMaps)
}
