package argocd_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/protocol"
)

// events reads /v1/watch as server-sent events.
type events struct {
	t     *testing.T
	lines *bufio.Scanner
}

// watch returns once the current state has passed.
func watch(t *testing.T, hub *harness.Member, query string) *events {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, hub.URL+"/v1/watch?"+query, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	equal(t, "Content-Type", response.Header.Get("Content-Type"), "text/event-stream")
	e := &events{t, bufio.NewScanner(response.Body)}
	e.skipTo("SYNCED")
	return e
}

func (e *events) next() string {
	e.t.Helper()
	for e.lines.Scan() {
		if data, found := strings.CutPrefix(e.lines.Text(), "data: "); found {
			var event protocol.WatchEvent
			must(e.t, protojson.Unmarshal([]byte(data), &event))
			apps := joined(event.AffectedApps, func(a *protocol.AffectedApp) string { return fmt.Sprintf("%s(root=%t)", a.Name, a.Root) })
			return strings.Join(strings.Fields(fmt.Sprintln(event.Type, event.Resource.GetName(), event.Cluster.GetName(), apps)), " ")
		}
	}
	e.t.Fatalf("the watch ended: %v", e.lines.Err())
	return ""
}

func (e *events) want(event string) {
	e.t.Helper()
	if got := e.next(); got != event {
		e.t.Fatalf("got the event %q, want %q", got, event)
	}
}

func (e *events) skipTo(event string) {
	e.t.Helper()
	for got := ""; got != event; {
		got = e.next()
	}
}

func TestChangesNameTheirApps(t *testing.T) {
	w, app := setup(t, "notify")
	changes := watch(t, w.hub, "topics=resources&namespace="+app)
	root := configMap(t, app, "root").of(app)
	w.Apply(t, root)
	changes.want("ADDED root " + app + "(root=true)")

	child := configMap(t, app, "child").ownedBy(root)
	w.Apply(t, child)
	changes.want("ADDED child " + app + "(root=false)")
	w.Patch(t, child, `{data: {a: b}}`)
	changes.want("MODIFIED child " + app + "(root=false)")
	w.Delete(t, child)
	changes.want("DELETED child " + app + "(root=false)")

	w.Apply(t, configMap(t, app, "root").of(app+"-new"))
	changes.want(fmt.Sprintf("MODIFIED root %[1]s(root=true) %[1]s-new(root=true)", app))
	w.Apply(t, configMap(t, app, "stray"))
	changes.want("ADDED stray")
}

func TestQuietUpdates(t *testing.T) {
	w, app := setup(t, "quiet")
	settings := object(t, "v1", "ConfigMap", app, "settings", "data: {heartbeat: first}").of(app)
	service := object(t, "v1", "Service", app, "web", "spec: {type: LoadBalancer, ports: [{port: 80}]}").of(app)
	endpoints := object(t, "v1", "Endpoints", app, "addresses", "").ownedBy(service)
	w.Apply(t, settings, service, endpoints)
	await(t, w.hub, treePath(app), treeNames, "ConfigMap/settings Endpoints/addresses Service/web")
	usual := watch(t, w.hub, "topics=resources&namespace="+app)
	all := watch(t, w.hub, "topics=resources&includeQuiet=true&namespace="+app)
	root := " " + app + "(root=true)"

	updated := w.Patch(t, settings, `{data: {heartbeat: second}}`)
	all.want("MODIFIED settings" + root)
	w.Patch(t, endpoints, `{subsets: [{addresses: [{ip: 10.1.1.1}], ports: [{port: 80}]}]}`)
	all.want("MODIFIED addresses")
	w.SetStatus(t, service, `{conditions: [{type: Seen, status: "True", reason: Seen, message: seen, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`)
	all.want("MODIFIED web" + root)
	w.Apply(t, configMap(t, app, "z-marker"))
	usual.want("ADDED z-marker")
	await(t, w.hub, objectPath("prod", "hierarchy", "cm", app, "settings"),
		func(h *protocol.Hierarchy) string { return h.Nodes[0].ResourceVersion }, updated.GetResourceVersion())

	// An ignored field that changes the health is news, as is any other field.
	w.SetStatus(t, service, `{loadBalancer: {ingress: [{hostname: lb.example.com}]}}`)
	usual.want("MODIFIED web" + root)
	w.Patch(t, settings, `{data: {mode: fast}}`)
	usual.want("MODIFIED settings" + root)
}
