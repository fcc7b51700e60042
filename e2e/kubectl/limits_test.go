package kubectl

import (
	"fmt"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
)

func TestFullObjectsOfTooManyClustersAreRefused(t *testing.T) {
	t.Parallel()
	const limit = 50
	server := shared(t).staging
	ns := server.NewNamespace(t, "wide")
	server.SetSettings(t, ns, map[string]string{"resource.inclusions": `[{apiGroups: [""], kinds: [ConfigMap]}]`})
	server.Apply(t, configMap(ns, "wanted", "1"))
	var last *harness.Object
	var proxy *harness.Proxy
	for i := range limit + 1 {
		proxy = server.Proxy(t, fault.Options{})
		last = server.Register(t, harness.Registration{ID: fmt.Sprint("c", i), Namespace: ns, Endpoint: proxy.Endpoint, Namespaces: []string{ns}})
	}
	fleet := harness.NewFleet(t, harness.FleetOptions{Management: server, Namespace: ns})
	hub := fleet.StartHub(t, "hub")
	fleet.StartAgent(t, "agent-1")
	hub.WaitSettled(t, 1, limit+1)
	k := newKubectl(t, "--server="+hub.URL)
	const get = "get configmaps -A --field-selector metadata.name=wanted"

	proxy.ResetLog()
	k.expect(t, get+" -o yaml", 1, "at most 50 clusters at once, and there are 51; name one cluster")
	if lists := proxy.Count(fault.Match{Verb: fault.AnyList, Resource: "configmaps"}); lists > 0 {
		t.Errorf("the refused request made %d lists", lists)
	}
	if table := rows(k.expect(t, get+" --no-headers", 0).Stdout, 3); len(table) != limit+1 {
		t.Errorf("the table has %d rows, want one for each of %d clusters", len(table), limit+1)
	}

	server.Delete(t, last)
	hub.WaitSettled(t, 1, limit)
	if objects := k.objects(t, get); len(objects) != limit {
		t.Errorf("got %d objects at the limit of %d clusters", len(objects), limit)
	}
}
