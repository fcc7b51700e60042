// Package argocd_test checks, through the built hub and against a real API
// server, that Shoal answers what Argo CD's live-state cache answers.
package argocd_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/protocol"
)

func TestMain(m *testing.M) { harness.Main(m) }

// world is the API server, and a fleet that holds all of it as cluster "prod".
// Tests that change settings or registrations start a fleet of their own.
type world struct {
	*harness.Cluster
	proxy      *harness.Proxy
	hub, agent *harness.Member
	// beforeCRDs is the status from before Argo CD's CRDs were installed.
	beforeCRDs *protocol.Status
}

var worldSettings = map[string]string{
	"application.allowedNodeLabels":                           "topology.kubernetes.io/zone",
	"resource.customLabels":                                   "team",
	"resource.exclusions":                                     `[{apiGroups: [""], kinds: [PodTemplate]}]`,
	"resource.sensitive.mask.annotations":                     "example.com/token",
	"resource.customizations.health.example.com_Widget":       `return {status = obj.spec.verdict, message = "judged by argocd-cm"}`,
	"resource.customizations.ignoreResourceUpdates.all":       `jsonPointers: [/status]`,
	"resource.customizations.ignoreResourceUpdates.ConfigMap": `jqPathExpressions: [.data.heartbeat]`,
}

var sharedWorld = harness.Share(func(t harness.TB) *world {
	w := &world{Cluster: harness.StartCluster(t, harness.ClusterOptions{}), beforeCRDs: &protocol.Status{}}
	for _, kind := range []string{"Widget", "Gadget", "Gizmo"} {
		w.InstallCRD(t, "example.com/v1", kind)
	}
	w.Apply(t, sample.Nodes(3), sample.App{Name: "early", Namespace: "early"}.Objects())
	w.SetSettings(t, harness.DefaultNamespace, worldSettings)
	w.proxy = w.Proxy(t, fault.Options{})
	w.Register(t, harness.Registration{ID: "prod", Name: "Production EU/1", Endpoint: w.proxy.Endpoint})

	fleet := harness.NewFleet(t, harness.FleetOptions{Management: w.Cluster, Flags: []string{"--log-level=debug"}, HubFlags: []string{noRateLimit}})
	w.hub, w.agent = fleet.StartHub(t, "hub"), fleet.StartAgent(t, "agent", "--argocd-metrics")
	w.hub.WaitSettled(t, 1, 1)
	must(t, w.hub.Get("/v1/status", w.beforeCRDs))
	w.InstallArgoCRDs(t)
	w.Apply(t, project(harness.DefaultNamespace, "default", openProject))
	return w
})

// noRateLimit lets the tests poll.
const noRateLimit = "--rate-limit=100000"

// setup gives a test the world and a namespace of its own, which also serves as an app's name.
func setup(t *testing.T, prefix string) (*world, string) {
	t.Helper()
	t.Parallel()
	w := sharedWorld(t)
	return w, w.NewNamespace(t, prefix)
}

// startFleet starts a hub and an agent whose Argo CD namespace is options.Namespace.
func (w *world) startFleet(t *testing.T, options harness.FleetOptions) (hub, agent *harness.Member) {
	t.Helper()
	options.Management = w.Cluster
	fleet := harness.NewFleet(t, options)
	return fleet.StartHub(t, "hub", noRateLimit), fleet.StartAgent(t, "agent")
}

// registerOnly registers, in a namespace, a cluster that is limited to that namespace.
func (w *world) registerOnly(t *testing.T, namespace, id string) *harness.Proxy {
	t.Helper()
	proxy := w.Proxy(t, fault.Options{})
	w.Register(t, harness.Registration{ID: id, Namespace: namespace, Endpoint: proxy.Endpoint, Namespaces: []string{namespace}})
	return proxy
}

func dial(t *testing.T, hub *harness.Member) *protocol.Client {
	t.Helper()
	client, err := protocol.Dial("http://"+hub.GRPCAddr, protocol.ClientOptions{})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func must(t harness.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func refused(t *testing.T, err error, code int, text string) {
	t.Helper()
	if harness.StatusCode(err) != code || !strings.Contains(strings.ReplaceAll(err.Error(), `\"`, `"`), text) {
		t.Errorf("got %v, want HTTP %d with %q", err, code, text)
	}
}

// await reads a path until its answer is described as wanted, and returns that answer.
func await[T any, P interface {
	*T
	proto.Message
}](t *testing.T, hub *harness.Member, path string, describe func(P) string, want string) P {
	t.Helper()
	var answer P
	harness.Eventually(t, path+" to give "+want, func() error {
		answer = new(T)
		if err := hub.Get(path, answer); err != nil {
			return err
		} else if got := describe(answer); got != want {
			return fmt.Errorf("it gives %s", got)
		}
		return nil
	})
	return answer
}

func treePath(app string) string { return "/v1/apps/" + app + "/tree" }

func objectPath(cluster, route, kind, namespace, name string) string {
	return "/v1/clusters/" + cluster + "/" + route + "?" + url.Values{"kind": {kind}, "namespace": {namespace}, "name": {name}}.Encode()
}

// names lists Kind/name, sorted.
func names[T interface {
	GetKind() string
	GetName() string
}](items []T) string {
	return joined(items, func(item T) string { return item.GetKind() + "/" + item.GetName() })
}

func joined[T any](items []T, describe func(T) string) string {
	var all []string
	for _, item := range items {
		all = append(all, describe(item))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func treeNames(tree *protocol.Tree) string             { return names(tree.Nodes) }
func treeHealth(tree *protocol.Tree) string            { return verdict(tree.Health) }
func hierarchyNames(h *protocol.Hierarchy) string      { return names(h.Nodes) }
func foundNames(found *protocol.SearchResponse) string { return names(found.Items) }

func verdict(health *protocol.Health) string {
	return strings.TrimSuffix(health.GetStatus()+": "+health.GetMessage(), ": ")
}

func node(t *testing.T, nodes []*protocol.ResourceNode, kind, name string) *protocol.ResourceNode {
	t.Helper()
	i := slices.IndexFunc(nodes, func(n *protocol.ResourceNode) bool { return n.Kind == kind && n.Name == name })
	if i < 0 {
		t.Fatalf("no %s/%s among %s", kind, name, names(nodes))
	}
	return nodes[i]
}
