package harness

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/testca"
)

// These plugins wait for a controller or a kubelet, and there is none.
const disabledAdmission = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection,ResourceQuota,Priority,RuntimeClass"

// ClusterOptions configures [StartCluster]. The zero value is a good default.
type ClusterOptions struct {
	// Etcd is shared with other clusters. By default a cluster has its own.
	Etcd *Etcd
	// EtcdOptions configures the cluster's own etcd.
	EtcdOptions
	// Users maps each further user of the token file to its groups. See [Cluster.User].
	Users map[string][]string
	// Hosts are names or addresses that the serving certificate, which proxies
	// use too, covers besides loopback.
	Hosts []string
	// Flags are added to kube-apiserver's.
	Flags []string
}

// Cluster is a real kube-apiserver with RBAC. Its Endpoint is the administrator's.
type Cluster struct {
	Endpoint
	// Dynamic is the administrator's client, with no rate limit.
	Dynamic *dynamic.DynamicClient
	// CA signed the serving certificate, and the server accepts its client certificates.
	CA *testca.Authority

	options ClusterOptions
	etcd    *Etcd
	dir     string
	port    int
	serving testca.Pair
	tokens  map[string]string
	client  *http.Client
	process *Process
	apis    sync.Map // From schema.GroupVersionKind to servedAPI.
}

// StartCluster starts an API server and waits until it is ready.
func StartCluster(t TB, options ClusterOptions) *Cluster {
	t.Helper()
	return StartClusters(t, 1, options)[0]
}

// StartClusters starts several API servers at once.
func StartClusters(t TB, count int, options ClusterOptions) []*Cluster {
	t.Helper()
	clusters := make([]*Cluster, count)
	for i := range clusters {
		clusters[i] = newCluster(t, options)
		clusters[i].launch(t)
	}
	for _, c := range clusters {
		c.waitReady(t)
	}
	return clusters
}

func newCluster(t TB, options ClusterOptions) *Cluster {
	t.Helper()
	c := &Cluster{options: options, etcd: options.Etcd, CA: testca.New(), dir: TempDir(t), port: FreePort(t)}
	if c.etcd == nil {
		c.etcd = StartEtcd(t, options.EtcdOptions)
	}
	c.Endpoint = Endpoint{URL: "https://" + loopback(c.port), CAData: c.CA.CertPEM, Token: rand.Text()}
	c.serving = c.CA.Server(options.Hosts...)
	c.writeCredentials(t)

	var err error
	c.client, err = rest.HTTPClientFor(c.Config())
	must(t, err, "making an HTTP client")
	c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config(), c.client)
	must(t, err, "making a dynamic client")
	t.Cleanup(func() { c.process.finish(t) })
	return c
}

func (c *Cluster) writeCredentials(t TB) {
	t.Helper()
	tokenFile := fmt.Appendf(nil, "%s,admin,admin,system:masters\n", c.Token)
	c.tokens = map[string]string{}
	for user, groups := range c.options.Users {
		c.tokens[user] = rand.Text()
		tokenFile = fmt.Appendf(tokenFile, "%s,%s,%[2]s,%q\n", c.tokens[user], user, strings.Join(groups, ","))
	}
	for name, data := range map[string][]byte{
		"ca.crt": c.CA.CertPEM, "tls.crt": c.serving.CertPEM, "tls.key": c.serving.KeyPEM,
		"accounts.key": testca.New().KeyPEM, "tokens.csv": tokenFile,
	} {
		must(t, os.WriteFile(filepath.Join(c.dir, name), data, 0o600), "writing the API server's credentials")
	}
}

func (c *Cluster) launch(t TB) {
	t.Helper()
	cmd := Command(Tool(t, "kube-apiserver"), append([]string{
		"--etcd-servers=" + c.etcd.URL, "--etcd-prefix=/" + filepath.Base(c.dir),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(c.port),
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--client-ca-file=ca.crt",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=https://cluster.example.com", "--service-cluster-ip-range=10.96.0.0/16",
		"--endpoint-reconciler-type=none", "--disable-admission-plugins=" + disabledAdmission,
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--allow-privileged", "--profiling=false",
	}, c.options.Flags...)...)
	cmd.Dir = c.dir
	cmd.Env = append(cmd.Env, "GOGC=300") // Memory is cheaper than CPU where tests run.
	process, err := spawn("kube-apiserver", cmd)
	must(t, err, "starting kube-apiserver")
	c.process = process
}

func (c *Cluster) waitReady(t TB) {
	t.Helper()
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		c.process.waitUntil(t, "become ready", func() error { return probe(contextOf(t), c.client, c.URL+path) })
	}
}

// Stop kills the API server. Its data stays.
func (c *Cluster) Stop() { c.process.Kill() }

// Start brings a stopped API server back, with the same address and credentials.
func (c *Cluster) Start(t TB) {
	t.Helper()
	c.launch(t)
	c.waitReady(t)
}

// Restart is Stop and then Start.
func (c *Cluster) Restart(t TB) {
	t.Helper()
	c.Stop()
	c.Start(t)
}

// User returns the endpoint for one of ClusterOptions.Users.
func (c *Cluster) User(t TB, name string) Endpoint {
	t.Helper()
	token, ok := c.tokens[name]
	if !ok {
		t.Fatalf("user %q is not in ClusterOptions.Users", name)
	}
	return c.WithToken(token)
}

// Proxy is a fault proxy, with the administrator's way through it.
type Proxy struct {
	*fault.Proxy
	Endpoint
}

// Proxy puts a fault proxy with a URL of its own in front of the API server.
// Tokens pass through it; client certificates cannot.
func (c *Cluster) Proxy(t TB, options fault.Options) *Proxy {
	t.Helper()
	if options.Addr == "" {
		options.Addr = FreeAddr(t)
	}
	options.Upstream = cmp.Or(options.Upstream, c.URL)
	options.UpstreamCA, options.Certificate = c.CAData, c.serving.TLS()
	proxy, err := fault.Start(options)
	must(t, err, "starting a fault proxy")
	t.Cleanup(proxy.Close)
	return &Proxy{Proxy: proxy, Endpoint: Endpoint{URL: "https://" + proxy.Addr(), CAData: c.CAData, Token: c.Token}}
}
