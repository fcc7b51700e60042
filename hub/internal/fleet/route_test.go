package fleet

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// scripted answers after a time on the test's fake clock.
type scripted struct {
	peer.AgentClient
	after time.Duration
	stale bool
	code  codes.Code
}

func TestWhichHolderAnswers(t *testing.T) {
	for _, c := range []struct {
		name    string
		holders []*scripted
		by      int
		after   time.Duration
		code    codes.Code
	}{
		{name: "the first", holders: []*scripted{{}, {}}},
		{name: "the next at once if the first is dead", holders: []*scripted{{code: codes.Unavailable}, {}}, by: 1},
		{name: "the next if the first has let go", holders: []*scripted{{code: peer.NotHeld}, {}}, by: 1},
		{name: "a hedge if the first hangs", holders: []*scripted{{after: time.Hour}, {}}, by: 1, after: hedgeAfter},
		{name: "a fresh one over a stale one", holders: []*scripted{{stale: true}, {after: time.Millisecond}}, by: 1, after: time.Millisecond},
		{name: "a stale one over one that hangs", holders: []*scripted{{stale: true}, {after: time.Hour}}, after: stalePatience},
		{name: "a stale one over an error", holders: []*scripted{{stale: true}, {code: codes.Unavailable}}},
		{name: "not found is final", holders: []*scripted{{code: codes.NotFound}, {}}, code: codes.NotFound},
		{name: "the error that says most", holders: []*scripted{{code: peer.CannotAnswer}, {code: codes.Unavailable}}, code: peer.CannotAnswer},
	} {
		synctest.Test(t, func(t *testing.T) {
			var holders []Holder
			for _, h := range c.holders {
				holders = append(holders, Holder{Client: h, Fresh: true})
			}
			started, f := time.Now(), New(&member.Member{Metrics: prometheus.NewRegistry()})
			tree, err := race(t.Context(), f, holders, func(ctx context.Context, client peer.AgentClient) (*protocol.Tree, error) {
				h := client.(*scripted)
				select {
				case <-time.After(h.after):
				case <-ctx.Done():
				}
				tree := &protocol.Tree{Nodes: make([]*protocol.ResourceNode, slices.Index(c.holders, h)), Freshness: &protocol.Freshness{Stale: h.stale}}
				return tree, status.Error(h.code, "scripted")
			})
			if status.Code(err) != c.code || time.Since(started) != c.after || (err == nil && len(tree.Nodes) != c.by) {
				t.Errorf("%s: got holder %d after %s with %v", c.name, len(tree.GetNodes()), time.Since(started), err)
			}
		})
	}
}
