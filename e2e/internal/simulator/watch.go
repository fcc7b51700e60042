package simulator

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

const noStreamingLists = "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled"

// stream is an open watch that has sent everything up to revision.
type stream struct {
	*request
	w        http.ResponseWriter
	revision int64
}

func (s *Simulator) watch(w http.ResponseWriter, r *http.Request, q *request) {
	if q.query.Has("sendInitialEvents") {
		kubewire.WriteStatus(w, http.StatusUnprocessableEntity, noStreamingLists)
		return
	}
	from, err := strconv.ParseInt("0"+q.query.Get("resourceVersion"), 10, 64)
	if err != nil {
		kubewire.WriteStatus(w, http.StatusBadRequest, "the resource version is not a number")
		return
	}
	s.watches.Add(1)
	defer s.watches.Add(-1)
	ctx := r.Context()
	if seconds, _ := strconv.Atoi(q.query.Get("timeoutSeconds")); seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	var bookmarks <-chan time.Time
	if q.query.Get("allowWatchBookmarks") == "true" {
		bookmarks = time.Tick(s.bookmarkPeriod)
	}
	q.setContentType(w, ";stream=watch")
	st := &stream{request: q, w: w, revision: from - firstVersion}
	if from == 0 {
		s.lists.Add(1)
		st.sendExisting()
	}
	st.follow(ctx, bookmarks)
}

func (st *stream) sendExisting() {
	st.revision = st.cluster.currentRevision()
	states, _ := st.cluster.statesAt(st.kind, st.revision) // If it is already too old, follow says so.
	for index := range st.cluster.count(st.kind) {
		st.sendChange(watch.Added, index, states[index])
	}
}

func (st *stream) follow(ctx context.Context, bookmarks <-chan time.Time) {
	for {
		more, ok := st.catchUp()
		if !ok {
			_, _ = st.w.Write(kubewire.ErrorEvent(st.protobuf, http.StatusGone, "too old resource version"))
			return
		}
		st.w.(http.Flusher).Flush()
		select {
		case <-ctx.Done():
			return
		case <-more:
		case <-bookmarks:
			if st.kind != st.cluster.catalog.pods {
				st.revision = max(st.revision, st.cluster.currentRevision())
			}
			st.send(watch.Bookmark, &st.kind.bookmark, st.cluster.stamp(0, podState{revision: st.revision}))
		}
	}
}

// catchUp sends the missed events. Watches of kinds that never change are never woken.
func (st *stream) catchUp() (more <-chan struct{}, ok bool) {
	if st.kind != st.cluster.catalog.pods {
		return nil, st.revision >= 0
	}
	events, more, ok := st.cluster.since(st.revision)
	for _, e := range events {
		st.sendChange(e.change, e.pod, e.after)
		st.revision = e.after.revision
	}
	return more, ok
}

func (st *stream) sendChange(change watch.EventType, index int, state podState) {
	if st.selects(index, state) {
		st.send(change, st.kind.form(index, state), st.cluster.stamp(index/len(st.kind.templates), state))
	}
}

// send ignores a failed write, which also ends the request's context.
func (st *stream) send(change watch.EventType, form *encoded, values stamp) {
	pooled := buffers.Get().(*[]byte)
	defer buffers.Put(pooled)
	object := st.appendObject((*pooled)[:0], form, values)
	*pooled = kubewire.AppendEvent(object, st.protobuf, string(change), object)
	_, _ = st.w.Write((*pooled)[len(object):])
}
