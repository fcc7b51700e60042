package management

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shoal-fleet/shoal/internal/listwatch"
)

const jsonType = "application/json"

var errSilent = errors.New("the server did not answer in time")

// response is a body that gives up when the server stays silent. It must be closed.
type response struct {
	body   io.ReadCloser
	socket net.Conn
	ctx    context.Context
	cancel context.CancelCauseFunc
	// timer runs only while the response waits for the server.
	timer *time.Timer
	limit time.Duration
}

// get gives up if the headers take longer than first, or if the body then stays
// silent for longer than between. After an error, only the response's socket is of use.
func (l *link) get(ctx context.Context, path string, query url.Values, accept string, first, between time.Duration) (*response, error) {
	r := &response{body: http.NoBody, limit: between}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.timer = time.AfterFunc(first, func() { r.cancel(errSilent) })
	defer r.timer.Stop()
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { r.socket = info.Conn }}
	address := l.core.RESTClient().Get().AbsPath(path).URL()
	address.RawQuery = query.Encode()
	req := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{"Accept": {accept}, "User-Agent": {"shoal"}}}
	resp, err := l.RoundTrip(req.WithContext(httptrace.WithClientTrace(r.ctx, trace))) //nolint:bodyclose // r.close does
	if err == nil {
		r.body = resp.Body
		err = r.refusal(resp)
	}
	if err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
		r.close()
	}
	return r, err
}

// read gets a whole body, with the time that a list may take.
func (l *link) read(ctx context.Context, path string, query url.Values, accept string) ([]byte, error) {
	resp, err := l.get(ctx, path, query, accept, listLimit, silenceLimit)
	if err != nil {
		return nil, err
	}
	defer resp.close()
	return io.ReadAll(resp)
}

// refusal is nil for a success. Unlike client-go's errors, it keeps Retry-After whatever the body says.
func (r *response) refusal(resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	message := resp.Status
	if status := gjson.ParseBytes(body); status.Get("kind").Str == "Status" {
		message += ": " + status.Get("message").Str
	}
	seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
	details := &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(resp.StatusCode), Message: message, Details: details}}
}

func (r *response) Read(p []byte) (int, error) {
	r.timer.Reset(r.limit)
	defer r.timer.Stop()
	n, err := r.body.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
	}
	return n, err
}

func (r *response) close() {
	r.cancel(nil)
	_ = r.body.Close()
	// HTTP/2 would send the next request down the same dead connection.
	if errors.Is(context.Cause(r.ctx), errSilent) && r.socket != nil {
		_ = r.socket.Close()
	}
}

// probe returns the connection on which the server has answered, in whatever way,
// or nil. API Priority and Fairness never holds /livez up.
func (l *link) probe(ctx context.Context) (net.Conn, error) {
	r, err := l.get(ctx, "/livez", url.Values{"exclude": {"etcd"}}, jsonType, answerLimit, answerLimit)
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(r, 4<<10))
		r.close()
	}
	// The codes above 500 may be a proxy's, which says nothing for the server.
	if code := listwatch.StatusCode(err); (err != nil && code == 0) || code > http.StatusInternalServerError {
		return nil, err
	}
	return r.socket, err
}
