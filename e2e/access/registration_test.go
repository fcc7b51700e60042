package access_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

// awaitCluster waits for a cluster's state, and returns its connection's message.
func (f *fleet) awaitCluster(t *testing.T, id, state string) string {
	t.Helper()
	var cluster protocol.Cluster
	harness.Eventually(t, id+" to be "+state, func() error {
		if err := f.admin().Get("/v1/clusters/"+id, &cluster); err != nil || cluster.State == state {
			return err
		}
		return fmt.Errorf("%v", &cluster)
	})
	return cluster.Info.ConnectionState.Message
}

func TestChangingTheServerNeedsCredentialsAgain(t *testing.T) {
	t.Parallel()
	f := startHub(t)
	f.members.StartAgent(t, "agent")
	operator := f.as(f.account(t, "operator", rule("clusters", "create, update, delete")))
	first, second := f.Proxy(t, fault.Options{}), f.Proxy(t, fault.Options{})
	var created protocol.Cluster
	must(t, operator.Post("/v1/clusters", map[string]any{
		"server": first.Endpoint.URL, "namespaces": []string{"default"},
		"config": map[string]any{"bearerToken": f.Token, "tlsClientConfig": map[string][]byte{"caData": f.CAData}},
	}, &created))
	f.awaitCluster(t, created.Id, "Synced")
	path := "/v1/clusters/" + created.Id

	for _, change := range []string{
		fmt.Sprintf(`{"server": %q}`, second.Endpoint.URL),
		fmt.Sprintf(`{"config": {"proxyUrl": %q}}`, second.Endpoint.URL),
		`{"config": {"tlsClientConfig": {"insecure": true, "caData": null}}}`,
	} {
		refused(t, operator.Do(http.MethodPatch, path, change, nil), http.StatusBadRequest, "send credentials")
	}
	must(t, operator.Do(http.MethodPatch, path, map[string]any{"server": second.Endpoint.URL, "config": map[string]string{"bearerToken": "for-the-second"}}, nil))
	f.awaitCluster(t, created.Id, "Failed")
	requests := second.Requests(fault.Match{})
	if len(requests) == 0 {
		t.Error("the new server was not tried")
	}
	for _, request := range requests {
		if request.Header.Get("Authorization") != "Bearer for-the-second" {
			t.Errorf("%s did not carry the new token", request)
		}
	}
	must(t, operator.Post(path+":refresh", `{}`, nil))
	must(t, operator.Do(http.MethodDelete, path, nil, nil))

	f.hub.WaitForLog(t, `"audit":"delete"`)
	var want string
	for _, entry := range []string{"create changed", "update refused", "update refused", "update refused", "update changed", "refresh changed", "delete changed"} {
		want += fmt.Sprintf("%s %s system:serviceaccount:%s:operator\n", entry, created.Id, f.namespace)
	}
	if got := auditLog(f.hub); got != want {
		t.Errorf("the audit log is\n%swant\n%s", got, want)
	}
	if logs := f.hub.Logs(); strings.Contains(logs, f.Token) || strings.Contains(logs, "for-the-second") {
		t.Error("a token is in the log")
	}
}

func auditLog(hub *harness.Member) (entries string) {
	for line := range strings.Lines(hub.Logs()) {
		var entry struct{ Audit, Msg, Cluster, User string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Audit != "" {
			entries += fmt.Sprintln(entry.Audit, entry.Msg[strings.LastIndex(entry.Msg, " ")+1:], entry.Cluster, entry.User)
		}
	}
	return entries
}

func TestOnlyAllowedExecPluginsRun(t *testing.T) {
	t.Parallel()
	f, dir := startHub(t), t.TempDir()
	// A plugin leaves a file named after itself and its argument.
	script := fmt.Sprintf(`#!/bin/sh
: > "$0.ran-$1"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}'
`, f.Token)
	for _, name := range []string{"listed", "unlisted"} {
		must(t, os.Chmod(writeFile(t, dir, name, script), 0o700))
	}
	listed := filepath.Join(dir, "listed")
	for id, exec := range map[string]map[string]any{
		"allowed":     {"command": listed, "args": []string{"token"}},
		"command":     {"command": filepath.Join(dir, "unlisted"), "args": []string{"token"}},
		"argument":    {"command": listed, "args": []string{"other"}},
		"environment": {"command": listed, "args": []string{"renew"}, "env": map[string]string{"REGION": "north"}},
	} {
		exec["apiVersion"] = "client.authentication.k8s.io/v1"
		f.Register(t, harness.Registration{ID: id, Namespace: f.namespace, Endpoint: f.Proxy(t, fault.Options{}).WithToken(""),
			Namespaces: []string{"default"}, Config: map[string]any{"execProviderConfig": exec}})
	}
	f.members.StartAgent(t, "agent", "--allow-exec="+listed+" {token,renew}")

	f.awaitCluster(t, "allowed", "Synced")
	for _, id := range []string{"command", "argument", "environment"} {
		if message := f.awaitCluster(t, id, "Failed"); !strings.Contains(message, "--allow-exec") || !strings.Contains(message, id) {
			t.Errorf("%s: the message is %q", id, message)
		}
	}
	if ran, _ := filepath.Glob(filepath.Join(dir, "*.ran-*")); len(ran) != 1 || ran[0] != listed+".ran-token" {
		t.Errorf("these ran: %v", ran)
	}
}
