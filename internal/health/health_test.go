package health

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func judge(checks *Checks, apiVersion, kind, fields string) Result {
	return checks.For(schema.FromAPIVersionAndKind(apiVersion, kind)).JSON([]byte("{" + fields + "}"))
}

func conditions(items string) string { return `"status":{"conditions":[` + items + `]}` }

// Kinds that Argo CD knows are judged here with its checks alone, which fixes their messages.
func TestBuiltIn(t *testing.T) {
	const always, second = `"spec":{"restartPolicy":"Always"},`, `"metadata":{"name":"a","generation":2},`
	for _, c := range []struct {
		apiVersion, kind, fields string
		status                   Status
		message                  string
	}{
		{"v1", "ConfigMap", ``, None, ""},
		{"v1", "ConfigMap", `"metadata":{"deletionTimestamp":"x"}`, Progressing, "Pending deletion"},
		{"v1", "ConfigMap", `"metadata":{"deletionTimestamp":"x","finalizers":["argocd.argoproj.io/hook-finalizer"]}`, None, ""},
		{"v1", "Service", `"spec":{"type":"LoadBalancer"}`, Progressing, ""},
		{"v1", "PersistentVolumeClaim", `"status":{"phase":"Lost"}`, Degraded, ""},
		{"v1", "Pod", always + `"status":{"containerStatuses":[{"state":{"waiting":{"reason":"ErrImagePull","message":"m"}}}]}`, Degraded, "m"},
		{"v1", "Pod", always + `"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}`, Healthy, ""},
		{"v1", "Pod", `"status":{"phase":"Failed","containerStatuses":[{"name":"a","state":{"terminated":{"exitCode":3}}}]}`, Degraded, `container "a" failed with exit code 3`},
		{"apps/v1", "Deployment", conditions(`{"type":"Progressing","reason":"ProgressDeadlineExceeded"}`), Degraded, `Deployment "" exceeded its progress deadline`},
		{"apps/v1", "Deployment", `"status":{"replicas":3,"updatedReplicas":1}`, Progressing, "Waiting for rollout to finish: 2 old replicas are pending termination..."},
		{"apps/v1", "ReplicaSet", conditions(`{"type":"ReplicaFailure","status":"True","message":"m"}`), Degraded, "m"},
		{"apps/v1", "StatefulSet", `"spec":{"replicas":2},"status":{"observedGeneration":1}`, Progressing, "Waiting for 2 pods to be ready..."},
		{"apps/v1", "DaemonSet", `"spec":{"updateStrategy":{"type":"OnDelete"}}`, Healthy, "daemon set 0 out of 0 new pods have been updated"},
		{"batch/v1", "Job", conditions(`{"type":"Suspended","status":"False"},{"type":"Failed","status":"False"}`), Progressing, ""},
		{"batch/v1", "Job", conditions(`{"type":"Complete","status":"True","message":"m"}`), Healthy, "m"},
		{"extensions/v1beta1", "Ingress", `"status":{"loadBalancer":{"ingress":[{}]}}`, Healthy, ""},
		{"autoscaling/v1", "HorizontalPodAutoscaler", ``, Progressing, "Waiting to Autoscale"},
		{"autoscaling/v2", "HorizontalPodAutoscaler", conditions(`{"type":"AbleToScale","status":"True"},{"type":"ScalingActive","reason":"InvalidSelector","message":"m"}`), Degraded, "m"},
		{"autoscaling/v3", "HorizontalPodAutoscaler", ``, Unknown, "unsupported HPA GVK: autoscaling/v3, Kind=HorizontalPodAutoscaler"},
		{"apps/v1beta2", "Deployment", ``, Unknown, "unsupported Deployment GVK: apps/v1beta2, Kind=Deployment"},
		{"apiregistration.k8s.io/v1beta1", "APIService", ``, Progressing, "Waiting to be processed"},
		{"apiregistration.k8s.io/v1", "APIService", conditions(`{"type":"Available","status":"True","reason":"r","message":"m"}`), Healthy, "r: m"},
		{"argoproj.io/v1alpha1", "Workflow", `"status":{"phase":"Error","message":"m"}`, Degraded, "m"},
		{"v1", "Node", conditions(`{"type":"Ready","status":"True"}`), None, ""},
		{"example.com/v1", "Db", conditions(`{"type":"Other","status":"True"}`), None, ""},
		{"example.com/v1", "Db", conditions(`{"type":"Ready","status":"True"}`), Healthy, ""},
		{"example.com/v1", "Db", conditions(`{"type":"Ready","status":"False","reason":"r"}`), Degraded, "r"},
		{"example.com/v1", "Db", conditions(`{"type":"Ready","status":"False"},{"type":"Reconciling","status":"True"}`), Progressing, "Reconciling is true"},
		{"example.com/v1", "Db", second + conditions(`{"type":"Ready","status":"True","observedGeneration":1}`), Progressing, "Waiting for the controller to observe generation 2"},
	} {
		if got := judge(NewChecks(nil, nil, c.kind == "Db"), c.apiVersion, c.kind, c.fields); got != (Result{c.status, c.message}) {
			t.Errorf("%s {%s}: got %v", c.kind, c.fields, got)
		}
	}
	if got := judge(NewChecks(nil, nil, false), "example.com/v1", "Db", conditions(`{"type":"Ready"}`)); got.Status != None {
		t.Errorf("with conditions off: got %v", got)
	}
}

func scripted(source string) *Checks { return NewChecks([]Script{{"Pod", source, true}}, nil, false) }

var scripts = []struct {
	source  string
	status  Status
	message string
}{
	{`local t = {} for i, v in ipairs(obj.list) do t[i] = v .. "!" end return {Status="Healthy", message=table.concat(t, ",")}`, Healthy, "1!,b!"},
	{`return {status="Healthy", message=("%s-%02d"):format(("ab"):gsub("a", string.upper), math.max(1, 2))}`, Healthy, "Ab-"},
	{`return {status="Suspended", message=require("os").date("!%Y", os.time({year=2020, month=6, day=1}))}`, Suspended, "2020"},
	{`seen = (seen or 0) + 1 return {status="Healthy", message="n=" .. seen}`, Healthy, "n=1"},
	{`assert(not (io or debug or dofile or loadfile or os.execute or os.getenv or os.exit or require("os").remove))`, Empty, ""},
	{`return {}`, Empty, ""},
	{`return {status=1}`, Empty, ""},
	{`return {status="healthy"}`, Unknown, "Lua returned an invalid health status"},
	{`return "a"`, Unknown, "expect table output from Lua script, not string"},
	{`local t = {} t.t = t return t`, Unknown, "recursively"},
	{"\nerror('m')", Unknown, "<string>:2: m"},
	{`return {`, Unknown, "syntax error"},
	{`require("io")`, Unknown, "not available"},
	{`local function f() return 1 + f() end f()`, Unknown, "overflow"},
	{`while true do pcall(function() while true do end end) end`, Unknown, "time limit"},
	{`local s = "x" for i = 1, 28 do s = s .. s end`, Unknown, "memory limit"},
	{`pcall(string.rep, "x", 1e8)`, Unknown, "memory limit"},
	{`local t = {} t[5e6] = 1`, Unknown, "memory limit"},
}

func TestScripts(t *testing.T) {
	for _, c := range scripts {
		checks := scripted(c.source)
		for range 2 {
			if got := judge(checks, "v1", "Pod", `"list":[1,"b"]`); got.Status != c.status || !strings.Contains(got.Message, c.message) {
				t.Errorf("%s: got %v", c.source, got)
			}
		}
	}
}

func TestScriptChoiceInMountedFolder(t *testing.T) {
	dir := t.TempDir()
	says := func(text string) string { return `return {status="Healthy", message="` + text + `"}` }
	for key, source := range map[string]string{"a.io/A": "\ufeff" + says("exact"), "a.io/Bad": "}", "a.io/Own": says("folder"), "_.io/_": says("wild")} {
		group, _, _ := strings.Cut(key, "/")
		folder := filepath.Join(dir, "..data", key)
		_ = os.Symlink(filepath.Join("..data", group), filepath.Join(dir, group)) // groups repeat
		if os.MkdirAll(folder, 0o700) != nil || os.WriteFile(filepath.Join(folder, "health.lua"), []byte(source), 0o600) != nil {
			t.Fatal("cannot write", folder)
		}
	}
	folder, err := LoadFolder(dir)
	if err != nil || folder.Hash() == "" {
		t.Fatal("no scripts were loaded:", err)
	}
	checks := NewChecks([]Script{{Key: "*/O*", Source: says("broad")}, {Key: "a.io/O*", Source: says("narrow")}}, folder, true)
	for kind, want := range map[string]string{"A": "exact", "B": "wild", "Own": "narrow", "Bad": "syntax error"} {
		if got := judge(checks, "a.io/v1", kind, ""); !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %v; want %q", kind, got, want)
		}
	}
}

func TestIsHook(t *testing.T) {
	for annotation, want := range map[string]bool{
		"argocd.argoproj.io/hook=Skip": false, "argocd.argoproj.io/hook=Skip, Sync": true, "argocd.argoproj.io/hook=PostDelete": true,
		"helm.sh/hook=test": true, "helm.sh/hook=crd-install": false, "other=Sync": false,
	} {
		if got := IsHook(func(key string) (string, bool) { return strings.CutPrefix(annotation, key+"=") }); got != want {
			t.Errorf("%s: got %t", annotation, got)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(scripts[0].source, `"list":[1]`)
	f.Add(scripts[1].source, conditions(`{"type":"Ready"}`))
	f.Fuzz(func(t *testing.T, source, fields string) {
		judge(NewChecks(nil, nil, true), "example.com/v1", "Db", fields)
		if got := judge(scripted(source), "v1", "Pod", fields); got.Status == None {
			t.Error("a Pod has no health")
		}
	})
}
