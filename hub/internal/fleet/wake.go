package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/wake"
	"github.com/shoal-fleet/shoal/protocol"
)

// wakeTimeout is how long a query waits for the clusters that it wakes.
const wakeTimeout = 5 * time.Second

// Wake has the unmonitored ones among some clusters cached, and gives them a moment to sync.
func (f *Fleet) Wake(ctx context.Context, clusters []*registry.Cluster) {
	woken := f.StartCaches(clusters)
	if len(woken) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	wake.Await(ctx, f.Changed, func() bool {
		f.mu.RLock()
		defer f.mu.RUnlock()
		woken = slices.DeleteFunc(woken, func(cluster string) bool {
			h := f.best(cluster)
			return h == nil || h.serves() || h.failed()
		})
		return len(woken) == 0
	})
}

// StartCaches is Wake without the wait. It returns the clusters that were unmonitored.
func (f *Fleet) StartCaches(clusters []*registry.Cluster) (unmonitored []string) {
	defer f.read()()
	for _, c := range f.unusual(clusters) {
		h := f.best(c.ID)
		if h == nil || h.Phase != peer.Phase_PHASE_UNMONITORED {
			continue
		}
		unmonitored = append(unmonitored, c.ID)
		if now := time.Now().Unix(); h.wokenAt.Swap(now) == now {
			continue
		}
		go func() {
			// Any query starts a cache, and the agent carries on when its caller has left.
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_, _ = peer.NewAgentClient(h.link.conn).ListAPIs(ctx, &protocol.ListAPIsRequest{Cluster: c.ID})
		}()
	}
	return unmonitored
}
