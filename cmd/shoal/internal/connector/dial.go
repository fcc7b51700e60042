package connector

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/shoal-fleet/shoal/internal/textfile"
	"github.com/shoal-fleet/shoal/internal/tunnel"
)

var errSameHub = errors.New("there is a tunnel to this hub already")

// refusal is a hub's word that a claim will never do.
type refusal string

func (r refusal) Error() string { return string(r) }

// checkRoute finds what would make every dial fail.
func (c *Config) checkRoute() error {
	if len(c.Servers) == 0 {
		return errors.New("no hub is named; give its URL with --server")
	}
	for _, server := range c.Servers {
		if err := checkServer(server); err != nil {
			return err
		}
	}
	_, err := c.transport()
	return err
}

func checkServer(server string) error {
	address, err := url.Parse(server)
	if err != nil || address.Hostname() == "" || address.User != nil || address.RawQuery+address.Fragment != "" ||
		(address.Scheme != "https" && address.Scheme != "http") {
		return errors.New("--server is not a plain https URL; write it like https://shoal.example.com")
	}
	if host := address.Hostname(); address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("anyone on the way to %s could read this cluster; use https", server)
	}
	return nil
}

// transport reads the CA file each time, so that the hub's CA can change.
func (c *Config) transport() (*http.Transport, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if c.ProxyURL != "" {
		proxy, err := url.Parse(c.ProxyURL)
		if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
			return nil, errors.New("--proxy-url must be http://, https:// or socks5:// and a host")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if c.CAFile == "" {
		return transport, nil
	}
	text, err := textfile.Read(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("--ca-file %s holds no certificate; give it in PEM form", c.CAFile)
	}
	return transport, nil
}

// dial opens a WebSocket to a hub.
func (c *Config) dial(ctx context.Context, server string) (*websocket.Conn, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	// Whoever is at the other end may read the cluster, so it must be the server that was named.
	client := &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := &websocket.DialOptions{HTTPClient: client, Subprotocols: []string{tunnel.Protocol}}
	socket, response, err := websocket.Dial(ctx, strings.TrimRight(server, "/")+tunnel.Path, options) //nolint:bodyclose // Dial does
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return nil, fmt.Errorf("%w; give the CA of the hub or its ingress with --ca-file", err)
	case err != nil && response != nil && response.Body != nil:
		body, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return nil, fmt.Errorf("the answer is %s and not a WebSocket: %s", response.Status, strings.Join(strings.Fields(string(body)), " "))
	case err != nil:
		return nil, err
	case socket.Subprotocol() != tunnel.Protocol:
		return nil, errors.Join(fmt.Errorf("the server does not speak %s; upgrade the connector", tunnel.Protocol), socket.CloseNow())
	}
	socket.SetReadLimit(tunnel.MaxMessageBytes)
	return socket, nil
}

// open makes a tunnel to a hub that has none yet.
func (c *connector) open(ctx context.Context, server string) (*openTunnel, error) {
	ctx, cancel := context.WithTimeout(ctx, tunnel.HandshakeTimeout)
	defer cancel()
	socket, err := c.dial(ctx, server)
	if err != nil {
		return nil, err
	}
	opened, err := c.handshake(ctx, socket)
	if err != nil {
		_ = socket.CloseNow()
	}
	return opened, err
}

func (c *connector) handshake(ctx context.Context, socket *websocket.Conn) (*openTunnel, error) {
	var challenge tunnel.Challenge
	if err := wsjson.Read(ctx, socket, &challenge); err != nil {
		return nil, err
	}
	c.joining.Lock()
	defer c.joining.Unlock()
	c.mu.Lock()
	known := c.hubs[challenge.Hub]
	c.mu.Unlock()
	if known {
		return nil, errSameHub
	}
	claim, verdict := c.identity.claim(challenge), tunnel.Verdict{}
	if err := wsjson.Write(ctx, socket, claim); err != nil {
		return nil, err
	}
	if err := wsjson.Read(ctx, socket, &verdict); err != nil {
		return nil, err
	}
	switch {
	case verdict.Refused:
		return nil, refusal("hub " + challenge.Hub + " " + verdict.Error)
	case verdict.Error != "":
		return nil, fmt.Errorf("hub %s: %s", challenge.Hub, verdict.Error)
	case verdict.Key < 0 || verdict.Key >= len(claim.Proofs):
		return nil, fmt.Errorf("hub %s admitted a key that it was not shown", challenge.Hub)
	}
	key, err := c.identity.admitted(ctx, verdict.Key)
	if err != nil {
		c.Log.WithError(err).Warn("cannot drop the old key from the stored identity; it still works")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hubs[challenge.Hub], c.refusedSince = true, time.Time{}
	return &openTunnel{tunnel.OverWebSocket(socket, false), challenge.Hub, key, verdict.RenewIn}, nil
}
