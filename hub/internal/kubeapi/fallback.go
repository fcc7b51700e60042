package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	// hangCheck is how often a live list that brings nothing asks whether the cache could answer instead.
	hangCheck = time.Second
	// hangTimeout is how long it waits for a cluster that is not known to be away. It is longer than an agent waits for a free slot.
	hangTimeout = 8 * time.Second
)

var errHung = errors.New("its API server does not answer")

// readLiveOrCache reads one cluster live, and falls back to its cache if the API server is away.
func (r *read) readLiveOrCache(ctx context.Context, limit int64, token string) (*objectList, error) {
	// The cache cannot go on from a page of the API server's.
	if token != "" {
		return r.fetch(ctx, r.served.Cluster, limit, token, func() {})
	}
	live, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var progressAt atomic.Int64
	progress := func() { progressAt.Store(time.Now().UnixNano()) }
	progress()
	go r.cancelIfHung(live, cancel, func() time.Duration { return time.Since(time.Unix(0, progressAt.Load())) })

	list, failure := r.fetch(live, r.served.Cluster, limit, "", progress)
	if failure == nil {
		return list, nil
	}
	if errors.Is(context.Cause(live), errHung) {
		failure = refuse(http.StatusGatewayTimeout, "cluster %s cannot answer: %s", r.served.Cluster, errHung)
	}
	// A refusal is an answer, and the cache must not be a way around it.
	if statusOf(failure).Code < http.StatusInternalServerError {
		return nil, failure
	}
	sources, usable := r.fallback(ctx)
	if !usable {
		return nil, failure
	}
	list, err := r.readCache(ctx, sources.start(false), limit)
	if err != nil {
		return nil, failure
	}
	list.doubt = statusOf(failure).Message
	confirmed := "a time that is not known"
	if at := sources.Freshness.GetConfirmedAt(); at != nil {
		confirmed = at.AsTime().Format(time.RFC3339)
	}
	r.warn(fmt.Sprintf("this is from the cache, as it was confirmed at %s, since %s", confirmed, statusOf(failure).Message))
	return list, nil
}

// fallback reports whether the cluster's cache has what the request asks for.
func (r *read) fallback(ctx context.Context) (_ sources, usable bool) {
	if _, err := r.search(); err != nil {
		return sources{}, false
	}
	s, err := r.sources(ctx)
	return s, err == nil && len(s.Items) == 1 && s.Items[0].Uncached == "" && len(s.Items[0].Versions) > 0
}

// cancelIfHung ends a live list only when there is something to fall back to.
func (r *read) cancelIfHung(ctx context.Context, cancel context.CancelCauseFunc, silence func() time.Duration) {
	for pause.For(ctx, hangCheck) {
		if silence() < hangCheck {
			continue
		}
		if s, usable := r.fallback(ctx); usable && (!s.Items[0].Current || silence() > hangTimeout) {
			cancel(errHung)
		}
	}
}
