package fault

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"

	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

// watchEnd is why the proxy ends a watch: with an ERROR event of this code, or cleanly if it is 0.
type watchEnd int

func (watchEnd) Error() string { return "the fault proxy ended the watch" }

type watchEndKey struct{}

func withWatchError(r *http.Request, code int) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), watchEndKey{}, watchEnd(code)))
}

type openWatch struct {
	request Request
	end     context.CancelCauseFunc
}

// OpenWatches counts the matching watches and streaming lists that are open now.
func (p *Proxy) OpenWatches(match Match) int { return p.eachWatch(match, func(*openWatch) {}) }

// CloseWatches ends the matching open watches cleanly, and says how many there were.
func (p *Proxy) CloseWatches(match Match) int { return p.FailWatches(match, 0) }

// FailWatches ends the matching open watches with an ERROR event, and says how many there were.
func (p *Proxy) FailWatches(match Match, code int) int {
	return p.eachWatch(match, func(watch *openWatch) {
		p.watches.Delete(watch)
		watch.end(watchEnd(code))
	})
}

func (p *Proxy) eachWatch(match Match, visit func(*openWatch)) (count int) {
	for key := range p.watches.Range {
		if watch := key.(*openWatch); match.matches(watch.request) {
			visit(watch)
			count++
		}
	}
	return count
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	request := Classify(r)
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	out := r.Clone(ctx)
	out.URL.Scheme, out.URL.Host, out.Host, out.RequestURI = p.upstream.Scheme, p.upstream.Host, "", ""
	if r.ContentLength == 0 {
		out.Body = nil
	}
	if request.streams() {
		out.Header.Del("Accept-Encoding") // Events must be readable here.
	}
	response, err := p.transport.RoundTrip(out)
	if err != nil {
		kubewire.WriteStatus(w, http.StatusBadGateway, "the fault proxy cannot reach the API server: "+err.Error())
		return
	}
	defer func() { _ = response.Body.Close() }()
	maps.Copy(w.Header(), response.Header)
	w.Header().Del("Content-Length") // An action may change the length.
	w.WriteHeader(response.StatusCode)

	if !request.streams() || response.StatusCode != http.StatusOK {
		chunk := make([]byte, 32<<10)
		p.relay(w, r, func() ([]byte, error) {
			n, err := response.Body.Read(chunk)
			return chunk[:n], err
		})
		return
	}
	if end, ok := ctx.Value(watchEndKey{}).(watchEnd); ok {
		cancel(end)
	}
	watch := &openWatch{request: request, end: cancel}
	p.watches.Store(watch, nil)
	defer p.watches.Delete(watch)
	_ = http.NewResponseController(w).Flush()
	p.relay(w, r, events(ctx, response))
}

// events reads whole events, so that an injected one never lands inside another.
func events(ctx context.Context, response *http.Response) func() ([]byte, error) {
	body, protobuf := bufio.NewReader(response.Body), kubewire.IsProtobuf(response.Header.Get("Content-Type"))
	return func() ([]byte, error) {
		event, err := kubewire.ReadEvent(body, protobuf)
		end, ended := errors.AsType[watchEnd](context.Cause(ctx))
		switch {
		case !ended:
			return event, err
		case end == 0:
			return nil, io.EOF
		default:
			return kubewire.ErrorEvent(protobuf, int(end), injected(int(end))), io.EOF
		}
	}
}

func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, read func() ([]byte, error)) {
	for {
		data, err := read()
		if !p.stalled.pass(r.Context().Done()) {
			return
		}
		if len(data) > 0 {
			if _, err := w.Write(data); err != nil {
				return
			}
			_ = http.NewResponseController(w).Flush()
		}
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			panic(http.ErrAbortHandler) // A broken answer must not look complete.
		}
	}
}
