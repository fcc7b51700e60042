package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const planted = "planted-secret"

func newSecret(name, server, config string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"server": []byte(server), "config": []byte(config)}}
}

func read(t *testing.T, server, config string) *Cluster {
	t.Helper()
	c, err := FromSecret(newSecret("c", server, config), Access{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNormalizeServer(t *testing.T) {
	for raw, want := range map[string]string{
		" HTTPS://API.Example.com:443//\r\n": "https://api.example.com", "example.com:6443/K8s/": "https://example.com:6443/K8s",
		"http://[0:0::1]:80": "http://[::1]", "": "", "ftp://a": "", "https://a:0": "", "https://a b": "", "https:/a": "",
		"https://u:" + planted + "@a": "", "https://u:" + planted: "", "https://a?t=" + planted: "",
	} {
		got, err := NormalizeServer(raw)
		if got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), planted) {
			t.Errorf("%q gave %q, %v; want %q", raw, got, err, want)
		}
	}
}

func FuzzNormalizeServer(f *testing.F) {
	f.Add("HTTPS://a_b.example.com.:443/x%2f/")
	f.Add("[::1]:6443")
	f.Fuzz(func(t *testing.T, raw string) {
		server, err := NormalizeServer(raw)
		if err != nil {
			return
		}
		if again, err := NormalizeServer(server); again != server {
			t.Errorf("%q became %q (%v)", server, again, err)
		}
		if name, _ := SecretName(raw); len(validation.IsDNS1123Subdomain(name)) > 0 {
			t.Errorf("%q is no name for a Secret", name)
		}
	})
}

func TestUntidySecretEqualsCleanOne(t *testing.T) {
	clean := read(t, "https://a", `{"bearerToken":"t"}`)
	if !clean.Equal(read(t, "\ufeffA/\r\n", "\ufeff{\r\n\"BearerToken\": \"t\\n\", \"other\": 1}")) {
		t.Error("spelling made a difference")
	}
	if clean.AccessHash() == read(t, "https://a", `{"bearerToken":"u"}`).AccessHash() {
		t.Error("a new token kept the hash")
	}
}

func TestCredentialsCannotBePrinted(t *testing.T) {
	secret := newSecret("c", "a", `{"bearerToken":"`+planted+`"}`)
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: planted}
	c, err := FromSecret(secret, Access{})
	data, _ := json.Marshal(c)
	if text := fmt.Sprintf("%+v %#v %s", c, c, data); err != nil || strings.Contains(text, planted) {
		t.Error(text, err)
	}
}

func TestBadConfigsAreExplained(t *testing.T) {
	for config, want := range map[string]string{
		"{\n\n@":                                "line 3",
		`["@"]`:                                 "not a JSON object",
		`{"bearerToken":["@"]}`:                 "bearerToken has the wrong type",
		`{"bearerToken":"@","username":"u"}`:    "both a token",
		`{"tlsClientConfig":{"keyData":"@"}}`:   "keyData is not the base64",
		`{"tlsClientConfig":{"caData":"YWJj"}}`: "no PEM certificate",
		`{"proxyUrl":"ftp://@"}`:                "proxy URL",
		`{"awsAuthConfig":{}}`:                  "clusterName",
		`{"execProviderConfig":{"command":"argocd-k8s-auth","args":["aws","--@"]}}`: "--cluster-name",
	} {
		_, err := FromSecret(newSecret("c", "a", strings.ReplaceAll(config, "@", planted)), Access{})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, planted) {
			t.Errorf("%s gave %q, want %q", config, text, want)
		}
	}
}

func TestOldestSecretWinsInAnyOrder(t *testing.T) {
	secrets := []*corev1.Secret{newSecret("a", "x", ""), newSecret("b", "X/", ""), newSecret("c", "x:443", ""), newSecret("local", InClusterServer, "{")}
	secrets[0].CreationTimestamp = metav1.Now()
	for range 2 {
		clusters, invalid := new(Resolver).Resolve(secrets, Local{Enabled: true})
		if len(clusters) != 1 || clusters[0].ID != "b" || len(invalid) != 3 || !strings.Contains(invalid[0].Reason, "by Secret b") {
			t.Errorf("got %v and %v", clusters, invalid)
		}
		slices.Reverse(secrets)
	}
}

func TestPolicy(t *testing.T) {
	policy := Policy{AllowExec: []string{"ZONE=eu-* login --cluster *", "any ..."}, MintFor: []string{"*.example.com"}}
	for _, test := range []struct{ server, config, want string }{
		{"a.example.com", `{"command":"login","args":["--cluster","x"],"env":{"ZONE":"eu-1"}}`, "<nil>"},
		{"a.example.com", `{"command":"any","args":["-x","y"]}`, "<nil>"},
		{"a.example.com", `{"command":"argocd-k8s-auth","args":["aws","--cluster-name=x"]}`, "<nil>"},
		{"a.example.com", `{"command":"./login"}`, "no rule"},
		{"a.example.com", `{"command":"login","args":["--cluster","-v"]}`, "argument 2"},
		{"a.example.com", `{"command":"login","args":["--cluster","x","y"]}`, "3 arguments"},
		{"a.example.com", `{"command":"any","env":{"PATH":"x"}}`, `"PATH"`},
		{"example.org/a.example.com", `{"command":"any"}`, "--mint-for"},
		{"a.example.com", `{"command":"any"},"proxyUrl":"http://example.org"`, "--mint-for"},
	} {
		if _, err := read(t, test.server, `{"execProviderConfig":`+test.config+`}`).RESTConfig(policy); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%v gave %v", test, err)
		}
	}
	for _, bad := range []Policy{{AllowExec: []string{"A=b"}}, {AllowExec: []string{"*"}}, {AllowExec: []string{"a ... b"}}, {MintFor: []string{"a/b"}}, {ExecTimeout: -1}} {
		if bad.Validate() == nil {
			t.Errorf("%+v is valid", bad)
		}
	}
	if got := (&Policy{ExecEnv: []string{"AZURE_*"}}).inherited([]string{"PATH=/bin", "TOKEN=x", "AZURE_ID=1"}); fmt.Sprint(got) != "[PATH=/bin AZURE_ID=1]" {
		t.Errorf("a plugin inherits %v", got)
	}
}

func TestCredentialsStayWithTheirServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == planted {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
	}))
	defer server.Close()
	config, _ := read(t, server.URL, `{"username":"u","password":"`+planted+`"}`).RESTConfig(Policy{})
	client, _ := rest.HTTPClientFor(config)
	if _, err := client.Get(server.URL); !strings.Contains(fmt.Sprint(err), "redirects to") { //nolint:bodyclose // it fails
		t.Errorf("got %v", err)
	}
}

func FuzzMovingDropsCredentials(f *testing.F) {
	for _, patch := range []string{`{"PROXYURL":"http://p"}`, `{"tlsClientConfig":{"Insecure":true},"username":"u"}`, `{"tlsClientConfig":{"serverName":"b"}}`, `{"bearerToken":null}`} {
		f.Add(patch)
	}
	f.Fuzz(func(t *testing.T, patch string) {
		secret := newSecret("c", "a", `{"BEARERTOKEN":"`+planted+`"}`)
		if strings.Contains(patch, planted) || (&Patch{Config: []byte(patch)}).apply(secret) != nil {
			return
		}
		after, err := parseConfig(secret.Data["config"])
		if err != nil || (!samePath(&Config{}, after) && strings.Contains(string(secret.Data["config"]), planted)) {
			t.Errorf("stored %s (%v)", secret.Data["config"], err)
		}
	})
}

const kubeconfigText = `clusters: [{name: c, cluster: {server: "https://a/"}}]
users: [{name: u, user: {tokenFile: token}}, {name: bad, user: {client-key-data: "!"}}, {name: e, user: {exec: {command: ./login}}}]
contexts:
- {name: a/b, context: {cluster: c, user: u}}
- {name: a-b, context: {cluster: c, user: e}}
- {name: broken, context: {cluster: c, user: bad}}
`

func TestKubeconfig(t *testing.T) {
	dir := t.TempDir()
	wide := []byte{0xff, 0xfe}
	for _, b := range []byte(strings.ReplaceAll(kubeconfigText, "\n", "\r\n")) {
		wide = append(wide, b, 0)
	}
	for name, data := range map[string]string{"one": string(wide), "token": "t\n", "two": "kind: config\ncontexts: [{name: broken, context: {cluster: c}}, {name: 7, context: {cluster: c}}]"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	t.Setenv("KUBECONFIG", strings.Join([]string{"one", "absent", "two"}, string(os.PathListSeparator)))
	config, err := LoadKubeconfig("")
	if err != nil {
		t.Fatal(err)
	}
	clusters, invalid := FromKubeconfig(config)
	if len(clusters) != 3 || len(invalid) != 1 || clusters[1].Name != "a-b" || !strings.HasPrefix(clusters[2].ID, "a-b-") {
		t.Fatalf("got %v and %v", clusters, invalid)
	}
	if _, err := clusters[1].RESTConfig(Policy{}); err != nil || clusters[2].access.open().BearerToken != "t" {
		t.Errorf("a trusted plugin gave %v, or the token file was not read", err)
	}
	if _, err := LoadKubeconfig("absent"); !errors.Is(err, ErrNoKubeconfig) {
		t.Errorf("a missing file gave %v", err)
	}
}

func FuzzKubeconfig(f *testing.F) {
	f.Add([]byte(kubeconfigText))
	f.Fuzz(func(t *testing.T, text []byte) {
		config := clientcmdapi.NewConfig()
		if mergeKubeconfig(config, text, "file") == nil && len(contextsByID(config)) != len(config.Contexts) {
			t.Error("two contexts share an ID")
		}
	})
}
