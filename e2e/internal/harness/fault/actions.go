package fault

import (
	"bytes"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

// Action handles a request that a rule hit. Calling next passes it to the API server.
type Action func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Then runs another action in place of next, as in Delay(time.Second).Then(Status(500)).
func (a Action) Then(b Action) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		a(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { b(w, r, next) }))
	}
}

// Handle answers with a handler of the test's own.
func Handle(handler http.HandlerFunc) Action {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) { handler(w, r) }
}

// Status answers with an HTTP status and a Kubernetes Status body.
func Status(code int) Action { return StatusMessage(code, injected(code)) }

// StatusMessage is [Status] with a chosen message.
func StatusMessage(code int, message string) Action {
	return Handle(func(w http.ResponseWriter, _ *http.Request) { kubewire.WriteStatus(w, code, message) })
}

// RetryAfter is [Status] with a Retry-After header.
func RetryAfter(code, seconds int) Action {
	return Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
		kubewire.WriteStatus(w, code, injected(code))
	})
}

// WatchError lets a watch open and then ends it with an ERROR event, in the
// encoding that the server chose. With 500, this is how a streaming list is refused.
func WatchError(code int) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, withWatchError(r, code))
	}
}

// ExpireContinue answers 410 to every page of a list but the first. To expire
// just one token, use Status(410) once, with When set to [HasContinue].
func ExpireContinue() Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !HasContinue(Classify(r)) {
			next.ServeHTTP(w, r)
			return
		}
		kubewire.WriteStatus(w, http.StatusGone, "the continue token is too old")
	}
}

// HasContinue matches the later pages of a list.
func HasContinue(r Request) bool { return r.Query.Get("continue") != "" }

// PageSize makes the server page lists in this size, so that a few objects need several pages.
func PageSize(items int) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		query := r.URL.Query()
		query.Set("limit", strconv.Itoa(items))
		if query.Get("resourceVersion") == "0" { // The server may ignore a limit at version 0.
			query.Del("resourceVersion")
		}
		r.URL.RawQuery = query.Encode()
		next.ServeHTTP(w, r)
	}
}

// Hang never answers.
func Hang() Action {
	return Handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

// Delay waits before it passes the request on.
func Delay(pause time.Duration) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-time.After(pause):
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// Hold passes the request on once release is closed.
func Hold(release <-chan struct{}) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-release:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// Cut breaks the stream after this many bytes of the uncompressed body.
func Cut(after int) Action {
	return damage(after, func(w http.ResponseWriter, _ []byte) error {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

// Truncate ends the body after this many bytes, as though it were complete.
func Truncate(after int) Action {
	return damage(after, func(http.ResponseWriter, []byte) error { return http.ErrContentLength })
}

// Garble turns the body to nonsense after this many bytes, and keeps its length.
func Garble(after int) Action {
	return damage(after, func(w http.ResponseWriter, rest []byte) error {
		_, err := w.Write(bytes.Repeat([]byte{0xff}, len(rest)))
		return err
	})
}

// damage passes the first bytes of a body, and hands the rest to spoil.
func damage(intact int, spoil func(w http.ResponseWriter, rest []byte) error) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Accept-Encoding")
		left := intact
		next.ServeHTTP(filteredWriter{w, func(data []byte) error {
			n := min(left, len(data))
			left -= n
			if _, err := w.Write(data[:n]); err != nil || n == len(data) {
				return err
			}
			return spoil(w, data[n:])
		}}, r)
	}
}

// AsJSON makes the server answer in plain JSON, as in AsJSON().Then(Rewrite(edit)).
// For discovery, that means the legacy form.
func AsJSON() Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Accept", kubewire.JSON)
		next.ServeHTTP(w, r)
	}
}

// Rewrite edits a whole uncompressed body, or each framed event of a watch.
// Returning nothing drops an event.
func Rewrite(edit func(body []byte) []byte) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Accept-Encoding")
		r.Header.Del("If-None-Match")
		if Classify(r).streams() {
			next.ServeHTTP(filteredWriter{w, func(event []byte) error {
				_, err := w.Write(edit(event))
				return err
			}}, r)
			return
		}
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, r)
		maps.Copy(w.Header(), recorded.Header())
		w.Header().Del("Etag")
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(edit(recorded.Body.Bytes()))
	}
}

type filteredWriter struct {
	http.ResponseWriter
	write func([]byte) error
}

func (f filteredWriter) Write(data []byte) (int, error) { return len(data), f.write(data) }

func (f filteredWriter) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func injected(code int) string { return http.StatusText(code) + " (injected by the fault proxy)" }
