package service

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/peer"
)

func TestAReceiptHasOnlyTheChangesThatAHubMayLack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		positions := []store.Position{
			{Scope: 1, Changed: 10, At: now.Add(-recentTime)}, // reported by now
			{Scope: 2, Changed: 20, At: now},                  // expected
			{Scope: 3, Changed: 30, At: now},                  // later than what is expected
			{Scope: 4, Changed: 40, At: now},                  // earlier than what is expected
			{Scope: 5, Changed: 15, At: now},                  // not expected, though later changes of other scopes are
		}
		expected := []*peer.Position{{Scope: 2, Changed: 20}, {Scope: 3, Changed: 29}, {Scope: 4, Changed: 41}}
		var got []uint64
		for _, p := range recentPositions(positions, expected) {
			got = append(got, p.Scope, p.Changed)
		}
		if want := []uint64{3, 30, 5, 15}; !slices.Equal(got, want) {
			t.Errorf("got the scopes and changes %v, want %v", got, want)
		}
	})
}
