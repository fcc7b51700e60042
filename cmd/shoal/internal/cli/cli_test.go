package cli

import (
	"context"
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
	apps              []*protocol.App
	missing           []*protocol.MissingCluster
	pods              []*protocol.Resource
	treeHealth        string
	staleRegistration bool
	watches           atomic.Int32
}

func (h *scriptedHub) GetStatus(context.Context, *protocol.GetStatusRequest) (*protocol.Status, error) {
	return &protocol.Status{Registration: &protocol.Freshness{Stale: h.staleRegistration}}, nil
}

func (h *scriptedHub) ListClusters(_ context.Context, r *protocol.ListClustersRequest) (*protocol.ListClustersResponse, error) {
	if r.ClusterSelector == "env=none" {
		return &protocol.ListClustersResponse{}, nil
	}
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

func (h *scriptedHub) GetTree(_ context.Context, r *protocol.GetTreeRequest) (*protocol.Tree, error) {
	for _, app := range h.apps {
		if app.Name == r.App && app.Cluster == r.Cluster {
			tree := &protocol.Tree{Health: app.Health, Freshness: app.Freshness, Nodes: []*protocol.ResourceNode{{Kind: "Pod", Images: app.Images}}}
			if h.treeHealth != "" {
				tree.Health = &protocol.Health{Status: h.treeHealth}
			}
			return tree, nil
		}
	}
	return nil, status.Error(codes.NotFound, "no such app\x1b[2J")
}

func (h *scriptedHub) SearchResources(context.Context, *protocol.SearchRequest) (*protocol.SearchResponse, error) {
	return &protocol.SearchResponse{Items: h.pods}, nil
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
	if code := Run(t.Context(), args, strings.NewReader(""), &out, &out); code != wantCode || !strings.Contains(out.String(), wantText) {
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

func TestWaitCountsEveryDoubtAgainstTheRelease(t *testing.T) {
	type apps = []*protocol.App
	good, stale, mixed := web("eu", "Healthy", true, "example.com/web:2", "proxy:1"), web("us", "Healthy", true), web("eu", "Healthy", true, "web:1", "web:2")
	stale.Freshness.Stale = true
	silent := []*protocol.MissingCluster{{Cluster: "us", Reason: "unowned"}}
	oldPod := func(phase string) []*protocol.Resource {
		return []*protocol.Resource{{Kind: "Pod", Name: "old", Images: []string{"web:1"}, Summary: map[string]string{"phase": phase}}}
	}
	for name, c := range map[string]struct {
		hub  *scriptedHub
		flag string
		code int
		text string
	}{
		"ready":                      {&scriptedHub{apps: apps{good}}, "--image=web:2", 0, "1 of 1 ready"},
		"no app":                     {&scriptedHub{}, "", 1, "no app matches"},
		"no cluster":                 {&scriptedHub{}, "--cluster-selector=env=none", 1, "no cluster matches"},
		"unset variable":             {&scriptedHub{apps: apps{good}}, "--cluster-selector=", 2, "is empty"},
		"unset tag":                  {&scriptedHub{apps: apps{good}}, "--image=web:", 2, "empty name or version"},
		"absent from a match":        {&scriptedHub{apps: apps{good}}, "--cluster-selector=env=prod", 1, "not in this cluster"},
		"unhealthy on a later page":  {&scriptedHub{apps: apps{good, web("us", "Suspended", true)}}, "", 1, "1 of 2 ready"},
		"unhealthy but not expected": {&scriptedHub{apps: apps{good, web("us", "Degraded", false)}}, "", 0, "1 of 1 ready"},
		"unregistered destination":   {&scriptedHub{apps: apps{good, web("", "Unknown", true)}}, "", 1, "not a registered cluster"},
		"stale":                      {&scriptedHub{apps: apps{good, stale}}, "", 1, "stale"},
		"stale Applications":         {&scriptedHub{apps: apps{good}, staleRegistration: true}, "", 1, "stale"},
		"summary lags":               {&scriptedHub{apps: apps{good}, treeHealth: "Progressing"}, "", 1, "Progressing"},
		"silent destination":         {&scriptedHub{apps: apps{good, web("us", "Healthy", true)}, missing: silent}, "", 1, "unowned"},
		"silent bystander":           {&scriptedHub{apps: apps{good}, missing: silent}, "", 0, "1 of 1 ready"},
		"silent, no Application":     {&scriptedHub{apps: apps{web("eu", "Healthy", false)}, missing: silent}, "", 1, "unowned"},
		"other version":              {&scriptedHub{apps: apps{good}}, "--image=web:3", 1, "runs example.com/web:2, not web:3"},
		"old Pod running":            {&scriptedHub{apps: apps{mixed}, pods: oldPod("Running")}, "--image=web:2", 1, "Pod old"},
		"old Pod finished":           {&scriptedHub{apps: apps{mixed}, pods: oldPod("Succeeded")}, "--image=web:2", 0, "1 of 1 ready"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, c.code, c.text, strings.Fields("wait web --timeout=0 "+c.flag+" "+c.hub.serve(t))...)
		})
	}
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
		"apps -o xml":                                                         "table, wide, json or yaml",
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
