package faults

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
)

func TestServerRestart(t *testing.T) {
	t.Parallel()
	r := syncedRig(t, setup{server: ownServer(t)})
	r.server.Stop()
	r.awaitFailed("API server")
	r.keepsStale(widgets, "a", "b", "c")
	r.server.Start(t)
	r.churn(r.kinds...)
	r.awaitCurrent()
	if r.logged("cannot be trusted") {
		t.Fatal("a plain restart was taken for a rewind")
	}
}

// The rigs share one rewind, because it restarts the server.
func TestRewind(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	connected, moving, overtaken := syncedRig(t, setup{server: server}), syncedRig(t, setup{server: server}), syncedRig(t, setup{server: server})
	noEvents := syncedRig(t, setup{server: server})
	noEvents.proxy.Add(fault.Rule{Match: fault.Match{Resource: "events"}, Do: fault.Status(http.StatusForbidden)})
	undeleted := syncedRig(t, setup{server: server})
	backup := server.Backup(t)
	server.Delete(t, undeleted.ref(configMaps, "a"))
	undeleted.awaitCurrent()
	undeleted.proxy.Refuse()
	rigs := []*rig{overtaken, connected, moving, noEvents}
	for _, r := range rigs {
		r.churn(r.kinds...)
		r.awaitCurrent()
	}
	early, late := moving.snapshot(), overtaken.snapshot()
	reached := connected.revision()

	server.Rewind(t, backup)
	moving.restore(early)
	for _, r := range rigs[1:] {
		r.awaitCurrent()
		r.must(r.holds(configMaps, "a", "b", "c"))
	}

	// Other changes carry the server past the snapshot's version, so versions alone tell nothing.
	for i := 0; connected.revision() <= reached; i++ {
		connected.put(configMaps, fmt.Sprint("filler-", i))
	}
	overtaken.restore(late)
	overtaken.awaitCurrent()
	overtaken.must(overtaken.holds(configMaps, "a", "b", "c"))

	// All that this one lost is a deletion.
	undeleted.must(undeleted.proxy.Heal())
	undeleted.awaitCurrent()
	undeleted.must(undeleted.holds(configMaps, "a", "b", "c"))
}

// revision makes a change and returns its version.
func (r *rig) revision() (revision int) {
	r.Helper()
	r.put(configMaps, "clock")
	clock := r.ref(configMaps, "clock")
	_, err := fmt.Sscan(r.server.Get(r.T, clock).GetResourceVersion(), &revision)
	r.must(err)
	r.server.Delete(r.T, clock)
	return revision
}
