// Package fault is a TLS proxy that stands in front of a real API server, logs
// what is asked of it, and breaks what a test tells it to.
//
// A [Rule] applies an [Action] to new requests. [Proxy.CloseWatches] and
// [Proxy.FailWatches] act on open ones. [Proxy.Freeze], [Proxy.Stall],
// [Proxy.Refuse] and [Proxy.UseBadCertificate] break the whole path until [Proxy.Heal].
package fault

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
)

// Options configures a proxy. The harness fills in all but the first two.
type Options struct {
	// HTTP1 turns HTTP/2 off toward clients.
	HTTP1 bool
	// Seed decides which requests a rule with a Probability hits.
	Seed uint64

	Addr        string
	Certificate tls.Certificate
	Upstream    string
	UpstreamCA  []byte
}

// Proxy is a running fault proxy.
type Proxy struct {
	ledger

	options     Options
	upstream    *url.URL
	transport   *http.Transport
	hangUp      context.CancelFunc
	server      *http.Server
	certificate atomic.Pointer[tls.Certificate]
	stalled     gate
	watches     sync.Map // Keys are *openWatch.

	network  sync.Mutex
	listener net.Listener // Nil while connections are refused.
	conns    map[*conn]struct{}
	frozen   bool
}

// Start listens and returns.
func Start(options Options) (*Proxy, error) {
	upstream, err := url.Parse(options.Upstream)
	if err != nil {
		return nil, fmt.Errorf("upstream: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(options.UpstreamCA)
	p := &Proxy{
		ledger:    ledger{random: rand.New(rand.NewPCG(options.Seed, 0))},
		options:   options,
		upstream:  upstream,
		transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true},
		conns:     map[*conn]struct{}{},
	}
	// An upstream connection may still be busy when the proxy closes, so closing the idle ones is not enough.
	open, hangUp := context.WithCancel(context.Background())
	p.hangUp = hangUp
	p.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		upstreamConn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(open, func() { _ = upstreamConn.Close() })
		}
		return upstreamConn, err
	}
	p.server = &http.Server{
		Handler:   http.HandlerFunc(p.serve),
		Protocols: new(http.Protocols),
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: 1000},
		ErrorLog:  log.New(io.Discard, "", 0), // Broken handshakes are the point here.
		TLSConfig: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.certificate.Load(), nil }},
	}
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetHTTP2(!options.HTTP1)
	if err := p.Heal(); err != nil {
		return nil, err
	}
	return p, nil
}

// Addr is the host:port that the proxy listens on.
func (p *Proxy) Addr() string {
	p.network.Lock()
	defer p.network.Unlock()
	return p.options.Addr
}

// Close stops the proxy and drops its connections.
func (p *Proxy) Close() {
	p.Refuse()
	_ = p.server.Close()
	p.hangUp()
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	action := p.admit(Classify(r))
	if !p.stalled.pass(r.Context().Done()) {
		return
	}
	if action == nil {
		p.forward(w, r)
		return
	}
	action(w, r, http.HandlerFunc(p.forward))
}
