package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/transport"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/internal/credentials"
)

const (
	insideVariable = "SHOAL_TEST_PRIVATE_NETWORK"
	// The addresses exist only in namespaces that the test makes.
	bridgeAddress = "10.77.0.1"
)

// inPrivateNetwork runs the calling test again in network and mount namespaces
// of its own, and reports whether this is that run.
func inPrivateNetwork(t *testing.T) bool {
	if os.Getenv(insideVariable) != "" {
		return true
	}
	unshare := []string{"--net", "--mount", "--propagation=private"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	if output, err := exec.Command("unshare", append(unshare, "ip", "link", "add", "probe", "type", "bridge")...).CombinedOutput(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs unshare, iproute2 and network namespaces: %v: %s", err, output)
		}
		t.Skipf("a partition needs unshare, iproute2 and the right to make network namespaces: %v: %s", err, output)
	}
	// Whatever must be downloaded or built has to be there before the network goes.
	harness.Tool(t, "kube-apiserver")
	harness.Tool(t, "etcd")
	harness.Program(t, "shoal-hub")
	programs := filepath.Dir(harness.Program(t, "shoal-agent"))
	inner := exec.Command("unshare", append(unshare, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	inner.Env = append(os.Environ(), insideVariable+"=1", "SHOAL_BIN_DIR="+programs)
	inner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := inner.CombinedOutput()
	if t.Log(strings.ReplaceAll(string(output), "\n", "\n| ")); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("the test failed in its namespaces: %v", err)
	}
	return false
}

func run(t *testing.T, format string, args ...any) {
	t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v: %s", words, err, output)
	}
}

var sides = map[string]string{"left": "10.77.0.2", "right": "10.77.0.3"}

func buildNetwork(t *testing.T) {
	if err := syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	run(t, "ip link set lo up")
	run(t, "ip link add switch up type bridge")
	run(t, "ip address add %s/24 dev switch", bridgeAddress)
	for side, address := range sides {
		run(t, "ip netns add %s", side)
		run(t, "ip link add %[1]s up master switch type veth peer name eth0 netns %[1]s", side)
		run(t, "ip -n %s address add %s/24 dev eth0", side, address)
		run(t, "ip -n %s link set eth0 up", side)
		run(t, "ip -n %s link set lo up", side)
	}
}

// partition silently drops what the sides send each other. Both still reach the API server.
func partition(t *testing.T, state string) {
	for side := range sides {
		run(t, "ip link set %s type bridge_slave isolated %s", side, state)
	}
}

func TestEveryClusterIsServedOnBothSidesOfAPartition(t *testing.T) {
	t.Parallel()
	if !inPrivateNetwork(t) {
		return
	}
	buildNetwork(t)
	w := &world{server: harness.StartCluster(t, harness.ClusterOptions{Hosts: []string{bridgeAddress}})}
	w.namespace = w.server.NewNamespace(t, "argocd")
	onBridge := func() fault.Options { return fault.Options{Addr: fmt.Sprint(bridgeAddress, ":", harness.FreePort(t))} }
	for range 6 {
		w.addSite(t, onBridge())
	}
	keys := t.TempDir()
	if err := credentials.Generate(keys, "split", []string{sides["left"], sides["right"]}); err != nil {
		t.Fatal(err)
	}
	w.Fleet = harness.NewFleet(t, harness.FleetOptions{
		Kubeconfig: w.server.Proxy(t, onBridge()).Kubeconfig(t), Namespace: w.namespace, Name: "split", Secure: true,
		Flags: []string{"--credentials-dir=" + keys}, AgentFlags: []string{"--min-agents=4"},
	})
	var hubs []harness.REST
	for side, address := range sides {
		place := harness.MemberOptions{Name: side + "-hub", Hub: true, Host: address, Prefix: []string{"ip", "netns", "exec", side}}
		w.hub = w.Add(place)
		w.hub.REST = harness.REST{URL: "https://" + w.hub.HTTPAddr, Client: loggedIn(t, keys, w.server.Token)}
		hubs = append(hubs, w.hub.REST)
		for i := range 2 {
			place.Name, place.Hub, place.Flags = fmt.Sprint(side, "-", i), false, []string{"--zone=" + side}
			w.Add(place)
		}
	}
	for _, m := range w.Members() {
		m.Start(t)
	}
	settleAll := func(agents int) {
		for _, hub := range hubs {
			hub.WaitSettled(t, agents, len(w.sites))
		}
	}
	settleAll(4)
	w.forgetRequests()

	traffic := w.startTraffic(t, hubs...)
	partition(t, "on")
	settleAll(2)
	w.expectCopies(t, 2)
	partition(t, "off")
	settleAll(4)
	traffic.expectNoFailures(t)
	w.expectCopies(t, 2)
	w.expectTrueTrees(t)
	w.expectNoRelists(t)
}

func loggedIn(t *testing.T, keys, token string) *http.Client {
	authority, err := os.ReadFile(filepath.Join(keys, "ca.crt"))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(authority) {
		t.Fatalf("reading the fleet's CA: %v", err)
	}
	plain := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	return &http.Client{Transport: transport.NewBearerAuthRoundTripper(token, plain)}
}
