package health

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// rule judges a JSON object. Its message may point into the manifest.
type rule func(manifest string) Result

// argoRule returns nil for a kind that Argo CD has no built-in check for.
func argoRule(gvk schema.GroupVersionKind) rule {
	name := gvk.Kind
	switch lookupKey(gvk) {
	case "networking.k8s.io/Ingress", "extensions/Ingress":
		return ingress
	case "argoproj.io/Workflow":
		return workflow
	case "Pod", "Service", "PersistentVolumeClaim", "apps/Deployment", "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job":
		if gvk.Version == "v1" {
			return decoded(gvk, Typed)
		}
	case "apiregistration.k8s.io/APIService":
		if gvk.Version == "v1" || gvk.Version == "v1beta1" {
			return apiService
		}
	case "autoscaling/HorizontalPodAutoscaler":
		if gvk.Version == "v1" || gvk.Version == "v2" {
			return decoded(gvk, Typed)
		}
		name = "HPA"
	default:
		return nil
	}
	return func(string) Result { return Result{Unknown, fmt.Sprintf("unsupported %s GVK: %s", name, gvk)} }
}

// decoded judges a kind in its compiled type.
func decoded(gvk schema.GroupVersionKind, judge func(runtime.Object) Result) rule {
	return func(manifest string) Result {
		object, err := scheme.Scheme.New(gvk)
		if err == nil {
			err = json.Unmarshal([]byte(manifest), object)
		}
		if err != nil {
			return Result{Unknown, "the object does not fit its kind: " + err.Error()}
		}
		return judge(object)
	}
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
