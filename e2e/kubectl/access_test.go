package kubectl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/internal/credentials"
)

const (
	viewerToken = "token-of-the-viewer"
	readerToken = "token-of-the-reader"
	viewRules   = `
tokens: [{user: viewer, token: ` + viewerToken + `}, {user: reader, token: ` + readerToken + `}]
rules:
- {users: [viewer], rights: [view], clusters: [staging]}
- {users: [reader], rights: [view], clusters: ["*"]}
`
	readRule = "- {users: [reader], rights: [read-manifests], clusters: [prod]}\n"
)

func TestRightsOverTLS(t *testing.T) {
	t.Parallel()
	w := shared(t)
	keys, accessFile := t.TempDir(), filepath.Join(t.TempDir(), "access.yaml")
	if err := credentials.Generate(keys, "secure", []string{"127.0.0.1"}); err != nil {
		t.Fatal(err)
	}
	grant := func(rules string) {
		if err := os.WriteFile(accessFile, []byte(rules), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	grant(viewRules + readRule)
	fleet := harness.NewFleet(t, harness.FleetOptions{
		Management: w.staging, Name: "secure", Secure: true, Flags: []string{"--credentials-dir=" + keys}, HubFlags: []string{"--access-file=" + accessFile},
	})
	hub := fleet.StartHub(t, "hub")
	fleet.StartAgent(t, "agent-1")
	login := func(token string) kubectl {
		return newKubectl(t, "--server=https://"+hub.HTTPAddr, "--ca-file="+filepath.Join(keys, "ca.crt"), "--token="+token)
	}
	viewer, reader := login(viewerToken), login(readerToken)
	for _, id := range []string{"staging", "prod", "team"} {
		harness.Eventually(t, id+" to be served", func() error {
			return outcome(harness.Exec(t, reader.command("--context shoal-"+id+" get configmaps -A")), 0)
		})
	}

	harness.Eventually(t, "the viewer's table", func() error { return outcome(harness.Exec(t, viewer.command("get deployments -A")), 0, "shop") })
	sameSet(t, rows(viewer.expect(t, "get deployments -A --no-headers", 0).Stdout, 3), []string{"shop staging shop"})
	viewer.expect(t, "get widgets -A", 1, `doesn't have a resource type "widgets"`)
	for _, words := range []string{"deployments", "deployment shop", "deployments -w", "deployments --context shoal-staging", "deployment shop --context shoal-staging"} {
		viewer.expect(t, "get -n shop -o yaml "+words, 1, `(Forbidden): "viewer" lacks the right read-manifests`)
	}
	viewer.expect(t, "get pods --server https://"+hub.HTTPAddr+"/k8s/clusters/prod", 1, `lacks the right view on cluster "prod"`)
	viewer.expect(t, "get pods --token not-a-known-token-at-all", 1, "must be logged in")
	reader.expect(t, "get pods --as viewer", 1, "does not impersonate")

	some := reader.expect(t, "get deployments -A -o yaml", 0, clusterAnnotation+": prod", "Warning: cluster staging is left out: you lack the right read-manifests")
	if strings.Contains(some.Stdout, clusterAnnotation+": staging") {
		t.Errorf("the reader got a manifest of staging:\n%s", some.Stdout)
	}
	watch := harness.StartProcess(t, "kubectl", reader.command("--context shoal-prod get deployments -n mail -w -o yaml"))
	watch.WaitForLog(t, "name: mailer")
	grant(viewRules)
	watch.WaitForLog(t, "lacks the right read-manifests")
}
