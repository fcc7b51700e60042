// Package apiclient makes requests to one API server over connections that the caller chooses.
package apiclient

import (
	"cmp"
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
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const (
	// StreamWindow is the most that one HTTP/2 response buffers.
	StreamWindow = 1 << 20

	jsonType     = "application/json"
	protobufType = "application/vnd.kubernetes.protobuf"
)

// Client talks to one API server with one set of credentials.
type Client struct {
	Config *rest.Config

	mu          sync.Mutex
	connections map[int]*Connection
	closed      bool
}

// Connection is a transport of its own. Over HTTP/2 that is one socket, so a
// probe on it speaks for the watches on it.
type Connection struct {
	base      *url.URL
	transport http.RoundTripper
	gzip      bool
	err       error
	sockets   *connrotation.ConnectionTracker

	mu     sync.Mutex
	closed bool
}

// New does no I/O.
func New(config *rest.Config) *Client {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = "shoal"
	}
	return &Client{Config: config, connections: map[int]*Connection{}}
}

// Connection returns the one with an index, and makes it if need be.
func (client *Client) Connection(index int) *Connection {
	client.mu.Lock()
	defer client.mu.Unlock()
	// One that could not be built is tried again: its files may be there by now.
	if client.connections[index] == nil || client.connections[index].err != nil {
		client.connections[index] = client.NewConnection()
		client.connections[index].closed = client.closed
	}
	return client.connections[index]
}

// NewConnection returns a connection that the caller must close.
func (client *Client) NewConnection() *Connection {
	c := &Connection{sockets: connrotation.NewConnectionTracker(), gzip: !client.Config.DisableCompression}
	c.err = c.connect(client.Config)
	return c
}

// Close ends every request, and refuses new ones.
func (client *Client) Close() {
	client.mu.Lock()
	defer client.mu.Unlock()
	client.closed = true
	for _, c := range client.connections {
		c.Close()
	}
}

func (c *Connection) connect(config *rest.Config) (err error) {
	c.base, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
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
			DialContext:         c.dialer(config),
			TLSClientConfig:     tlsConfig,
			TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 8,
			HTTP2:               &http.HTTP2Config{MaxReceiveBufferPerStream: StreamWindow, MaxReadFrameSize: 16 << 10},
		}
	}
	c.transport, err = rest.HTTPWrappersForConfig(config, transport)
	return err
}

func (c *Connection) dialer(config *rest.Config) func(context.Context, string, string) (net.Conn, error) {
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.closed {
			_ = conn.Close()
			return nil, net.ErrClosed
		}
		return c.sockets.Track(conn), nil
	}
}

// Close ends every request, and refuses new ones.
func (c *Connection) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.HangUp()
}

// HangUp ends every request on the connection, also those that would wait for ever.
func (c *Connection) HangUp() { c.sockets.CloseAll() }

// Request is a GET, or a POST if it has a body.
type Request struct {
	Path, Body string
	Query      url.Values
	// Accept defaults to JSON.
	Accept string
	Gzip   bool
	// IfNoneMatch is an ETag, which makes an answer that has not changed a 304.
	IfNoneMatch string
}

// Response must be closed, unless it came with an error.
type Response struct {
	Body     io.ReadCloser
	Encoding store.Encoding
	// Socket carried the request, if that is known.
	Socket net.Conn
	HTTP1  bool
}

// Do returns a success, a connection error, or a refusal as an *apierrors.StatusError.
// A refusal has a response too, since it shows that the connection works.
func (c *Connection) Do(ctx context.Context, r Request) (*Response, error) {
	if c.err != nil {
		return nil, wire.ConnectionError(fmt.Errorf("the connection settings cannot be used: %w", c.err))
	}
	address := *c.base
	address.Path, address.RawPath, address.RawQuery = path.Join("/", address.Path, r.Path), "", r.Query.Encode()
	result := &Response{Encoding: store.JSON}
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { result.Socket = info.Conn }}
	method, body := http.MethodGet, io.Reader(nil)
	if r.Body != "" {
		method, body = http.MethodPost, strings.NewReader(r.Body)
	}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), method, address.String(), body)
	if err != nil {
		return nil, wire.ConnectionError(err)
	}
	req.Header.Set("Accept", cmp.Or(r.Accept, jsonType))
	if r.Body != "" {
		req.Header.Set("Content-Type", jsonType)
	}
	if r.IfNoneMatch != "" {
		req.Header.Set("If-None-Match", r.IfNoneMatch)
	}
	if r.Gzip && c.gzip {
		req.Header.Set("Accept-Encoding", "gzip")
	}
	resp, err := c.transport.RoundTrip(req) //nolint:bodyclose // the caller closes result.Body
	if err != nil {
		return nil, wire.ConnectionError(err)
	}
	if resp.Header.Get("Content-Encoding") == "gzip" {
		resp.Body = wire.Gunzip(resp.Body)
	}
	result.Body, result.HTTP1 = resp.Body, resp.ProtoMajor == 1
	if strings.HasPrefix(resp.Header.Get("Content-Type"), protobufType) {
		result.Encoding = store.Protobuf
	}
	if resp.StatusCode/100 != 2 {
		defer result.Close()
		return result, wire.Refusal(resp, result.Encoding)
	}
	// The transport holds on to resp for as long as a watch lasts.
	resp.Header = nil
	return result, nil
}

// Close ends the request.
func (r *Response) Close() { _ = r.Body.Close() }

// Fetch returns a whole JSON response.
func (c *Connection) Fetch(ctx context.Context, r Request) ([]byte, *Response, error) {
	resp, err := c.Do(ctx, r)
	if err != nil {
		return nil, resp, err
	}
	defer resp.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, wire.MaxObjectBytes+1))
	if err != nil {
		return nil, nil, wire.ConnectionError(err)
	}
	if len(body) > wire.MaxObjectBytes {
		return nil, nil, wire.ErrTooLarge
	}
	return body, resp, nil
}

// Discovery returns client-go's discovery client over this connection. It stores the ETag of the list of groups in etag.
func (c *Connection) Discovery(etag *string) (*discovery.DiscoveryClient, error) {
	if c.err != nil {
		return nil, c.err
	}
	return discovery.NewDiscoveryClientForConfigAndClient(
		&rest.Config{Host: c.base.String(), QPS: -1, WarningHandler: rest.NoWarnings{}},
		&http.Client{
			Transport:     etagRecorder{c.transport, etag},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		})
}

type etagRecorder struct {
	next http.RoundTripper
	etag *string
}

func (r etagRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err == nil && strings.HasSuffix(req.URL.Path, "/apis") {
		*r.etag = resp.Header.Get("ETag")
	}
	return resp, err
}

// Accept asks for an encoding, or else for JSON.
func Accept(encoding store.Encoding) string {
	if encoding == store.Protobuf {
		return protobufType + ", " + jsonType
	}
	return jsonType
}

// CollectionPath leads to the objects of a kind in one namespace, or in all.
func CollectionPath(t *store.Type, namespace string) string {
	prefix := "/apis/" + t.APIVersion()
	if t.Group == "" {
		prefix = "/api/" + t.Version
	}
	if namespace != "" {
		prefix += "/namespaces/" + namespace
	}
	return prefix + "/" + t.Resource
}
