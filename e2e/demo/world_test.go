package main

import (
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/sample"
)

func TestChangesRollOutEverywhereAndLeaveNoStrayPods(t *testing.T) {
	w := newWorld(t)
	for step := 1; step <= 4*len(w)+1; step++ {
		w.change(t, step)
	}
	for _, s := range w {
		if app := s.apps[checkout]; app.Revision != 3 || app.State != sample.Healthy {
			t.Errorf("%s: checkout is at %+v, want one finished rollout", s.id, app)
		}
		want := s.apps[checkout].Replicas + s.apps[scaling].Replicas
		if pods := s.cluster.List(t, "v1", "Pod", "shop"); len(pods) != want {
			t.Errorf("%s: %d Pods, want %d", s.id, len(pods), want)
		}
	}
}
