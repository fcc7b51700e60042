package connector

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/shoal-fleet/shoal/internal/tunnel"
)

const (
	// streamWindow is the most that one answer of the API server piles up here.
	streamWindow     = 128 << 10
	agentTLSTimeout  = 30 * time.Second
	upstreamTimeout  = 10 * time.Second
	maxUpstreamIdles = 2
)

var (
	// requestHeaders leaves out Authorization and Impersonate-*, and whatever else may give a request another meaning.
	requestHeaders = []string{"Accept", "Accept-Encoding", "If-None-Match"}
	// answerHeaders leaves out cookies, which a proxy before the API server may take for a login.
	answerHeaders = []string{"Content-Type", "Content-Encoding", "Etag", "Retry-After"}
)

var quiet = log.New(io.Discard, "", 0)

// relay answers agents from the API server.
type relay struct {
	cluster     *rest.Config
	server      *url.URL
	rules       Rules
	certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

func newRelay(cluster *rest.Config, rules Rules, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)) (*relay, error) {
	server, _, err := rest.DefaultServerUrlFor(cluster)
	return &relay{cluster, server, rules, certificate}, err
}

// serve returns when the session ends.
func (r *relay) serve(session net.Listener) {
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		go r.serveAgent(stream)
	}
}

// serveAgent gives each connection of an agent one of its own to the API server.
// The agent takes an answer to a probe as proof that the watches beside it are alive, so they must share their fate all the way.
func (r *relay) serveAgent(stream net.Conn) {
	defer func() { _ = stream.Close() }()
	if _, err := stream.Write([]byte{tunnel.Ready}); err != nil {
		return
	}
	sockets := connrotation.NewDialer((&net.Dialer{Timeout: upstreamTimeout}).DialContext)
	defer sockets.CloseAll()
	ended := make(chan struct{})
	server := &http.Server{
		Handler: r.handler(sync.OnceValues(func() (http.RoundTripper, error) { return r.transport(sockets) })), ErrorLog: quiet,
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: r.certificate, SessionTicketsDisabled: true},
		ReadHeaderTimeout: agentTLSTimeout, HTTP2: &http.HTTP2Config{MaxReadFrameSize: 16 << 10},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(ended)
			}
		},
	}
	_ = server.ServeTLS(&oneConn{stream, stream.LocalAddr(), ended}, "", "")
}

func (r *relay) transport(sockets *connrotation.Dialer) (http.RoundTripper, error) {
	tlsConfig, err := rest.TLSConfigFor(r.cluster)
	if err != nil {
		return nil, err
	}
	proxy := r.cluster.Proxy
	if proxy == nil {
		proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	return rest.HTTPWrappersForConfig(r.cluster, &http.Transport{
		Proxy: proxy, DialContext: sockets.DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: upstreamTimeout,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: maxUpstreamIdles,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, MaxReadFrameSize: 16 << 10},
	})
}

func (r *relay) handler(transport func() (http.RoundTripper, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if err := r.rules.check(request); err != nil {
			writeStatus(w, http.StatusForbidden, metav1.StatusReasonForbidden, err)
			return
		}
		upstream, err := transport()
		if err != nil {
			writeUnreachable(w, err)
			return
		}
		response, err := upstream.RoundTrip(r.outbound(request))
		if err != nil {
			writeUnreachable(w, err)
			return
		}
		defer func() { _ = response.Body.Close() }()
		copyHeaders(w.Header(), response.Header, answerHeaders)
		w.WriteHeader(response.StatusCode)
		out := flushingWriter{w}
		if _, err := out.Write(nil); err != nil || tunnel.Copy(out, response.Body) != nil {
			// An answer that was cut short must not end like a whole one.
			panic(http.ErrAbortHandler)
		}
	})
}

// outbound takes only the path that was checked, the query and a few headers from the agent.
func (r *relay) outbound(request *http.Request) *http.Request {
	address := *r.server
	address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/")+request.URL.Path, ""
	address.RawQuery = request.URL.RawQuery
	out := &http.Request{Method: http.MethodGet, URL: &address, Header: http.Header{"User-Agent": {"shoal-connector"}}}
	copyHeaders(out.Header, request.Header, requestHeaders)
	return out.WithContext(request.Context())
}

func copyHeaders(to, from http.Header, names []string) {
	for _, name := range names {
		if values := from[name]; values != nil {
			to[name] = values
		}
	}
}

type flushingWriter struct{ http.ResponseWriter }

func (w flushingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(w.ResponseWriter).Flush()
}

func writeUnreachable(w http.ResponseWriter, cause error) {
	err := fmt.Errorf("the connector cannot reach its API server: %w", cause)
	writeStatus(w, http.StatusBadGateway, metav1.StatusReasonServiceUnavailable, err)
}

func writeStatus(w http.ResponseWriter, code int32, reason metav1.StatusReason, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
		Code: code, Reason: reason, Message: err.Error(),
	})
}

// oneConn is a listener that gives one connection, and ends with it.
type oneConn struct {
	conn  net.Conn
	addr  net.Addr
	ended <-chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.ended
	return nil, net.ErrClosed
}

func (l *oneConn) Addr() net.Addr { return l.addr }

func (l *oneConn) Close() error { return nil }
