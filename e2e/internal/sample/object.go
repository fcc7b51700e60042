package sample

import (
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// object makes an object from the YAML of its body. The text is this package's
// own, so a mistake in it panics.
func object(apiVersion, kind, namespace, name, body string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(body), &o.Object); err != nil {
		panic(fmt.Sprintf("%s %s: %v", kind, name, err))
	}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// child makes an object that owner controls.
func child(owner *unstructured.Unstructured, apiVersion, kind, name, body string) *unstructured.Unstructured {
	o := object(apiVersion, kind, owner.GetNamespace(), name, body)
	o.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	return o
}

func annotate(o *unstructured.Unstructured, key, value string) {
	annotations := map[string]string{key: value}
	maps.Copy(annotations, o.GetAnnotations())
	o.SetAnnotations(annotations)
}

// set stores a pointer to a typed value in an object.
func set(o *unstructured.Unstructured, typed any, path ...string) {
	value, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err == nil {
		err = unstructured.SetNestedMap(o.Object, value, path...)
	}
	if err != nil {
		panic(fmt.Sprintf("%s %s: %v", o.GetKind(), o.GetName(), err))
	}
}

// AddManagedFields gives an object the managedFields that an API server would
// record, for objects that never pass through one.
func AddManagedFields(o *unstructured.Unstructured) {
	body := maps.Clone(o.Object)
	delete(body, "apiVersion")
	delete(body, "kind")
	delete(body, "status")
	body["metadata"] = map[string]any{"labels": o.GetLabels(), "annotations": o.GetAnnotations(), "ownerReferences": o.GetOwnerReferences()}
	entries := []metav1.ManagedFieldsEntry{managedEntry(o, "", body)}
	if status, ok := o.Object["status"]; ok {
		entries = append(entries, managedEntry(o, "status", map[string]any{"status": status}))
	}
	o.SetManagedFields(entries)
}

func managedEntry(o *unstructured.Unstructured, subresource string, content map[string]any) metav1.ManagedFieldsEntry {
	fields, _ := json.Marshal(fieldSet(content)) // Nested maps always marshal.
	entry := metav1.ManagedFieldsEntry{
		Manager: "kube-controller-manager", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: o.GetAPIVersion(),
		Time: new(Created()), FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{}, Subresource: subresource,
	}
	_ = entry.FieldsV1.UnmarshalJSON(fields)
	return entry
}

func fieldSet(value any) map[string]any {
	fields := map[string]any{}
	switch value := value.(type) {
	case map[string]string:
		for key := range value {
			fields["f:"+key] = struct{}{}
		}
	case map[string]any:
		for key, inner := range value {
			fields["f:"+key] = fieldSet(inner)
		}
	case []any:
		for _, item := range value {
			entry, _ := item.(map[string]any)
			for _, key := range []string{"name", "type"} {
				if id, ok := entry[key]; ok && entry["containerID"] == nil { // Container statuses are one atomic list.
					inner := fieldSet(entry)
					inner["."] = struct{}{}
					fields[fmt.Sprintf("k:{%q:%q}", key, id)] = inner
				}
			}
		}
	}
	return fields
}
