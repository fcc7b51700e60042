package management

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

var errSilent = errors.New("the server did not answer in time")

// get passes a response's body to read. It gives up if the headers take longer
// than first, or if the body then stays silent for longer than between.
func (l *link) get(ctx context.Context, path string, query url.Values, first, between time.Duration, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var conn atomic.Pointer[net.Conn]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { conn.Store(&info.Conn) }})
	timer := time.AfterFunc(first, func() { cancel(errSilent) })
	defer timer.Stop()

	request := l.core.RESTClient().Get().AbsPath(path).MaxRetries(0)
	for key := range query {
		request.Param(key, query.Get(key))
	}
	body, err := request.Stream(ctx)
	if err == nil {
		err = read(&timedReader{body, timer, between})
		_ = body.Close()
	}
	if errors.Is(context.Cause(ctx), errSilent) {
		// HTTP/2 would send the next request down the same dead connection.
		if dead := conn.Load(); dead != nil {
			_ = (*dead).Close()
		}
		return errSilent
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // the URL differs with each try, and adds nothing
	}
	return err
}

// timedReader runs a timer only while it waits for the server.
type timedReader struct {
	source io.Reader
	timer  *time.Timer
	limit  time.Duration
}

func (r *timedReader) Read(p []byte) (int, error) {
	r.timer.Reset(r.limit)
	defer r.timer.Stop()
	return r.source.Read(p)
}
