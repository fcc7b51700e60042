// Package kubectl tests the hub's Kubernetes API with a real kubectl and
// client-go, against what real API servers hold.
package kubectl

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
)

func TestMain(m *testing.M) { harness.Main(m) }

const clusterAnnotation = "shoal-fleet.github.io/cluster"

// world has three clusters on two API servers: staging, prod, and team, which
// is two namespaces of prod behind a proxy. Staging is also the management cluster.
type world struct {
	staging, prod *harness.Cluster
	team          *harness.Proxy
	hub           *harness.Member
	kubectl
}

const fixtures = `
{apiVersion: example.com/v1, kind: Widget, metadata: {name: large, namespace: shop}, spec: {serial: 9007199254740993}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: first, namespace: team-a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: second, namespace: team-b}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: excluded, namespace: shop}, spec: {limits: []}}
`

var shared = harness.Share(func(t harness.TB) *world {
	clusters := harness.StartClusters(t, 2, harness.ClusterOptions{Etcd: harness.StartEtcd(t, harness.EtcdOptions{})})
	w := &world{staging: clusters[0], prod: clusters[1], team: clusters[1].Proxy(t, fault.Options{})}
	w.prod.InstallCRD(t, "example.com/v1", "Widget")
	w.staging.Apply(t, sample.App{Name: "shop", Namespace: "shop", Revision: 2, Replicas: 3}.Objects())
	w.prod.Apply(t, sample.Nodes(2), sample.App{Name: "shop", Namespace: "shop"}.Objects(),
		sample.App{Name: "mailer", Namespace: "mail", State: sample.CrashLooping}.Objects(), fixtures)
	w.staging.SetSettings(t, harness.DefaultNamespace, map[string]string{"resource.exclusions": `[{apiGroups: [""], kinds: [LimitRange]}]`})
	w.staging.Register(t, harness.Registration{ID: "staging", Endpoint: w.staging.Endpoint})
	w.staging.Register(t, harness.Registration{ID: "prod", Endpoint: w.prod.Endpoint})
	w.staging.Register(t, harness.Registration{ID: "team", Endpoint: w.team.Endpoint, Namespaces: []string{"team-a", "team-b"}})
	fleet := harness.NewFleet(t, harness.FleetOptions{Management: w.staging})
	w.hub = fleet.StartHub(t, "hub")
	fleet.StartAgent(t, "agent-1")
	w.hub.WaitSettled(t, 1, 3)
	w.kubectl = newKubectl(t, "--server="+w.hub.URL)
	return w
})

// kubectl has the kubeconfig that shoal wrote, and a discovery cache of its own.
type kubectl struct{ path, kubeconfig, cache string }

func newKubectl(t harness.TB, shoalFlags ...string) kubectl {
	t.Helper()
	dir := harness.TempDir(t)
	k := kubectl{harness.Tool(t, "kubectl"), filepath.Join(dir, "fleet.yaml"), filepath.Join(dir, "cache")}
	harness.Eventually(t, "shoal kubeconfig", func() error {
		return outcome(harness.Shoal(t, append(shoalFlags, "kubeconfig", "--file="+k.kubeconfig)...), 0)
	})
	return k
}

// command splits its words at spaces.
func (k kubectl) command(words string) *exec.Cmd {
	return harness.Command(k.path, append([]string{"--kubeconfig=" + k.kubeconfig, "--cache-dir=" + k.cache}, strings.Fields(words)...)...)
}

// expect runs kubectl, and checks its exit status and pieces of its output.
func (k kubectl) expect(t *testing.T, words string, code int, texts ...string) harness.Result {
	t.Helper()
	r := harness.Exec(t, k.command(words))
	if err := outcome(r, code, texts...); err != nil {
		t.Errorf("kubectl %s: %v", words, err)
	}
	return r
}

// outcome compares with runs of spaces closed up.
func outcome(r harness.Result, code int, texts ...string) error {
	output := strings.Join(strings.Fields(r.Stdout+r.Stderr), " ")
	for _, text := range append(texts, "") {
		if r.ExitCode != code || !strings.Contains(output, text) {
			return fmt.Errorf("want status %d and %q, got %d:\n%s%s", code, text, r.ExitCode, r.Stdout, r.Stderr)
		}
	}
	return nil
}

// rows returns the first cells of each line.
func rows(output string, cells int) (all []string) {
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) >= cells {
			all = append(all, strings.Join(words[:cells], " "))
		}
	}
	return all
}

func (k kubectl) objects(t *testing.T, words string) []harness.Object {
	t.Helper()
	var list struct{ Items []harness.Object }
	if err := json.Unmarshal([]byte(k.expect(t, words+" -o json", 0).Stdout), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items
}

// fleetRows gives "NAMESPACE CLUSTER NAME" for the Pods that the API servers select.
func (w *world) fleetRows(t *testing.T, selectors string) (all []string) {
	t.Helper()
	for id, cluster := range map[string]*harness.Cluster{"staging": w.staging, "prod": w.prod} {
		direct := kubectl{w.path, cluster.Kubeconfig(t), w.cache}
		for _, pod := range direct.objects(t, "get pods -A "+selectors) {
			all = append(all, pod.GetNamespace()+" "+id+" "+pod.GetName())
		}
	}
	return all
}

func sameSet(t *testing.T, got, want []string) {
	t.Helper()
	slices.Sort(got)
	if slices.Sort(want); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func configMap(namespace, name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {value: %q}}", namespace, name, value)
}
