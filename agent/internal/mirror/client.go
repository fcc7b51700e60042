package mirror

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const (
	// feedsPerLane stays under the 100 streams that servers commonly allow a connection.
	feedsPerLane = 80
	streamWindow = 1 << 20
	// ListBytes is the most that one list buffers, apart from an unusually large object.
	ListBytes = 2 * streamWindow

	jsonType     = "application/json"
	protobufType = "application/vnd.kubernetes.protobuf"
)

// client talks to one API server with one set of credentials.
type client struct {
	config *rest.Config

	mu     sync.Mutex
	lanes  []*lane
	closed bool
}

// lane is a transport of its own, which over HTTP/2 means a connection of its
// own. A probe on a lane thus speaks for the watches on it.
type lane struct {
	base      *url.URL
	transport http.RoundTripper
	gzip      bool
	err       error

	mu     sync.Mutex
	conns  map[net.Conn]struct{}
	closed bool
}

func newClient(config *rest.Config) *client {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = "shoal"
	}
	return &client{config: config}
}

func (c *client) lane(index int) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.lanes) <= index {
		c.lanes = append(c.lanes, nil)
	}
	// A lane that could not be built is tried again: its files may be there by now.
	if c.lanes[index] == nil || c.lanes[index].err != nil {
		l := &lane{conns: map[net.Conn]struct{}{}, gzip: !c.config.DisableCompression, closed: c.closed}
		l.err = l.connect(c.config)
		c.lanes[index] = l
	}
	return c.lanes[index]
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, l := range c.lanes {
		if l != nil {
			l.mu.Lock()
			l.closed = true
			l.mu.Unlock()
			l.hangUp()
		}
	}
}

func (l *lane) connect(config *rest.Config) (err error) {
	if l.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return err
	}
	transport := config.Transport
	if transport == nil {
		tlsConfig, err := rest.TLSConfigFor(config)
		if err != nil {
			return err
		}
		proxy := config.Proxy
		if proxy == nil {
			proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
		}
		// There is no IdleConnTimeout, whose timer would keep a closed connection in memory.
		transport = &http.Transport{
			Proxy:               proxy,
			DialContext:         l.dialer(config),
			TLSClientConfig:     tlsConfig,
			TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 8,
			HTTP2:               &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, MaxReadFrameSize: 16 << 10},
		}
	}
	l.transport, err = rest.HTTPWrappersForConfig(config, transport)
	return err
}

func (l *lane) dialer(config *rest.Config) func(context.Context, string, string) (net.Conn, error) {
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.closed {
			_ = conn.Close()
			return nil, net.ErrClosed
		}
		l.conns[conn] = struct{}{}
		return &laneConn{Conn: conn, lane: l}, nil
	}
}

type laneConn struct {
	net.Conn
	lane *lane
}

func (c *laneConn) Close() error {
	c.lane.mu.Lock()
	delete(c.lane.conns, c.Conn)
	c.lane.mu.Unlock()
	return c.Conn.Close()
}

// hangUp ends every request on the lane, also those that would wait for ever.
func (l *lane) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		_ = conn.Close()
	}
	clear(l.conns)
}

type request struct {
	path   string
	query  url.Values
	accept string
	gzip   bool
	// body makes the request a POST.
	body string
}

type response struct {
	body     io.ReadCloser
	encoding store.Encoding
	// conn is the connection that carried the request, if known.
	conn net.Conn
}

// do returns a successful response, an *apierrors.StatusError or a *linkError.
func (l *lane) do(ctx context.Context, r request) (*response, error) {
	if l.err != nil {
		return nil, &linkError{fmt.Errorf("the connection settings cannot be used: %w", l.err)}
	}
	address := *l.base
	address.Path, address.RawPath, address.RawQuery = path.Join("/", address.Path, r.path), "", r.query.Encode()
	result := &response{encoding: store.JSON}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { result.conn = info.Conn }})
	method, body := http.MethodGet, io.Reader(nil)
	if r.body != "" {
		method, body = http.MethodPost, strings.NewReader(r.body)
	}
	req, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, &linkError{err}
	}
	req.Header.Set("Accept", r.accept)
	if r.body != "" {
		req.Header.Set("Content-Type", jsonType)
	}
	if r.gzip && l.gzip {
		req.Header.Set("Accept-Encoding", "gzip")
	}
	resp, err := l.transport.RoundTrip(req) //nolint:bodyclose // the caller closes result.body
	if err != nil {
		return nil, &linkError{err}
	}
	result.body = resp.Body
	if resp.Header.Get("Content-Encoding") == "gzip" {
		result.body = &gzipBody{source: resp.Body}
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), protobufType) {
		result.encoding = store.Protobuf
	}
	if resp.StatusCode/100 != 2 {
		defer result.close()
		return nil, refusal(resp, result)
	}
	// The transport holds on to resp for as long as a watch lasts.
	resp.Header = nil
	return result, nil
}

func (r *response) close() { _ = r.body.Close() }

// fetch returns a whole JSON response.
func (l *lane) fetch(ctx context.Context, r request) ([]byte, net.Conn, error) {
	resp, err := l.do(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer resp.close()
	body, err := io.ReadAll(io.LimitReader(resp.body, maxObjectBytes+1))
	if err != nil {
		return nil, nil, &linkError{err}
	}
	if len(body) > maxObjectBytes {
		return nil, nil, errTooLarge
	}
	return body, resp.conn, nil
}

func accept(encoding store.Encoding) string {
	if encoding == store.Protobuf {
		return protobufType + ", " + jsonType
	}
	return jsonType
}

func collectionPath(t *store.Type, namespace string) string {
	prefix := "/apis/" + t.APIVersion()
	if t.Group == "" {
		prefix = "/api/" + t.Version
	}
	if namespace != "" {
		prefix += "/namespaces/" + namespace
	}
	return prefix + "/" + t.Resource
}
