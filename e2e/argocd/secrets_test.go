package argocd_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/protocol"
)

func TestSecretValuesAndTokensAreNowhere(t *testing.T) {
	w, app := setup(t, "planted")
	value := "planted-" + rand.Text()
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	secret := func(name string) draft {
		return object(t, "v1", "Secret", app, name, "data: {password: "+encoded+"}").annotated("example.com/token", value).
			annotated("kubectl.kubernetes.io/last-applied-configuration", fmt.Sprintf(`{"kind":"Secret","data":{"password":%q},"stringData":{"plain":%q}}`, encoded, value))
	}
	tracked, untracked := secret("tracked").of(app), secret("untracked")
	w.Apply(t, tracked, untracked, object(t, "v1", "ConfigMap", app, "public", "data: {text: not-confidential}").of(app))
	await(t, w.hub, "/v1/resources?namespace="+app, foundNames, "ConfigMap/public Secret/tracked Secret/untracked")
	await(t, w.hub, treePath(app), treeNames, "ConfigMap/public Secret/tracked")

	places := map[string]string{}
	for _, path := range []string{
		treePath(app), "/v1/status", "/v1/clusters", "/v1/clusters/prod", "/v1/resources?kind=secrets", "/metrics",
		"/v1/clusters/prod/namespaces/" + app + "/top-level", objectPath("prod", "hierarchy", "Secret", app, "tracked"),
		objectPath("prod", "manifest", "Secret", app, "tracked"), objectPath("prod", "manifest", "Secret", app, "untracked"),
		objectPath("prod", "manifest", "Secret", "argocd", "prod"), "/k8s/clusters/prod/api/v1/secrets",
	} {
		var answer string
		must(t, w.hub.Get(path, &answer))
		places[path] = answer
	}
	for _, route := range []string{"live-objects", "diff"} {
		var answer string
		other := object(t, "v1", "Secret", app, "tracked", "stringData: {password: other}")
		must(t, w.hub.Post("/v1/apps/"+app+"/"+route, map[string]any{"targets": []draft{other, untracked}}, &answer))
		places[route] = answer
	}
	var metrics string
	must(t, w.agent.Get("/metrics", &metrics))
	places["the agent's metrics"], places["the agent's log"], places["the hub's log"] = metrics, w.agent.Logs(), w.hub.Logs()
	places["a snapshot"] = w.snapshotText(t, app, "argocd")

	for place, text := range places {
		for what, planted := range map[string]string{"the value": value, "the encoded value": encoded, "the cluster's token": w.Token} {
			if strings.Contains(text, planted) {
				t.Errorf("%s is in %s", what, place)
			}
		}
	}
	for _, kept := range []string{"not-confidential", "password"} {
		equal(t, "the snapshot shows "+kept, strings.Contains(places["a snapshot"], kept), true)
	}
	for _, name := range []string{"tracked", "untracked"} {
		await(t, w.hub, objectPath("prod", "manifest", "Secret", app, name),
			func(m *protocol.Manifest) string { return fmt.Sprint(m.Manifest.AsMap()["data"]) }, "map[password:++++++++]")
	}
}

// snapshotText is every record of a cache of some namespaces, uncompressed.
func (w *world) snapshotText(t *testing.T, namespaces ...string) string {
	t.Helper()
	manager := newManager(t, livestate.Options{})
	must(t, manager.SetSettings(worldSettings))
	cache, err := manager.Cache(livestate.Cluster{ID: "prod", Config: w.Config(), Namespaces: namespaces})
	must(t, err)
	_, err = cache.WaitForSync(t.Context())
	must(t, err)
	var snapshot bytes.Buffer
	must(t, cache.WriteSnapshot(&snapshot))
	_, err = snapshot.ReadString('\n')
	must(t, err)
	snapshot.Next(1) // The format's version.
	text, err := io.ReadAll(s2.NewReader(&snapshot))
	must(t, err)
	return string(text)
}
