package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/protocol"
)

// scriptedHub gives the answers that a real fleet gives only at bad moments.
type scriptedHub struct {
	protocol.UnimplementedShoalServer
	protocol.UnimplementedReleasesServer
	apps    []*protocol.App
	missing []*protocol.MissingCluster
	gate    *protocol.Gate
	tree    *protocol.Tree
	// diffs are by cluster.
	diffs   map[string][]*protocol.ObjectDiff
	watches atomic.Int32
}

func (h *scriptedHub) ListClusters(_ context.Context, _ *protocol.ListClustersRequest) (*protocol.ListClustersResponse, error) {
	return &protocol.ListClustersResponse{Items: []*protocol.Cluster{{Id: "eu"}, {Id: "us", Name: "$(reboot)"}}}, nil
}

// ListApps gives one app a page.
func (h *scriptedHub) ListApps(_ context.Context, r *protocol.ListAppsRequest) (*protocol.ListAppsResponse, error) {
	at := len(r.PageToken)
	page := &protocol.ListAppsResponse{Items: h.apps[at:min(at+1, len(h.apps))], Missing: h.missing}
	if at+1 < len(h.apps) {
		page.NextPageToken = r.PageToken + "."
	}
	return page, nil
}

func (h *scriptedHub) GetTree(context.Context, *protocol.GetTreeRequest) (*protocol.Tree, error) {
	if h.tree != nil {
		return h.tree, nil
	}
	return nil, status.Error(codes.NotFound, "no such app\x1b[2J")
}

func (h *scriptedHub) Diff(_ context.Context, r *protocol.TargetsRequest) (*protocol.DiffResponse, error) {
	return &protocol.DiffResponse{Cluster: r.Cluster, Items: h.diffs[r.Cluster]}, nil
}

func (h *scriptedHub) GetGate(context.Context, *protocol.GateRequest) (*protocol.Gate, error) {
	return h.gate, nil
}

func (h *scriptedHub) Watch(_ *protocol.WatchRequest, stream protocol.Shoal_WatchServer) error {
	_ = stream.Send(&protocol.WatchEvent{Type: protocol.EventSynced})
	switch h.watches.Add(1) {
	case 1:
		return stream.Send(&protocol.WatchEvent{Type: protocol.EventReset})
	case 2:
		return status.Error(codes.Unavailable, "stopping")
	}
	return status.Error(codes.PermissionDenied, "the right was revoked")
}

func (h *scriptedHub) serve(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	protocol.RegisterShoalServer(server, h)
	protocol.RegisterReleasesServer(server, h)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "--server=http://" + listener.Addr().String()
}

// expect runs a command and returns all its output.
func expect(t *testing.T, wantCode int, wantText string, args ...string) string {
	t.Helper()
	for _, name := range []string{"SHOAL_SERVER", "SHOAL_TOKEN", "SHOAL_CA_FILE", "KUBERNETES_SERVICE_HOST"} {
		t.Setenv(name, "")
	}
	t.Setenv("KUBECONFIG", os.DevNull)
	var out strings.Builder
	if code := Run(t.Context(), "shoal", args, strings.NewReader(""), &out, &out); code != wantCode || !strings.Contains(out.String(), wantText) {
		t.Errorf("%v: want status %d and %q, got %d:\n%s", args, wantCode, wantText, code, &out)
	}
	if text := out.String(); strings.Contains(text, "rpc error") || strings.Contains(text, "\x1b") {
		t.Errorf("%v: jargon or an escape in %q", args, text)
	}
	return out.String()
}

func web(cluster, health string, expected bool, images ...string) *protocol.App {
	return &protocol.App{Name: "web", Cluster: cluster, Expected: expected, Images: images, Health: &protocol.Health{Status: health}, Freshness: &protocol.Freshness{}}
}

func TestWaitSumsUpALargeFleet(t *testing.T) {
	gate := &protocol.Gate{}
	for i := range 2000 {
		item := &protocol.GateItem{App: "web", Cluster: fmt.Sprint("edge-", i), Health: "Healthy", Ready: i%4 == 0}
		if !item.Ready {
			item.Health, item.Reason = "Unknown", fmt.Sprintf("the cluster cannot answer: dial tcp 10.0.0.1:%d: connection refused", i)
		}
		gate.Items = append(gate.Items, item)
	}
	server := (&scriptedHub{gate: gate}).serve(t)
	out := expect(t, 1, "500 of 2000 ready", "wait", "web", "--timeout=1ms", server)
	if len(out) > 2000 || !strings.Contains(out, "1500") || !strings.Contains(out, "connection refused") {
		t.Errorf("want a short summary with the count and the cause, got %d bytes:\n%.3000s", len(out), out)
	}
	expect(t, 1, "edge-1999", "wait", "web", "--timeout=0", "-o=wide", server)
}

func TestWatchStartsAgainUntilItIsRefused(t *testing.T) {
	out := expect(t, 2, "the right was revoked", "watch", "-o=json", (&scriptedHub{}).serve(t))
	if strings.Count(out, `"SYNCED"`) != 3 || strings.Count(out, `"RESET"`) != 2 {
		t.Errorf("want three states with a RESET between each:\n%s", out)
	}
}

func TestListsFollowPagesAndWarnOnce(t *testing.T) {
	hub := &scriptedHub{apps: []*protocol.App{web("eu", "Healthy", true), web("us", "Degraded", true)}, missing: []*protocol.MissingCluster{{Cluster: "ap", Reason: "slow"}}}
	if out := expect(t, 0, "Degraded", "apps", hub.serve(t)); strings.Count(out, "cluster ap is missing") != 1 {
		t.Errorf("want one warning:\n%s", out)
	}
}

func TestCSVIsOneTableOrRefused(t *testing.T) {
	app := web("eu", "Degraded", true, "a:1", "b:2")
	app.Health.Message = "=" + strings.Repeat("long ", 40)
	const header = "NAME,CLUSTER,HEALTH,NAMESPACE,SOURCE,APPLICATIONSET,IMAGES,MESSAGE\n"
	server := (&scriptedHub{apps: []*protocol.App{app}}).serve(t)
	expect(t, 0, header+`web,eu,Degraded,,,,"a:1,b:2",'`+app.Health.Message+"\n", "apps", "-o=csv", server)
	if out := expect(t, 0, header, "apps", "-o=csv", (&scriptedHub{}).serve(t)); out != header {
		t.Errorf("with no rows: %q", out)
	}
	for _, command := range []string{"status", "tree web", "wait web", "clusters eu", "clusters rm eu"} {
		expect(t, 2, "has no CSV", append(strings.Fields(command), "-o=csv", server)...)
	}
}

func TestAKindInTwoGroupsShowsItsGroup(t *testing.T) {
	const capi, cnpg = "cluster.x-k8s.io", "postgresql.cnpg.io"
	file := filepath.Join(t.TempDir(), "web.yaml")
	if err := os.WriteFile(file, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	nodes := []*protocol.ResourceNode{{Group: capi, Kind: "Cluster", Name: "db"}, {Group: cnpg, Kind: "Cluster", Name: "db"}}
	diffs := []*protocol.ObjectDiff{
		{Group: capi, Kind: "Cluster", Name: "db", Status: "Extra"}, {Group: cnpg, Kind: "Cluster", Name: "db", Status: "Extra"},
	}
	for name, hub := range map[string]*scriptedHub{
		"in one list": {tree: &protocol.Tree{Nodes: nodes}, diffs: map[string][]*protocol.ObjectDiff{"eu": diffs}},
		"in two lists": {
			tree:  &protocol.Tree{Nodes: nodes[:1], OrphanedNodes: nodes[1:]},
			diffs: map[string][]*protocol.ObjectDiff{"eu": diffs[:1], "us": diffs[1:]},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := hub.serve(t)
			for _, group := range []string{capi, cnpg} {
				expect(t, 0, "Cluster."+group+"/db", "tree", "web", server)
				expect(t, 1, "Cluster."+group+" db", "diff", "web", "--cluster=eu,us", "-f", file, server)
			}
		})
	}
}

func TestCompletionOffersOnlyHarmlessNames(t *testing.T) {
	server := (&scriptedHub{apps: []*protocol.App{web("eu", "Healthy", true)}}).serve(t)
	expect(t, 0, "web\n:4", "__complete", "tree", server, "w")
	if out := expect(t, 0, "eu\nus\n:4", "__complete", "search", server, "--cluster", ""); strings.Contains(out, "reboot") {
		t.Errorf("a command substitution is offered:\n%s", out)
	}
}

func TestErrorsGiveTheCauseAndTheRemedy(t *testing.T) {
	ok := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	ingress, secure, gone := httptest.NewServer(ok), httptest.NewTLSServer(ok), httptest.NewServer(ok)
	defer ingress.Close()
	defer secure.Close()
	gone.Close()
	hub := (&scriptedHub{}).serve(t)
	for command, want := range map[string]string{
		"status --server=" + ingress.URL:                                      "needs HTTP/2",
		"status --server=" + strings.Replace(ingress.URL, "http", "https", 1): "does not speak TLS",
		"status --server=" + secure.URL:                                       "--ca-file",
		"status --server=" + strings.Replace(secure.URL, "https", "http", 1):  "use https",
		"watch --server=" + gone.URL:                                          "nothing listens",
		"wait web --timeout=0 --server=" + gone.URL:                           "nothing listens",
		"status --server=127.0.0.1:1":                                         "http or https URL",
		"tree web " + hub:                                                     "error: no such app",
		"agents " + hub:                                                       "does not offer this",
		"status --token=é " + hub:                                             "is not a token",
		"status":                                                              "`shoal up` prints",
		"statsu":                                                              "did you mean status",
		"credentials make":                                                    "is not a command",
		"tree":                                                                "usage: shoal tree APP",
		"apps -o xml":                                                         "table, wide, csv, json or yaml",
		"wait web --cluster-selector=":                                        "is empty",
		"diff web":                                                            "-f FILE",
		"health -":                                                            "standard input has no objects",
		"up":                                                                  "make demo",
	} {
		expect(t, 2, want, strings.Fields(command)...)
	}
}

func TestKubeconfigIsPrivateAndReplacedOnlyOnRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	args := []string{"kubeconfig", "--file", path, (&scriptedHub{}).serve(t)}
	expect(t, 0, "2 clusters", append(args, "--token=first")...)
	expect(t, 2, "--force", append(args, "--token=second")...)
	if data, _ := os.ReadFile(path); !strings.Contains(string(data), "token: first") || !strings.Contains(string(data), "/k8s/clusters/eu") {
		t.Errorf("the file is:\n%s", data)
	}
	expect(t, 0, "2 clusters", append(args, "--token=third", "--force")...)
	data, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(string(data), "token: third") {
		t.Errorf("the file is %v (%v):\n%s", info, err, data)
	}
}
