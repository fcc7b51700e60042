package main

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/e2e/internal/simulator"
	"github.com/shoal-fleet/shoal/protocol"
)

const accessFile = `
tokens:
- {user: admin, token: token-of-the-user-admin}
- {user: byNamespace, token: token-of-the-user-byNamespace}
- {user: byApp, token: token-of-the-user-byApp}
rules:
- {users: [admin], rights: ["*"], clusters: ["*"]}
- {users: [byNamespace], rights: ["*"], clusters: ["*"], namespaces: [%s]}
- {users: [byApp], rights: ["*"], clusters: ["*"], apps: [%s]}`

// measureTenants puts the same searches to a fleet as an admin, and as tenants who have a part of every cluster.
func measureTenants(t harness.TB, f figures) {
	const clusters, rounds = 100, 60
	app := sample.BenchmarkApp(0)
	// Each cluster has apps of this shape, under names of its own.
	apps := strings.TrimRight(app.Name, "0") + "*"
	options, logIn := secured(t, fmt.Sprintf(accessFile, app.Namespace, apps))
	r := startRigWith(t, slices.Repeat([]simulator.Size{{Objects: objectsPerCluster}}, clusters), agentCount, options)
	logIn(r.hub, "admin")
	r.awaitSync()

	times := map[string][]float64{}
	for range rounds {
		for name, query := range map[string]string{
			"Page": "kind=pods&pageSize=100", "Count": "countBy=kind", "Name": "countBy=cluster&name=" + apps,
		} {
			for _, user := range []string{"admin", "byNamespace", "byApp"} {
				logIn(r.hub, user)
				var text string
				times[user+name] = append(times[user+name], r.timed("/v1/resources?"+query, &text))
				answer := &protocol.SearchResponse{}
				r.check(protojson.Unmarshal([]byte(text), answer))
				if len(answer.Missing) > 0 || len(answer.Items)+len(answer.Counts) == 0 {
					r.Fatalf("%s searched for %s, and found nothing or missed clusters: %v", user, query, answer.Missing)
				}
			}
		}
	}
	for name, values := range times {
		f[name+"P50Millis"] = percentile(values, 50)
	}
}
