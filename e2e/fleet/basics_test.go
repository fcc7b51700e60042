package fleet

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/protocol"
)

func expectRefusal(t *testing.T, hub *harness.Member, path string, code int, mention string) {
	t.Helper()
	harness.Eventually(t, path+" to be refused", func() error {
		err := hub.Get(path, nil)
		return holds(harness.StatusCode(err) == code && strings.Contains(err.Error(), mention), "got %v, want %d with %q", err, code, mention)
	})
}

func TestAFleetFromItsFirstAgentToADeletedCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 6, "--min-agents=3")
	harness.Eventually(t, "clusters with no agent to be unowned", func() error {
		status := &protocol.Status{}
		err := w.hub.Get("/v1/status", status)
		return holds(err == nil && status.Clusters.Unowned == 6 && !status.Settled, "%v, %v", status, err)
	})

	w.startAgents(t, 1, 3)
	w.settle(t, 3)
	w.expectCopies(t, 2)
	w.expectTrueTrees(t)
	for _, s := range w.sites {
		if lists := s.proxy.Count(fault.Match{Verb: fault.List, Resource: "pods", When: fault.Request.IsRelist}); lists > 1 {
			t.Errorf("the Pods of %s were listed %d times on a cold start; only one holder should list", s.id, lists)
		}
	}
	expectRefusal(t, w.hub, "/v1/apps/nothing/tree", http.StatusNotFound, "nothing")
	expectRefusal(t, w.hub, "/v1/apps/nothing/tree?cluster=site-0", http.StatusNotFound, "nothing")
	expectRefusal(t, w.hub, "/v1/apps/shop/tree?cluster=nowhere", http.StatusNotFound, "nowhere")
	expectRefusal(t, w.hub, "/v1/apps/shop/tree", http.StatusBadRequest, "site-0, site-1")

	t.Log("a change appears")
	w.server.Apply(t, sample.App{Name: "shop", Namespace: w.sites[0].namespace, Revision: 2, State: sample.RollingOut}.Objects())
	w.expectTrueTrees(t)

	t.Log("a fourth agent takes a share")
	w.startAgents(t, 4, 4)
	w.settle(t, 4)
	if !slices.ContainsFunc(w.clusters(t), func(c *protocol.Cluster) bool { return slices.Contains(c.Holders, "agent-4") }) {
		t.Error("agent-4 holds nothing")
	}

	t.Log("a killed agent's clusters are taken over")
	w.owner(t).Kill()
	w.settle(t, 3)
	w.expectCopies(t, 2)
	w.expectTrueTrees(t)

	t.Log("a restarted hub is complete")
	w.hub.Restart(t)
	w.settle(t, 3)
	apps := &protocol.ListAppsResponse{}
	if err := w.hub.Get("/v1/apps", apps); err != nil || len(apps.Items) != 6 || len(apps.Missing) != 0 {
		t.Errorf("got %v, %v; want shop in 6 clusters", apps, err)
	}

	t.Log("a deleted Secret frees its cache")
	gone := w.sites[5]
	w.server.Delete(t, gone.secret)
	w.sites = w.sites[:5]
	w.settle(t, 3)
	harness.Eventually(t, "the connections to close", func() error { return holds(gone.proxy.Connections() == 0, "%d open", gone.proxy.Connections()) })
	caches := 0.0
	for _, m := range w.Members() {
		if !m.Hub && m.Running() {
			caches += metric(t, m, "shoal_agent_clusters")
		}
	}
	if caches != 10 {
		t.Errorf("the agents have %v caches, want 10", caches)
	}

	t.Log("a syncing cluster is Unavailable, with its progress")
	slow, release := w.sites[0], make(chan struct{})
	defer close(release)
	w.server.Delete(t, slow.secret)
	w.hub.WaitSettled(t, 3, 4)
	slow.proxy.Add(fault.Rule{Match: fault.Match{Verb: fault.AnyList, Resource: "pods"}, Do: fault.Hold(release)})
	w.register(t, slow, nil)
	expectRefusal(t, w.hub, "/v1/apps/shop/tree?cluster=site-0", http.StatusServiceUnavailable, " kinds, ")
}

func TestZonesAndPins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4, "--min-agents=4")
	w.startAgents(t, 1, 2, "--zone=east")
	w.startAgents(t, 3, 4, "--zone=west")
	w.settle(t, 4)
	for _, c := range w.clusters(t) {
		if slices.Sort(c.Holders); len(c.Holders) != 2 || c.Holders[0] > "agent-2" || c.Holders[1] < "agent-3" {
			t.Errorf("%s is held by %v, want one holder in each zone", c.Id, c.Holders)
		}
	}
	w.forgetRequests()
	pin := "agent-1"
	if slices.Contains(w.clusters(t)[0].Holders, pin) {
		pin = "agent-2"
	}
	w.register(t, w.sites[0], map[string]string{"shoal-fleet.github.io/pin": pin})
	harness.Eventually(t, "the pin to hold", func() error { return holds(w.clusters(t)[0].Owner == pin, "%v", w.clusters(t)[0].Holders) })
	w.Member(t, pin).Terminate(t)
	w.settle(t, 3)
	w.expectCopies(t, 2)
	w.expectNoRelists(t)
}

func TestMemoryLimitsShedStandbysBeforeClusters(t *testing.T) {
	t.Parallel()
	// The limit leaves room for 5.6 MiB of weight, and each site is made to weigh about 4.
	w := newWorld(t, 0, "--memory-limit=64Mi", "--min-agents=2")
	for range 3 {
		fill(t, w, w.addSite(t, fault.Options{}), 3<<20)
	}
	w.startAgents(t, 1, 2)
	harness.Eventually(t, "two clusters to be held once and one to fit nowhere", func() error {
		var states []string
		for _, c := range w.clusters(t) {
			reason := c.Info.ConnectionState.Message
			if c.State == protocol.ClusterSynced && len(c.Holders) == 1 || c.State == protocol.ClusterUnowned && strings.Contains(reason, "memory limit") {
				states = append(states, c.State)
			}
		}
		slices.Sort(states)
		return holds(slices.Equal(states, []string{"Synced", "Synced", "Unowned"}), "%v", states)
	})
	w.startAgents(t, 3, 3)
	w.settle(t, 3)
	w.expectCopies(t, 1)
	for _, m := range w.Members()[1:] {
		if used, capacity := metric(t, m, "shoal_agent_cache_bytes"), metric(t, m, "shoal_agent_capacity_bytes"); used > capacity {
			t.Errorf("%s holds %v bytes, over its capacity of %v", m.Name, used, capacity)
		}
	}
}
