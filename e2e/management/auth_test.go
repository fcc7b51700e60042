package management_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/armon/go-socks5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/registry"
)

func listNamespaces(t *testing.T, config *rest.Config) error {
	_, err := corev1client.NewForConfigOrDie(config).Namespaces().List(t.Context(), metav1.ListOptions{Limit: 1})
	return err
}

// pluginPrinting configures cat as a plugin, and returns a way to change its answer.
func pluginPrinting(t *testing.T, status map[string]string) (config map[string]any, set func(map[string]string)) {
	path := filepath.Join(t.TempDir(), "credential.json")
	set = func(status map[string]string) {
		data, err := json.Marshal(map[string]any{"kind": "ExecCredential", "status": status})
		must(t, err)
		must(t, os.WriteFile(path, data, 0o600))
	}
	set(status)
	return map[string]any{"execProviderConfig": map[string]any{"command": "cat", "args": []string{path}}}, set
}

func connect(t *testing.T, id string, r harness.Registration) *rest.Config {
	t.Helper()
	c := shared(t)
	r.ID, r.Namespace = "target", c.NewNamespace(t, "auth")
	c.Register(t, r)
	state := start(t, management.Config{Kubeconfig: c.Kubeconfig(t), Namespace: r.Namespace}).until(t, "a state", current)
	if len(state.Invalid) > 0 {
		t.Fatal(state.Invalid)
	}
	config, err := state.Cluster(id).RESTConfig(registry.Policy{AllowExec: []string{"cat *"}})
	must(t, err)
	return config
}

func TestStaticCredentials(t *testing.T) {
	t.Parallel()
	c := shared(t)
	admin, bare := c.CA.Client("admin", "system:masters"), harness.Endpoint{URL: c.URL, CAData: c.CAData}
	must(t, listNamespaces(t, connect(t, "target", harness.Registration{Endpoint: bare.WithToken(c.Token)})))
	must(t, listNamespaces(t, connect(t, "in-cluster", harness.Registration{Endpoint: bare})))
	must(t, listNamespaces(t, connect(t, "target", harness.Registration{Endpoint: harness.Endpoint{URL: c.URL, CAData: c.CAData, CertData: admin.CertPEM, KeyData: admin.KeyPEM}})))
	own := harness.Registration{Endpoint: harness.Endpoint{URL: registry.InClusterServer, Token: "wrong"}}
	if err := listNamespaces(t, connect(t, "target", own)); !apierrors.IsUnauthorized(err) {
		t.Errorf("an in-cluster Secret's own token should replace Shoal's, but got %v", err)
	}
}

func TestPluginCredentialsRenewAfterRefusal(t *testing.T) {
	t.Parallel()
	c := shared(t)
	admin := c.CA.Client("admin", "system:masters")
	for name, good := range map[string]map[string]string{
		"token":       {"token": c.Token},
		"certificate": {"clientCertificateData": string(admin.CertPEM), "clientKeyData": string(admin.KeyPEM)},
	} {
		plugin, set := pluginPrinting(t, map[string]string{"token": "revoked"})
		config := connect(t, "target", harness.Registration{Endpoint: harness.Endpoint{URL: c.URL, CAData: c.CAData}, Config: plugin})
		client := corev1client.NewForConfigOrDie(config).Namespaces()
		list := func() error { _, err := client.List(t.Context(), metav1.ListOptions{Limit: 1}); return err }
		if err := list(); !apierrors.IsUnauthorized(err) {
			t.Fatalf("a revoked token gave %v", err)
		}
		set(good)
		harness.Eventually(t, "the new "+name+" to be used", list)
	}
}

func TestProxyURL(t *testing.T) {
	t.Parallel()
	c := shared(t)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upstream, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer func() { _ = upstream.Close() }()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		tunnels.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client) }()
		_, _ = io.Copy(client, upstream)
	}))
	defer proxy.Close()
	must(t, listNamespaces(t, connect(t, "target", harness.Registration{Endpoint: c.Endpoint, Config: map[string]any{"proxyUrl": proxy.URL}})))
	if tunnels.Load() == 0 {
		t.Error("the request went round the proxy")
	}
}

func TestSOCKSProxyURL(t *testing.T) {
	t.Parallel()
	var tunnels atomic.Int32
	proxy, err := socks5.New(&socks5.Config{
		Credentials: socks5.StaticCredentials{"shoal": "password"},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			tunnels.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	go func() { _ = proxy.Serve(listener) }()
	config := map[string]any{"proxyUrl": "socks5://shoal:password@" + listener.Addr().String()}
	must(t, listNamespaces(t, connect(t, "target", harness.Registration{Endpoint: shared(t).Endpoint, Config: config})))
	if tunnels.Load() == 0 {
		t.Error("the request went round the proxy")
	}
}
