package simulator

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shoal-fleet/shoal/e2e/internal/sample"
)

const namespaceCount = 50

// emptyKinds bring the total to 50. Real clusters too have many kinds that cost only a watch.
var emptyKinds = []struct {
	apiVersion, kinds string
	namespaced        bool
}{
	{"v1", "LimitRange PodTemplate ReplicationController ResourceQuota", true},
	{"v1", "PersistentVolume", false},
	{"apps/v1", "ControllerRevision", true},
	{"batch/v1", "Job", true},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", true},
	{"rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding", false},
	{"storage.k8s.io/v1", "StorageClass CSIDriver CSINode VolumeAttachment", false},
	{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", false},
	{"networking.k8s.io/v1", "IngressClass", false},
	{"node.k8s.io/v1", "RuntimeClass", false},
	{"scheduling.k8s.io/v1", "PriorityClass", false},
}

// catalog is what all clusters are stamped from. A cluster has the cluster-scoped
// objects once, and then repeats a block of one app of each shape until it is full.
type catalog struct {
	only                 []string
	kinds                []*kind
	byPath               map[string]*kind // By apiVersion/plural.
	pods                 *kind
	apps                 []appTemplate
	fixedSize, blockSize int
}

type kind struct {
	schema.GroupVersionKind
	apiVersion, plural string
	namespaced         bool
	bookmark           encoded
	templates          []*template
}

type template struct {
	encoded
	crashing encoded // Only for Pods.
	name     pattern
	position int // In the block.
}

type appTemplate struct {
	name pattern
	end  int // The position after its last object.
	pod  int // Its first Pod's index among the templates.
}

func newCatalog(only []string) (*catalog, error) {
	c := &catalog{only: only, byPath: map[string]*kind{}}
	var err error
	c.pods, err = c.kind("v1", "Pod", true)
	if err != nil {
		return nil, err
	}
	for _, group := range emptyKinds {
		for _, name := range strings.Fields(group.kinds) {
			if !c.serves(name) {
				continue
			}
			if _, err := c.kind(group.apiVersion, name, group.namespaced); err != nil {
				return nil, err
			}
		}
	}
	objects := slices.Concat(sample.CRDs(), sample.BenchmarkNodeObjects())
	for i := range namespaceCount {
		objects = append(objects, newObject("v1", "Namespace", namespaceName(i)))
	}
	if err := c.add(objects); err != nil {
		return nil, err
	}
	for i := range sample.Shapes() {
		app, firstPod := sample.BenchmarkApp(i), len(c.pods.templates)
		app.Name, app.Namespace = strings.TrimRight(app.Name, "0123456789")+clusterMark+blockMark, "team-"+namespaceMark
		app.State = sample.Healthy
		if err := c.add(app.AllObjects()); err != nil {
			return nil, err
		}
		c.apps = append(c.apps, appTemplate{newPattern([]byte(app.Name)), c.blockSize, firstPod})
	}
	return c, nil
}

func (c *catalog) serves(kind string) bool { return c.only == nil || slices.Contains(c.only, kind) }

func namespaceName(i int) string { return fmt.Sprintf("team-%02d", i) }

func newObject(apiVersion, kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name, "resourceVersion": versionMark},
	}}
}

func (c *catalog) kind(apiVersion, name string, namespaced bool) (*kind, error) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, name)
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	path := apiVersion + "/" + resource.Resource
	if k, ok := c.byPath[path]; ok {
		return k, nil
	}
	bookmark, err := encode(newObject(apiVersion, name, ""))
	k := &kind{GroupVersionKind: gvk, apiVersion: apiVersion, plural: resource.Resource, namespaced: namespaced, bookmark: bookmark}
	c.kinds, c.byPath[path] = append(c.kinds, k), k
	return k, err
}

func (c *catalog) add(objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if !c.serves(object.GetKind()) {
			continue
		}
		k, err := c.kind(object.GetAPIVersion(), object.GetKind(), object.GetNamespace() != "")
		if err != nil {
			return err
		}
		addServerFields(object)
		t := &template{name: newPattern([]byte(object.GetName())), position: c.blockSize}
		t.encoded, err = encode(object)
		if err != nil {
			return err
		}
		if k == c.pods {
			t.crashing, err = encodeCrashing(object)
			if err != nil {
				return err
			}
		}
		k.templates = append(k.templates, t)
		if k.namespaced {
			c.blockSize++
		} else {
			c.fixedSize++
		}
	}
	return nil
}

func addServerFields(object *unstructured.Unstructured) {
	if object.GetKind() == "Pod" {
		object.SetName(object.GetName() + "-" + generationMark)
		labels := object.GetLabels()
		labels["example.com/incarnation"] = generationMark
		object.SetLabels(labels)
	}
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		owners[i].UID = uid(owner.Kind, owner.Name)
	}
	object.SetOwnerReferences(owners)
	object.SetUID(uid(object.GetKind(), object.GetName()))
	object.SetResourceVersion(versionMark)
	object.SetCreationTimestamp(sample.Moment(object.GetName()))
	object.SetGeneration(1)
	sample.AddManagedFields(object)
}

// uid is a well-formed UUID once it is stamped.
func uid(kind, name string) types.UID {
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(kind+"/"+name)))
	// Only Pods are replaced, and a new Pod must still name its owner's UID.
	end := sum[15:22]
	if kind == "Pod" {
		end = generationMark
	}
	return types.UID(clusterMark + blockMark + "-" + sum[:4] + "-4" + sum[4:7] + "-8" + sum[7:10] + "-" + sum[10:15] + end)
}

func encodeCrashing(object *unstructured.Unstructured) (encoded, error) {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod); err != nil {
		return encoded{}, err
	}
	sample.Crash(&pod)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
	if err != nil {
		return encoded{}, err
	}
	return encode(&unstructured.Unstructured{Object: content})
}

func (k *kind) hasProtobuf() bool { return k.bookmark.protobuf.data != nil }
