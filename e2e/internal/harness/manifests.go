package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// Ref names an object, for the calls that need no more than that.
func Ref(apiVersion, kind, namespace, name string) *Object {
	ref := &Object{}
	ref.SetAPIVersion(apiVersion)
	ref.SetKind(kind)
	ref.SetNamespace(namespace)
	ref.SetName(name)
	return ref
}

// Objects makes new objects from manifests. A manifest is a string of YAML
// documents, a []*Object, or anything whose JSON is one object: an *Object, a
// map, or a typed object with its TypeMeta set.
func Objects(t TB, manifests ...any) []*Object {
	t.Helper()
	var objects []*Object
	for _, manifest := range manifests {
		switch manifest := manifest.(type) {
		case []*Object:
			for _, object := range manifest {
				objects = append(objects, Objects(t, object)...)
			}
		case string:
			objects = append(objects, parseYAML(t, manifest)...)
		default:
			objects = append(objects, parseJSON(t, toJSON(t, manifest)))
		}
	}
	return objects
}

func oneObject(t TB, manifest any) *Object {
	t.Helper()
	objects := Objects(t, manifest)
	if len(objects) != 1 {
		t.Fatalf("the manifest holds %d objects, and this call takes one", len(objects))
	}
	return objects[0]
}

func parseYAML(t TB, text string) (objects []*Object) {
	t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err, "reading a manifest")
		if len(document) > 0 && string(document) != "null" {
			objects = append(objects, parseJSON(t, document))
		}
	}
}

func parseJSON(t TB, data []byte) *Object {
	t.Helper()
	object := &Object{}
	must(t, object.UnmarshalJSON(data), "reading a manifest")
	return object
}

// toJSON takes a string as YAML, and marshals anything else.
func toJSON(t TB, value any) json.RawMessage {
	t.Helper()
	if text, ok := value.(string); ok {
		var data json.RawMessage
		must(t, yaml.NewYAMLToJSONDecoder(strings.NewReader(text)).Decode(&data), "reading YAML")
		return data
	}
	data, err := json.Marshal(value)
	must(t, err, "writing JSON")
	return data
}

func describe(object *Object) string {
	return fmt.Sprintf("%s %s", object.GetKind(), strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"))
}
