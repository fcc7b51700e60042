// Package connect finds the hub, logs in to it, and puts failures into words.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/shoal-fleet/shoal/internal/textfile"
	"github.com/shoal-fleet/shoal/protocol"
)

// Options says where the hub is and how to log in.
type Options struct {
	Server, Token, TokenFile, CAFile  string
	Kubeconfig, Context, HubNamespace string
	ServiceAccount                    string
	RequestTimeout                    time.Duration
}

// RegisterFlags adds the options. The environment is read later, so that help never shows a token.
func (o *Options) RegisterFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Server, "server", "", "the hub's `URL` (SHOAL_SERVER); without it, port-forward through the kubeconfig")
	flags.StringVar(&o.Token, "token", "", "a bearer token for the hub (SHOAL_TOKEN)")
	flags.StringVar(&o.TokenFile, "token-file", "", "a `file` that holds the token")
	flags.StringVar(&o.CAFile, "ca-file", "", "a `file` of CA certificates that verify the hub (SHOAL_CA_FILE)")
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&o.Context, "context", "", "the kubeconfig context of the hub's cluster (default the current one)")
	flags.StringVar(&o.HubNamespace, "hub-namespace", "argocd", "the `namespace` of the hub's pods")
	flags.StringVar(&o.ServiceAccount, "as-service-account", "", "log in with a new token of this service `account` in the hub's namespace")
	flags.DurationVar(&o.RequestTimeout, "request-timeout", 30*time.Second, "how long one request may take")
}

// ServerURL returns the hub's address from the flag or the environment, or "".
func (o *Options) ServerURL() string {
	return strings.TrimRight(cmp.Or(strings.TrimSpace(o.Server), strings.TrimSpace(os.Getenv("SHOAL_SERVER"))), "/")
}

// Hub is a connection whose errors are of type *Error.
type Hub struct {
	*protocol.Client
	// CA is the PEM that verifies the hub, or nil for the system's roots.
	CA []byte

	url, name string
	tls       *tls.Config
	token     tokenSource
	timeout   time.Duration
	// tunnel is set where the hub is reached by port-forward.
	tunnel *hubCluster
}

// Open prepares a connection. Only a port-forward touches the network here.
func Open(ctx context.Context, o Options) (*Hub, error) {
	if o.RequestTimeout <= 0 {
		return nil, fmt.Errorf("--request-timeout is %s; give a time above zero, such as 30s", o.RequestTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, o.RequestTimeout)
	defer cancel()
	h := &Hub{url: o.ServerURL(), timeout: o.RequestTimeout, tls: &tls.Config{MinVersion: tls.VersionTLS12}}
	var err error
	h.token, err = o.tokenSource()
	if err != nil {
		return nil, err
	}
	if err := h.readCA(cmp.Or(o.CAFile, strings.TrimSpace(os.Getenv("SHOAL_CA_FILE")))); err != nil {
		return nil, err
	}
	if h.url == "" {
		err = h.openTunnel(ctx, o)
	} else {
		err = h.checkURL()
	}
	if err != nil {
		return nil, err
	}
	h.Client, err = protocol.Dial(h.url, protocol.ClientOptions{TLS: h.tls, DialOptions: h.dialOptions()})
	return h, err
}

func (h *Hub) dialOptions() []grpc.DialOption {
	retry := backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second}
	options := []grpc.DialOption{
		grpc.WithUnaryInterceptor(h.call), grpc.WithStreamInterceptor(h.stream),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 10 * time.Second}),
		// The most often that a gRPC server allows by default.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute}),
	}
	if h.tunnel != nil {
		dial := func(ctx context.Context, _ string) (net.Conn, error) { return h.tunnel.dial(ctx) }
		options = append(options, grpc.WithContextDialer(dial))
	}
	return options
}

func (h *Hub) checkURL() error {
	address, err := url.Parse(h.url)
	if err != nil || address.Hostname() == "" || address.User != nil || (address.Scheme != "http" && address.Scheme != "https") {
		return fmt.Errorf("--server (or SHOAL_SERVER) is not a plain http or https URL; " +
			"write it like https://shoal.example.com or http://127.0.0.1:8080")
	}
	if address.Path != "" || address.RawQuery != "" || address.Fragment != "" {
		return fmt.Errorf("--server (or SHOAL_SERVER) has a path, but the hub is served only at the root; use %s://%s",
			address.Scheme, address.Host)
	}
	host := address.Hostname()
	if address.Scheme == "http" && h.token != nil && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the token would travel unencrypted to %s; use https", h.url)
	}
	h.name = "the hub at " + h.url
	return nil
}

func (h *Hub) readCA(path string) error {
	if path == "" {
		return nil
	}
	pem, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("--ca-file: %w", err)
	} else if !h.trust(pem) {
		return fmt.Errorf("--ca-file: %s has no PEM certificate; give the fleet's ca.crt", path)
	}
	return nil
}

func (h *Hub) trust(pem []byte) bool {
	h.CA, h.tls.RootCAs = pem, x509.NewCertPool()
	return h.tls.RootCAs.AppendCertsFromPEM(pem)
}

// Token returns the token that requests carry, or "".
func (h *Hub) Token(ctx context.Context) (string, error) {
	if h.token == nil {
		return "", nil
	}
	return h.token(ctx)
}

// get makes one HTTP/1.1 request, with no token, by the same route as the calls.
func (h *Hub) get(ctx context.Context, path string, config *tls.Config) (*http.Response, error) {
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	if h.tunnel == nil {
		transport.Proxy = http.ProxyFromEnvironment
	} else {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return h.tunnel.dial(ctx) }
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url+path, nil)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(request)
}
