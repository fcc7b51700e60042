package main

import (
	"math/rand/v2"
	"time"

	"github.com/shoal-fleet/shoal/protocol"
)

// measureScaling adds an agent, and then kills another.
func (r *rig) measureScaling(f figures) {
	added := r.underQueries("adding", f, func() { r.addAgent() })
	var metrics string
	r.check(r.agents[len(r.agents)-1].Get("/metrics", &metrics))
	f["addingMovedClusters"] = r.number(metrics, `shoal_clusters_acquired_total\{source="snapshot"\} (\S+)`)
	f["addingMovedMB"] = r.number(metrics, `\nshoal_handoff_bytes_total (\S+)`) / megabyte
	if added != nil {
		r.Logf("While an agent was added: %v", added)
	}
	_ = r.underQueries("killing", f, func() { // with one copy, the lost clusters cannot answer
		r.agents[0].Kill()
		r.agents = r.agents[1:]
	})
}

// underQueries asks both hubs for trees, with no retry, from a change of the fleet until it has settled. It returns the first failure.
func (r *rig) underQueries(name string, f figures, change func()) (failure error) {
	var queries, failed, stale float64
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for random := rand.New(rand.NewPCG(5, 5)); ; queries++ {
			select {
			case <-stop:
				return
			case <-time.After(queryPause):
			}
			tree := &protocol.Tree{}
			if err := r.hubs[int(queries)%len(r.hubs)].Get(treePath(r.someApp(random)), tree); err != nil {
				failed++
				if failure == nil {
					failure = err
				}
			} else if tree.Freshness.GetStale() {
				stale++
			}
		}
	}()
	lists, started := r.Lists(), time.Now()
	change()
	r.awaitSync()
	f[name+"Seconds"], f[name+"Lists"] = time.Since(started).Seconds(), float64(r.Lists()-lists)
	close(stop)
	<-stopped
	f[name+"Queries"], f[name+"FailedQueries"], f[name+"StaleAnswers"] = queries, failed, stale
	return failure
}
