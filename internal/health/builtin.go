package health

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rule judges a JSON object. Its message may point into the manifest.
type rule func(manifest string) Result

// builtInRule returns nil for a kind that has no built-in check.
func builtInRule(gvk schema.GroupVersionKind) rule {
	var versions map[string]rule
	name := gvk.Kind
	switch lookupKey(gvk) {
	case "networking.k8s.io/Ingress", "extensions/Ingress":
		return ingress
	case "argoproj.io/Workflow":
		return workflow
	case "Pod":
		versions = map[string]rule{"v1": decoded[corev1.Pod]}
	case "Service":
		versions = map[string]rule{"v1": decoded[corev1.Service]}
	case "PersistentVolumeClaim":
		versions = map[string]rule{"v1": decoded[corev1.PersistentVolumeClaim]}
	case "apps/Deployment":
		versions = map[string]rule{"v1": decoded[appsv1.Deployment]}
	case "apps/ReplicaSet":
		versions = map[string]rule{"v1": decoded[appsv1.ReplicaSet]}
	case "apps/StatefulSet":
		versions = map[string]rule{"v1": decoded[appsv1.StatefulSet]}
	case "apps/DaemonSet":
		versions = map[string]rule{"v1": decoded[appsv1.DaemonSet]}
	case "batch/Job":
		versions = map[string]rule{"v1": decoded[batchv1.Job]}
	case "apiregistration.k8s.io/APIService":
		versions = map[string]rule{"v1": apiService, "v1beta1": apiService}
	case "autoscaling/HorizontalPodAutoscaler":
		name = "HPA"
		versions = map[string]rule{"v1": decoded[autoscalingv1.HorizontalPodAutoscaler], "v2": decoded[autoscalingv2.HorizontalPodAutoscaler]}
	default:
		return nil
	}
	if supported, ok := versions[gvk.Version]; ok {
		return supported
	}
	return func(string) Result { return Result{Unknown, fmt.Sprintf("unsupported %s GVK: %s", name, gvk)} }
}

func decoded[T any, P interface {
	*T
	runtime.Object
}](manifest string) Result {
	object := P(new(T))
	if err := json.Unmarshal([]byte(manifest), object); err != nil {
		return Result{Unknown, "the object does not fit its kind: " + err.Error()}
	}
	return Typed(object)
}

func ingress(manifest string) Result {
	return healthyIf(gjson.Get(manifest, "status.loadBalancer.ingress.#").Int() > 0)
}

func workflow(manifest string) Result {
	status := gjson.Get(manifest, "status")
	result := Result{Unknown, status.Get("message").Str}
	switch status.Get("phase").String() {
	case "", "Pending", "Running":
		result.Status = Progressing
	case "Succeeded":
		result.Status = Healthy
	case "Failed", "Error":
		result.Status = Degraded
	}
	return result
}

func apiService(manifest string) Result {
	available := gjson.Get(manifest, `status.conditions.#(type=="Available")`)
	if !available.Exists() {
		return Result{Progressing, "Waiting to be processed"}
	}
	result := healthyIf(available.Get("status").Str == "True")
	result.Message = available.Get("reason").Str + ": " + available.Get("message").Str
	return result
}

// isCustom tells custom groups from Kubernetes' own. A suffix would not do,
// since custom resources such as volume snapshots also live under k8s.io.
func isCustom(group string) bool {
	switch prefix, _ := strings.CutSuffix(group, ".k8s.io"); prefix {
	case "admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization",
		"certificates", "coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver",
		"metrics", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage", "storagemigration":
		return false
	}
	return strings.Contains(group, ".")
}

// standardConditions reads the status conventions that most controllers follow.
func standardConditions(manifest string) Result {
	status := gjson.Get(manifest, "status")
	if !status.IsObject() {
		return Result{}
	}
	generation := gjson.Get(manifest, "metadata.generation").Int()
	behind := func(part gjson.Result) bool {
		observed := part.Get("observedGeneration")
		return observed.Type == gjson.Number && observed.Int() < generation
	}
	var ready, stalled, reconciling gjson.Result
	for _, condition := range status.Get("conditions").Array() {
		switch condition.Get("type").Str {
		case "Ready":
			ready = condition
		case "Stalled":
			stalled = condition
		case "Reconciling":
			reconciling = condition
		}
	}
	is := func(condition gjson.Result, value string) bool {
		return strings.EqualFold(condition.Get("status").String(), value)
	}
	because := func(s Status, condition gjson.Result) Result {
		return Result{s, cmp.Or(condition.Get("message").Str, condition.Get("reason").Str)}
	}
	// Some controllers advance status.observedGeneration only on success, so a
	// condition that names the current generation is believed over it.
	outdated := func(condition gjson.Result) bool {
		if condition.Get("observedGeneration").Int() > 0 {
			return behind(condition)
		}
		return behind(status)
	}
	switch {
	case is(stalled, "True") && !outdated(stalled):
		return because(Degraded, stalled)
	case is(reconciling, "True") && !outdated(reconciling):
		return because(Progressing, reconciling)
	case is(ready, "False") && !outdated(ready):
		return because(Degraded, ready)
	case behind(status) || outdated(ready) || is(stalled, "True") || is(reconciling, "True"):
		return Result{Progressing, fmt.Sprintf("Waiting for the controller to observe generation %d", generation)}
	case is(ready, "True"):
		return Result{Healthy, ready.Get("message").Str}
	case ready.Exists():
		return because(Progressing, ready)
	case stalled.Exists() || reconciling.Exists():
		return Result{Status: Healthy}
	}
	return Result{}
}
