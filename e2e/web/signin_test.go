package web_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/internal/credentials"
	"github.com/shoal-fleet/shoal/internal/oidctest"
)

const (
	viewerToken = "token-of-the-viewer"
	accessRules = `
rules:
- {users: [viewer], rights: [view], clusters: [staging]}
- {groups: ["oidc:oncall"], rights: [view, read-manifests], clusters: ["*"]}
`
)

func TestSignIn(t *testing.T) {
	t.Parallel()
	p, provider := newPage(t), oidctest.New(t, "shoal")
	keys, accessFile := t.TempDir(), filepath.Join(t.TempDir(), "access.yaml")
	if err := credentials.Generate(keys, "web", []string{"127.0.0.1"}); err != nil {
		t.Fatal(err)
	}
	writeAccess := func(content string) {
		if err := os.WriteFile(accessFile, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	writeAccess("tokens: [{user: viewer, token: " + viewerToken + "}]" + accessRules)
	w := newWorld(t, harness.FleetOptions{
		Name: "web", Secure: true, Flags: []string{"--credentials-dir=" + keys},
		HubFlags: []string{"--access-file=" + accessFile, "--oidc-issuer=" + provider.Issuer, "--oidc-client-id=shoal"},
	})
	w.deploy(w.addCluster("staging", ""), sample.App{Name: "checkout"})
	w.addCluster("prod", "")
	w.StartAgent(t, "agent-1")
	home := "https://" + w.hub.HTTPAddr + "/"

	p.open(home)
	p.submit("token", "not-a-known-token")
	p.see(".signin [role=alert]", "did not accept the token")

	// A pasted token has its owner's rights and no more.
	p.submit("token", "  Bearer "+viewerToken+" ")
	p.see(tile("agent-1", "staging", "good"))
	p.seeNo("main", "prod")
	p.press("nav a", "Apps")
	p.press(".cell", "Healthy")
	p.press(".node[data-kind=Deployment]")
	p.see(".inspector .blank", "Access denied")
	if urls := p.eval("performance.getEntries().map((entry) => entry.name)"); !strings.Contains(urls, "/v1/status") || strings.Contains(urls, viewerToken) {
		t.Errorf("want requests to the API, none with the token in its URL; got %s", urls)
	}
	view := p.eval("location.href")

	writeAccess(accessRules)
	p.see(".signin [role=alert]", "did not accept the token")
	p.seeNo("main", "checkout")

	provider.SetDown(true)
	p.press("button.oidc")
	p.see(".signin [role=alert]", "identity provider")
	provider.SetDown(false)

	// Single sign-on comes back to the view that was open.
	provider.SignInAs(oidctest.Claims{"sub": "operator", "groups": []string{"oncall"}})
	p.press("button.oidc")
	p.see(".inspector .manifest", "kind: Deployment")
	if got := p.eval("location.href"); got != view {
		t.Errorf("after signing in, the URL is %s; want %s", got, view)
	}
	p.press("nav a", "Fleet")
	p.see(tile("agent-1", "prod"))

	p.press("button", "Sign out")
	p.see(".signin")
	p.open(home + "?code=unasked&state=unasked")
	p.see(".signin [role=alert]", "not started in this tab")
}
