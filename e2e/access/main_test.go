// Package access_test checks who is let in, and who is refused, by a fleet with
// real credentials and TLS whose logins and rights come from a real API server.
package access_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/testca"
	"github.com/shoal-fleet/shoal/internal/credentials"
	"github.com/shoal-fleet/shoal/protocol"
)

func TestMain(m *testing.M) { harness.Main(m) }

const fleetName = "secure"

// server is the management cluster. It also accepts service account tokens that signer signed.
type server struct {
	*harness.Cluster
	signer testca.Pair
}

var sharedServer = harness.Share(func(t harness.TB) *server {
	signer := testca.New().Pair
	keyFile := writeFile(t, harness.TempDir(t), "signer.key", string(signer.KeyPEM))
	return &server{harness.StartCluster(t, harness.ClusterOptions{Flags: []string{"--service-account-key-file=" + keyFile}}), signer}
})

// fleet is a hub with credentials, in a namespace of its own.
type fleet struct {
	*server
	members                   *harness.Fleet
	hub                       *harness.Member
	namespace, credentialsDir string
	tls                       *tls.Config
}

func startHub(t harness.TB, hubFlags ...string) *fleet {
	t.Helper()
	s := sharedServer(t)
	f := &fleet{server: s, namespace: s.NewNamespace(t, "fleet"), credentialsDir: newCredentials(t)}
	f.tls = trusting(t, readFile(t, f.credentialsDir, "ca.crt"))
	f.members = harness.NewFleet(t, harness.FleetOptions{
		Management: s.Cluster, Namespace: f.namespace, Name: fleetName, Secure: true, Flags: []string{"--credentials-dir=" + f.credentialsDir},
	})
	f.hub = f.members.StartHub(t, "hub", append([]string{"--rate-limit=100000", "--log-format=json"}, hubFlags...)...)
	return f
}

// twoClusters holds the namespaces "east" and "west" as clusters of the same names.
// Each has the apps "shop" and NAME-only. One more registration, "west-broken", is invalid.
var twoClusters = harness.Share(func(t harness.TB) *fleet {
	f := startHub(t)
	for _, name := range []string{"east", "west"} {
		f.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %[1]s, name: login, labels: {app.kubernetes.io/instance: shop}}
stringData: {password: current}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: %[1]s, name: settings, labels: {app.kubernetes.io/instance: %[1]s-only}}`, name))
		f.Register(t, harness.Registration{ID: name, Namespace: f.namespace, Endpoint: f.Proxy(t, fault.Options{}).Endpoint, Namespaces: []string{name}})
	}
	f.Register(t, harness.Registration{ID: "west-broken", Namespace: f.namespace})
	f.members.StartAgent(t, "agent")
	f.admin().WaitSettled(t, 1, 2)
	return f
})

func newCredentials(t harness.TB) string {
	t.Helper()
	dir := filepath.Join(harness.TempDir(t), "credentials")
	must(t, credentials.Generate(dir, fleetName, []string{"127.0.0.1"}))
	return dir
}

func trusting(t harness.TB, ca string) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(ca)) {
		t.Fatalf("the CA is not PEM")
	}
	return &tls.Config{RootCAs: roots}
}

// withHeaders adds headers to each request, on a connection of its own.
type withHeaders struct {
	tls     *tls.Config
	headers map[string]string
}

func (w withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range w.headers {
		request.Header.Set(name, value)
	}
	request.Host = w.headers["Host"]
	return (&http.Transport{TLSClientConfig: w.tls, DisableKeepAlives: true}).RoundTrip(request)
}

// as calls the hub with a token, or with none.
func (f *fleet) as(token string) harness.REST {
	headers := map[string]string{}
	if token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	return harness.REST{URL: "https://" + f.hub.HTTPAddr, Client: &http.Client{Transport: withHeaders{f.tls, headers}}}
}

func (f *fleet) admin() harness.REST { return f.as(f.Token) }

func (f *fleet) dial(t *testing.T, address, token string) *protocol.Client {
	t.Helper()
	client, err := protocol.Dial("https://"+address, protocol.ClientOptions{Token: token, TLS: f.tls})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// rule is an RBAC rule on Shoal's virtual resources.
func rule(resource, verbs string, clusters ...string) string {
	return fmt.Sprintf("{apiGroups: [shoal-fleet.github.io], resources: [%s], verbs: [%s], resourceNames: [%s]}", resource, verbs, strings.Join(clusters, ", "))
}

// account returns the token of a new service account that has these rules.
func (f *fleet) account(t *testing.T, name string, rules ...string) string {
	t.Helper()
	f.bind(t, name, "system:serviceaccount:"+f.namespace+":"+name, rules...)
	return f.ServiceAccountToken(t, f.namespace, name)
}

// bind returns once the API server applies the rules, since the hub remembers a refusal.
func (f *fleet) bind(t *testing.T, name, user string, rules ...string) {
	t.Helper()
	f.Apply(t, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: %[1]s, name: %[2]s}
rules: [%[4]s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[2]s}
subjects: [{kind: User, name: %[3]q}]`, f.namespace, name, user, strings.Join(append(rules, rule("markers", "get")), ", ")))
	harness.Eventually(t, "the role to apply", func() error {
		review := f.create(t, "/apis/authorization.k8s.io/v1/subjectaccessreviews", map[string]any{"user": user,
			"resourceAttributes": map[string]string{"namespace": f.namespace, "group": "shoal-fleet.github.io", "resource": "markers", "verb": "get"}})
		if review["allowed"] != true {
			return fmt.Errorf("%v", review)
		}
		return nil
	})
}

// create posts a spec to the API server, and returns the answer's status.
func (s *server) create(t *testing.T, path string, spec map[string]any) map[string]any {
	t.Helper()
	transport := withHeaders{trusting(t, string(s.CAData)), map[string]string{"Authorization": "Bearer " + s.Token}}
	var answer struct{ Status map[string]any }
	must(t, harness.REST{URL: s.URL, Client: &http.Client{Transport: transport}}.Post(path, map[string]any{"spec": spec}, &answer))
	return answer.Status
}

func readFile(t harness.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

// writeFile replaces a file in one step, and returns its path.
func writeFile(t harness.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

func must(t harness.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func refused(t *testing.T, err error, code int, text string) {
	t.Helper()
	if harness.StatusCode(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want HTTP %d with %q", err, code, text)
	}
}

func awaitRefusal(t *testing.T, code int, call func() error) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("HTTP ", code), func() error {
		if err := call(); harness.StatusCode(err) != code {
			return errors.Join(errors.New("the answer is another"), err)
		}
		return nil
	})
}
