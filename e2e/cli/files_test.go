package cli

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/protocol"
)

const notes = `apiVersion: apps/v1
kind: Deployment
metadata: {name: notes, namespace: notes, labels: {app.kubernetes.io/instance: notes}}
spec:
  replicas: 2
  selector: {matchLabels: {app: notes}}
  template:
    metadata: {labels: {app: notes}}
    spec:
      containers:
      - {name: main, image: "notes:1", resources: {requests: {cpu: "0.5"}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes, namespace: notes, labels: {app.kubernetes.io/instance: notes}}
data:
  greeting: |
    Grüße
    from here
---
apiVersion: v1
kind: Secret
metadata: {name: notes, namespace: notes, labels: {app.kubernetes.io/instance: notes}}
stringData: {password: first-password}
`

func TestDidAnyoneEditItByHand(t *testing.T) {
	w := shared(t)
	w.staging.Apply(t, notes)
	w.prod.Apply(t, notes)
	path, same := writeFile(t, "notes.yaml", []byte(notes)), []string{"prod: no differences in 3 objects", "staging: no differences in 3 objects"}
	w.await(t, "diff notes -f "+path, 0, same...)
	for way, data := range savedAs(notes) {
		expect(t, w.hub.Shoal(t, "diff", "notes", "-f", filepath.Dir(writeFile(t, way+".YML", data))), 0, same...)
		cmd := harness.Command(harness.Program(t, "shoal"), "diff", "notes", "-f", "-", w.server())
		cmd.Stdin = strings.NewReader(string(data))
		expect(t, harness.Exec(t, cmd), 0, same...)
	}

	objects := harness.Objects(t, notes)
	w.prod.Patch(t, objects[0], `spec: {replicas: 7}`)
	w.prod.Delete(t, objects[1])
	w.prod.Patch(t, objects[2], `stringData: {password: second-password}`)
	w.prod.Apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: hotfix, namespace: notes, labels: {app.kubernetes.io/instance: notes}}}`)
	r := w.await(t, "diff notes -f "+path, 1, same[1], "Changed Deployment notes/notes", "replicas: changed\n      target: 2\n      live:   7\n",
		"Missing ConfigMap notes/notes", "Extra ConfigMap notes/hotfix", "Changed Secret notes/notes")
	if strings.Contains(r.Stdout+r.Stderr, "-password") {
		t.Errorf("a Secret's value is shown:\n%s", r.Stdout)
	}
	w.await(t, "diff notes --cluster staging -f "+path, 0, same[1])
	w.await(t, "diff notes --cluster staging,nowhere -f "+path, 2, same[1], "nowhere was not compared")
}

const (
	database = `apiVersion: example.com/v1
kind: Database
metadata: {name: orders}
status:
  phase: Überlastet
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}
`
	argoCDSettings = `apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data:
  resource.customizations.health.example.com_Database: |
    -- The phase is the message.
    return {status = "Degraded", message = obj.status.phase}
`
)

func TestHealthReadsFilesHoweverTheyAreSaved(t *testing.T) {
	line := func(path, kind, name, health string) string {
		return `{"file":"` + path + `","kind":"` + kind + `","name":"` + name + `","health":` + health + "}\n"
	}
	for way, data := range savedAs(database) {
		path := writeFile(t, "database.yaml", data)
		r := harness.Shoal(t, "health", path, "--settings", writeFile(t, "argocd-cm.yaml", savedAs(argoCDSettings)[way]), "-o", "json")
		want := line(path, "Database", "orders", `{"status":"Degraded","message":"Überlastet"}`) + line(path, "ConfigMap", "plain", "null")
		if r.ExitCode != 0 || r.Stdout != want {
			t.Errorf("%s: got %+v, want %s", way, r, want)
		}
	}
	path := writeFile(t, "database.yaml", []byte(database))
	expect(t, harness.Shoal(t, "health", path), 0, "orders   Healthy")
	expect(t, harness.Shoal(t, "health", path, "--condition-health=false", "-o=json"), 0, line(path, "Database", "orders", "null"))
	expect(t, harness.Shoal(t, "health", writeFile(t, "lower.yaml", []byte(strings.Replace(notes, "Deployment", "deployment", 1)))), 0, "Deployment   notes   Progressing")
	expect(t, harness.Shoal(t, "health", writeFile(t, "broken.yaml", []byte("kind: [")), path), 2, "broken.yaml", "orders")
}

func TestHealthAgreesWithTheCache(t *testing.T) {
	w := shared(t)
	var offline, cached []string
	objects := append(w.prod.List(t, "v1", "Pod", "mail"), w.prod.List(t, "apps/v1", "Deployment", "mail")...)
	var text []byte
	for _, object := range objects {
		data, _ := object.MarshalJSON()
		text = append(text, data...)
	}
	for line := range strings.Lines(harness.Shoal(t, "health", "-o=json", writeFile(t, "live.json", text)).Stdout) {
		var judged struct {
			Name   string
			Health *protocol.Health
		}
		if err := json.Unmarshal([]byte(line), &judged); err != nil {
			t.Fatal(err)
		}
		offline = append(offline, judged.Name+judged.Health.GetStatus()+judged.Health.GetMessage())
	}
	for _, r := range w.search(t, "--app=mailer", "--kind=pod", "--kind=deploy").Items {
		cached = append(cached, r.Name+r.Health.GetStatus()+r.Health.GetMessage())
	}
	sameSet(t, offline, cached)
}
