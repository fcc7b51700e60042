package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/schedule"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
)

// Older servers refuse streaming lists, or worse, take them for plain watches.
const firstStreamingMinor = 32

// listing is a list being built aside. The store sees it whole or not at all.
type listing struct {
	*feed
	ticket *schedule.Ticket
	// retried means that the list before this one failed.
	retried bool
	records []*store.Record
	// bytes is the memory of new records, and reused that of records that were stored already.
	bytes, reused int64
	// least is the part of bytes that LeastBytes counts.
	least   int64
	skipped int
}

// list replaces the feed's scope. After a streaming list it returns the watch that continues it.
func (f *feed) list(ctx context.Context, serverMinor int, retried bool) (w *watch, err error) {
	l := &listing{feed: f, retried: retried}
	l.ticket, err = f.m.lists.Start(ctx, f.m.timing.Timeout(), func() { f.report(listwatch.ListSlow{}) })
	if err != nil {
		return nil, err
	}
	defer l.ticket.End()
	f.reducer.Sibling = l.sibling
	defer func() { f.reducer.Sibling = f.m.store.Sibling }()
	defer func() { l.truncate(0) }()

	started, version := time.Now(), ""
	streaming := serverMinor >= firstStreamingMinor && !f.noStreaming && !f.m.streamingRefused.Load()
	if streaming {
		w, version, err = l.stream(ctx)
		if err != nil && ctx.Err() == nil {
			l.noteStreamFailure(err)
			l.truncate(0)
			streaming = !pause.For(ctx, listwatch.RetryAfter(err))
		}
	}
	if !streaming {
		version, err = l.pages(ctx)
	}
	if err != nil {
		f.m.cfg.Lists.WithLabelValues("failed").Inc()
		return nil, err
	}
	f.m.cfg.Lists.WithLabelValues("complete").Inc()
	f.recordList(l.records)
	f.m.store.Replace(f.scope, l.records, version)
	f.newest.Store(newestOf(l.records))
	f.erased.Store(nil)
	f.borrowed.Store(l.reused)
	f.report(listwatch.ListEnded{Started: started, Version: version, Skipped: l.skipped, Interrupted: ctx.Err() != nil})
	if definesAPIs(f.scope.GroupKind) && f.m.missesCRD() {
		f.m.rediscover.Send()
	}
	return w, nil
}

func (l *listing) add(ctx context.Context, encoding store.Encoding, raw []byte) error {
	if err := l.ticket.Proceed(ctx); err != nil {
		return err
	}
	if !l.reducer.RootsOnly && l.m.store.KeepsRootsOnly() {
		l.keepRootsOnly()
	}
	record, err := l.reduce(encoding, raw)
	if record == nil {
		if err == nil {
			l.skipped++
		}
		return err
	}
	// A relist then needs memory only for what changed.
	if old := l.m.store.Get(record.Key()); old != nil && store.Same(old, record) && l.sameManifest(old, record) {
		record = old
		l.reused += old.Bytes() - indexBytes
	} else {
		l.stage(record.Bytes() + record.Manifest.BodyBytes())
		l.least += record.LeastBytes()
		l.m.stagedLeast.Add(record.LeastBytes())
	}
	l.records = append(l.records, record)
	l.m.stagedCount.Add(1)
	return nil
}

func (l *listing) stage(bytes int64) {
	l.bytes += bytes
	l.m.staged.Add(bytes)
}

// sibling prefers the last record, since siblings are listed together and are not in the store yet.
func (l *listing) sibling(r *store.Record) store.Manifest {
	if len(l.records) > 0 {
		if manifest := l.records[len(l.records)-1].ManifestFor(r); !manifest.IsZero() {
			return manifest
		}
	}
	return l.m.store.Sibling(r)
}

// sameManifest looks at the content, since one object can be packed in several ways.
func (l *listing) sameManifest(a, b *store.Record) bool {
	if a.Manifest == b.Manifest || a.Manifest.IsZero() || b.Manifest.IsZero() {
		return a.Manifest == b.Manifest
	}
	_, x, errX := l.reducer.Packer.Unpack(a.Manifest)
	_, y, errY := l.reducer.Packer.Unpack(b.Manifest)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// keepRootsOnly frees the other manifests that have been listed so far.
func (l *listing) keepRootsOnly() {
	for i, record := range l.records {
		if lean := record.RootsOnly(); lean != record {
			l.records[i] = lean
			l.stage(-min(l.bytes, record.Bytes()+record.Manifest.BodyBytes()-lean.Bytes()))
		}
	}
}

// truncate forgets all but the first records.
func (l *listing) truncate(keep int) {
	l.m.stagedCount.Add(int64(keep - len(l.records)))
	l.records = l.records[:keep]
	if keep == 0 {
		l.m.staged.Add(-l.bytes)
		l.m.stagedLeast.Add(-l.least)
		l.records, l.bytes, l.least, l.reused, l.skipped = nil, 0, 0, 0, 0
	}
}

func (l *listing) pages(ctx context.Context) (version string, err error) {
	limit, token := l.m.cfg.PageSize, ""
	seen := map[string]bool{}
	for expiries := 0; ; {
		page, err := l.pageWithRetries(ctx, limit, token)
		switch {
		case listwatch.StatusCode(err) == http.StatusGone && token != "" && expiries < 2:
			// The pages so far are of a state that is gone. If that happens
			// again, the list is too slow for paging, so ask for all at once.
			l.truncate(0)
			clear(seen)
			token = ""
			expiries++
			if expiries == 2 {
				limit = 0
			}
		case err != nil:
			return "", err
		case page.Continue == "":
			return page.Version, nil
		case seen[page.Continue]:
			return "", wire.Malformed("the pages of the list go in a circle")
		default:
			seen[page.Continue] = true
			token = page.Continue
		}
	}
}

func (l *listing) pageWithRetries(ctx context.Context, limit int, token string) (Page, error) {
	attempts := l.m.cfg.ListAttempts
	if l.retried && token == "" {
		// No page is at stake, and the feed's own backoff grows further.
		attempts = 1
	}
	for attempt, before := 1, len(l.records); ; attempt++ {
		page, err := l.page(ctx, limit, token)
		if err == nil || isFinal(err) || errors.Is(err, schedule.ErrStalled) || attempt >= attempts {
			return page, err
		}
		l.truncate(before)
		delay := listwatch.Jitter(listwatch.FirstBackoff)
		if !l.m.cfg.ConstantBackoff {
			delay = l.m.timing.Backoff(attempt)
		}
		l.ticket.Yield()
		if !pause.For(ctx, max(delay, listwatch.RetryAfter(err))) {
			return page, err
		}
	}
}

// isFinal reports whether asking again at once would get the same answer.
func isFinal(err error) bool {
	code := listwatch.StatusCode(err)
	return errors.Is(err, wire.ErrTooLarge) || (code/100 == 4 && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout)
}

func (l *listing) page(ctx context.Context, limit int, token string) (page Page, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer l.ticket.Guard(4*l.m.timing.Timeout(), cancel)()
	if err := l.ticket.Proceed(ctx); err != nil {
		return page, err
	}
	add := func(encoding store.Encoding, raw []byte) error { return l.add(ctx, encoding, raw) }
	page, err = l.source().page(ctx, limit, token, l.ticket, add)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return page, err
}

// stream reads a streaming list up to the bookmark that ends it.
func (l *listing) stream(ctx context.Context) (_ *watch, version string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	// The guard is short, because an API that ignores the request never sends the bookmark.
	defer l.ticket.Guard(l.m.timing.Timeout()/2, cancel)()
	var w *watch
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
			cancel(nil)
		}
		if err != nil && w != nil {
			w.close()
		}
	}()
	if err := l.ticket.Proceed(ctx); err != nil {
		return nil, "", err
	}
	w, err = l.openWatch(ctx, "")
	if err != nil {
		return nil, "", err
	}
	for {
		eventType, raw, err := w.events.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, "", errClosedEarly
		case err != nil:
		case eventType == wire.Added:
			err = l.add(ctx, w.Encoding, raw)
		case eventType != wire.Bookmark:
			err = wire.Malformed("a change came before the end of a streaming list")
		default:
			var ended bool
			version, ended, err = digest.Bookmark(w.Encoding, raw)
			if ended && version == "" {
				err = wire.Malformed("a streaming list ends with no version")
			} else if ended {
				return w, version, nil
			}
		}
		if err != nil {
			return nil, "", err
		}
	}
}

func (l *listing) noteStreamFailure(err error) {
	switch listwatch.StatusCode(err) {
	case http.StatusUnauthorized, http.StatusNotFound, http.StatusTooManyRequests:
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		l.noStreaming = true
		if isCoreStorage(l.typ) {
			l.m.streamingRefused.Store(true)
		}
	default:
		l.noStreaming = l.noStreaming || !wire.IsConnectionError(err)
	}
}

// mayHide applies resource.respectRBAC to a kind that is forbidden.
func (f *feed) mayHide(ctx context.Context) bool {
	if mode := f.m.cfg.Digester.Settings.RespectRBAC; mode != "strict" {
		return mode == "normal"
	}
	ctx, cancel := context.WithTimeout(ctx, f.m.timing.Timeout())
	defer cancel()
	const review = `{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview",` +
		`"spec":{"resourceAttributes":{"verb":"list","group":%q,"resource":%q,"namespace":%q}}}`
	answer, _, err := f.connection().Fetch(ctx, apiclient.Request{
		Path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
		Body: fmt.Sprintf(review, f.typ.Group, f.typ.Resource, f.scope.Namespace),
	})
	return err == nil && gjson.GetBytes(answer, "status.allowed").Type == gjson.False
}
