package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

// fill adds about size bytes that do not compress to a site's cache.
func fill(t *testing.T, w *world, s *site, size int) {
	const each = 256 << 10
	random := rand.New(rand.NewPCG(1, uint64(len(w.sites))))
	for i := range size / each {
		var noise strings.Builder
		for noise.Len() < each {
			noise.WriteByte(byte('0' + random.IntN(75)))
		}
		object := harness.Ref("v1", "ConfigMap", s.namespace, fmt.Sprint("bulk-", i))
		object.SetLabels(map[string]string{"app.kubernetes.io/instance": "bulk"})
		object.Object["data"] = map[string]any{"noise": noise.String()}
		w.server.Apply(t, object)
	}
}

func settled(t *testing.T, copies int) *world {
	w := newWorld(t, 6, fmt.Sprint("--copies=", copies), "--min-agents=2")
	w.startAgents(t, 1, 3)
	w.settle(t, 3)
	w.forgetRequests()
	return w
}

func TestScalingAndRestartsFailNoQueryAndListNothing(t *testing.T) {
	t.Parallel()
	for _, copies := range []int{2, 1} {
		t.Run(fmt.Sprint(copies, " copies"), func(t *testing.T) {
			t.Parallel()
			w := settled(t, copies)
			traffic := w.startTraffic(t)

			w.startAgents(t, 4, 6)
			w.settle(t, 6)
			w.expectCopies(t, copies)

			leaving := w.Members()[3:]
			for _, m := range leaving {
				m.Signal(syscall.SIGTERM)
			}
			for _, m := range leaving {
				if code := m.Wait(t); code != 0 || !strings.Contains(m.Logs(), "every cluster has been handed over") {
					t.Errorf("%s left with status %d, or without handing over", m.Name, code)
				}
			}
			w.settle(t, 2)

			for _, m := range w.Members()[1:3] {
				m.Restart(t)
				harness.Eventually(t, m.Name+" to be ready", func() error { return m.Get("/readyz", nil) })
			}
			w.settle(t, 2)
			traffic.expectNoFailures(t)
			w.expectCopies(t, copies)
			w.expectTrueTrees(t)
			w.expectNoRelists(t)
		})
	}
}

func TestALostOwnerFailsNoQuery(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*harness.Process){"SIGKILL": (*harness.Process).Kill, "SIGSTOP": (*harness.Process).Pause} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := settled(t, 2)
			traffic := w.startTraffic(t)
			traffic.await(t, queriesPerSecond)
			owner, lost := w.owner(t), time.Now()
			lose(owner.Process)
			w.settle(t, 2)
			t.Logf("copies restored after %s", time.Since(lost).Round(100*time.Millisecond))
			w.expectCopies(t, 2)
			if owner.Running() {
				owner.Resume()
				w.settle(t, 3)
			}
			traffic.expectNoFailures(t)
			w.expectTrueTrees(t)
			w.expectNoRelists(t)
		})
	}
}

func TestALostOnlyCopyIsListedAgain(t *testing.T) {
	t.Parallel()
	w := settled(t, 1)
	before := w.clusters(t)
	traffic := w.startTraffic(t)
	owner := w.owner(t)
	owner.Kill()
	w.settle(t, 2)
	for _, failure := range traffic.finish(t) {
		if !strings.Contains(failure, "HTTP 503") {
			t.Errorf("a query did not say Unavailable: %s", failure)
		}
	}
	for i, s := range w.sites {
		outage, failed := traffic.outages[s]
		if before[i].Owner == owner.Name {
			t.Logf("%s was served again after %s", s.id, outage[1].Sub(outage[0]).Round(100*time.Millisecond))
		} else if failed || s.proxy.Relists() > 0 {
			t.Errorf("%s was not on the dead agent, but had failed queries or was listed again", s.id)
		}
	}
	w.expectTrueTrees(t)
}

func TestARefusedSnapshotFallsBackToAListAndAnExpiredKindAloneIsListed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "--copies=3")
	s := w.sites[0]
	w.startAgents(t, 1, 1)
	w.settle(t, 1)
	w.forgetRequests()

	expired := s.proxy.Add(fault.Rule{Match: fault.Match{Verb: fault.Watch, Resource: "pods"}, Times: 1, Do: fault.WatchError(410)})
	w.startAgents(t, 2, 2)
	w.settle(t, 2)
	relists := s.proxy.Requests(fault.Match{When: fault.Request.IsRelist})
	if expired.Hits() != 1 || len(relists) == 0 || slices.ContainsFunc(relists, func(r fault.Request) bool { return r.Resource != "pods" }) {
		t.Errorf("got the relists %v, want only those of Pods", relists)
	}

	other := w.StartAgent(t, "agent-3", "--condition-health=false")
	w.settle(t, 3)
	if refused, listed := metric(t, other, "shoal_handoff_failures_total"), metric(t, other, `shoal_clusters_acquired_total{source="list"}`); refused < 2 || listed != 1 {
		t.Errorf("an agent with other settings had %v refusals and %v lists; want both peers tried, then one list", refused, listed)
	}
	w.expectTrueTrees(t)
}

func TestAnUnreachableClusterIsHandedOverAsStale(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, "--copies=1", "--confirm-interval=500ms")
	w.startAgents(t, 1, 1)
	w.settle(t, 1)
	s := w.sites[0]
	s.proxy.Refuse()
	w.startAgents(t, 2, 2)
	w.settle(t, 2)
	giver := w.owner(t)
	harness.Eventually(t, "the cluster to fail", func() error { return holds(w.clusters(t)[0].State == protocol.ClusterFailed, "not yet") })
	giver.Terminate(t)
	answer, err := tree(w.hub.REST, s)
	if err != nil || answer.ServedBy == giver.Name || !answer.Freshness.Stale || len(answer.Nodes) != len(w.truth(t, s)) {
		t.Fatalf("after %s left: got %v, %v; want the whole tree, stale, from the other agent", giver.Name, answer, err)
	}
	w.forgetRequests()
	if err := s.proxy.Heal(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the cluster to recover", func() error { return holds(w.clusters(t)[0].State == protocol.ClusterSynced, "not yet") })
	w.expectNoRelists(t)
}
