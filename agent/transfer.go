package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"

	"github.com/shoal-fleet/shoal/agent/internal/mirror/schedule"
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/wake"
)

// chunkTimeout covers a wait for the sender's other transfers too.
const chunkTimeout = 30 * time.Second

// Small clusters queue for their transfers, up to this number and weight, since a pass of the loop takes longer than one of them.
const maxQueued, maxQueuedBytes = 128, 128 << 20

// fetcher fills caches from the snapshots of peers, in the background.
type fetcher struct {
	holdings *holdings
	peers    *peers
	// done is sent when a result is ready to be collected.
	done    wake.Signal
	workers sync.WaitGroup
	// slots has an entry for each transfer that runs.
	slots chan struct{}
	// results has room for as many fetches as may be pending.
	results chan fetchResult
	// These count the fetches whose result has not been collected.
	pending      int
	pendingBytes uint64
}

func newFetcher(holdings *holdings, peers *peers, done wake.Signal) *fetcher {
	transfers := holdings.cfg.transfers
	return &fetcher{
		holdings: holdings, peers: peers, done: done,
		slots: make(chan struct{}, transfers), results: make(chan fetchResult, transfers+maxQueued),
	}
}

type fetchResult struct {
	holding *holding
	from    string
	cache   *livestate.Cache
	weight  uint64
	took    time.Duration
	err     error
}

func (f *fetcher) full() bool {
	return f.pending >= cap(f.results) || (f.pending >= cap(f.slots) && f.pendingBytes >= maxQueuedBytes)
}

func (f *fetcher) start(ctx context.Context, h *holding, from string) {
	client, err := f.peers.client(from)
	cache := f.holdings.newCache(h)
	if err != nil || cache == nil {
		h.tries[from]++
		return
	}
	ctx, h.stopFetch = context.WithCancel(ctx)
	h.Fetching = true
	id, weight := h.Cluster.ID, f.holdings.weights.Weight(h.Cluster.ID)
	f.pending, f.pendingBytes = f.pending+1, f.pendingBytes+weight
	f.workers.Go(func() {
		f.slots <- struct{}{}
		schedule.AwaitSpareTime(ctx)
		started := time.Now()
		err := f.restore(ctx, client, id, cache)
		<-f.slots
		f.results <- fetchResult{holding: h, from: from, cache: cache, weight: weight, took: time.Since(started), err: err}
		f.done.Send()
	})
}

func (f *fetcher) restore(ctx context.Context, client peer.AgentClient, cluster string, cache *livestate.Cache) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(chunkTimeout, cancel)
	defer watchdog.Stop()
	stream, err := client.Snapshot(ctx, &peer.SnapshotRequest{Cluster: cluster})
	if err != nil {
		return err
	}
	return cache.Restore(&chunkReader{stream: stream, watchdog: watchdog, bytes: f.holdings.metrics.fetchedBytes})
}

func (f *fetcher) collect() {
	for len(f.results) > 0 {
		result := <-f.results
		h := result.holding
		f.pending, f.pendingBytes = f.pending-1, f.pendingBytes-result.weight
		h.stopFetch()
		h.Fetching, h.stopFetch = false, nil
		if current, _ := f.holdings.caches.Lookup(h.Cluster.ID); current != result.cache {
			continue // dropped meanwhile
		}
		log := f.holdings.log.WithFields(logrus.Fields{"cluster": h.Cluster.ID, "peer": result.from})
		if result.err != nil {
			log.WithError(result.err).Warn("a snapshot could not be used; trying again, then another peer, then a list")
			f.holdings.metrics.failedFetches.Inc()
			h.tries[result.from]++
			if errors.Is(result.err, errors.ErrUnsupported) {
				f.peers.otherFormat[result.from] = true
			}
			f.holdings.discardCache(h)
			continue
		}
		log.WithField("took", result.took.Round(time.Millisecond).String()).Info("took a cluster over from a snapshot")
		f.holdings.metrics.acquired.WithLabelValues("snapshot").Inc()
		f.holdings.metrics.fetchSeconds.Observe(result.took.Seconds())
		h.Cache = result.cache
		clear(h.tries)
		// Either may have changed during the transfer.
		h.Cache.SetApplications(h.applications)
		f.holdings.register(h, h.Cluster)
	}
}

type chunkReader struct {
	stream   grpc.ServerStreamingClient[peer.Chunk]
	watchdog *time.Timer
	bytes    prometheus.Counter
	unread   []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		chunk, err := r.stream.Recv()
		if err != nil {
			return 0, err
		}
		r.watchdog.Reset(chunkTimeout)
		r.unread = chunk.Data
		r.bytes.Add(float64(len(chunk.Data)))
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
