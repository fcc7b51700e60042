package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

var applyOptions = metav1.ApplyOptions{FieldManager: "harness", Force: true}

// servedAPI is what discovery says about one kind.
type servedAPI struct {
	resource              schema.GroupVersionResource
	namespaced, hasStatus bool
}

// discover waits for the kind, because a new CRD takes a moment to be served.
func (c *Cluster) discover(t TB, kind schema.GroupVersionKind) servedAPI {
	t.Helper()
	if known, ok := c.apis.Load(kind); ok {
		return known.(servedAPI)
	}
	path := "/apis/" + kind.GroupVersion().String()
	if kind.Group == "" {
		path = "/api/" + kind.Version
	}
	var api servedAPI
	Eventually(t, kind.String()+" to be served", func() error {
		var list metav1.APIResourceList
		if err := callJSON(contextOf(t), c.client, http.MethodGet, c.URL+path, nil, &list); err != nil {
			return err
		}
		for _, r := range list.APIResources {
			if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
				isStatus := func(other metav1.APIResource) bool { return other.Name == r.Name+"/status" }
				api = servedAPI{kind.GroupVersion().WithResource(r.Name), r.Namespaced, slices.ContainsFunc(list.APIResources, isStatus)}
				return nil
			}
		}
		return fmt.Errorf("%s does not list it", path)
	})
	c.apis.Store(kind, api)
	return api
}

func (c *Cluster) clientFor(api servedAPI, namespace string) dynamic.ResourceInterface {
	if !api.namespaced {
		return c.Dynamic.Resource(api.resource)
	}
	return c.Dynamic.Resource(api.resource).Namespace(cmp.Or(namespace, metav1.NamespaceDefault))
}

// Resource is the administrator's client for an object's kind and namespace.
// Its calls return errors, which suits goroutines and calls that should fail.
func (c *Cluster) Resource(t TB, object *Object) dynamic.ResourceInterface {
	t.Helper()
	return c.clientFor(c.discover(t, object.GroupVersionKind()), object.GetNamespace())
}

// Apply creates or updates objects in order, and returns them as stored. See
// [Objects] for what a manifest can be. It also writes an object's status, creates
// its namespace, and fills in the UID of each owner reference that has none.
func (c *Cluster) Apply(t TB, manifests ...any) []*Object {
	t.Helper()
	objects := Objects(t, manifests...)
	for i, object := range objects {
		objects[i] = c.apply(t, object)
	}
	return objects
}

func (c *Cluster) apply(t TB, object *Object) *Object {
	t.Helper()
	ctx, client := contextOf(t), c.Resource(t, object)
	for _, field := range []string{"managedFields", "resourceVersion", "uid", "creationTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	c.resolveOwners(t, object)
	live, err := client.Apply(ctx, object.GetName(), object, applyOptions)
	if apierrors.IsNotFound(err) && object.GetNamespace() != "" {
		c.apply(t, Ref("v1", "Namespace", "", object.GetNamespace()))
		err = retryWhileNotFound(ctx, func() error {
			live, err = client.Apply(ctx, object.GetName(), object, applyOptions)
			return err
		})
	}
	must(t, err, "applying "+describe(object))
	if status, _ := object.Object["status"].(map[string]any); len(status) > 0 && c.discover(t, object.GroupVersionKind()).hasStatus {
		return c.SetStatus(t, live, status)
	}
	return live
}

// retryWhileNotFound rides out the server's own caches of namespaces and CRDs.
func retryWhileNotFound(ctx context.Context, call func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	_ = poll(ctx, func() error {
		if err = call(); apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	return err
}

func (c *Cluster) resolveOwners(t TB, object *Object) {
	t.Helper()
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		if owner.UID == "" {
			owners[i].UID = c.Get(t, Ref(owner.APIVersion, owner.Kind, object.GetNamespace(), owner.Name)).GetUID()
		}
	}
	object.SetOwnerReferences(owners)
}

// Get reads the object that a manifest or [Ref] names.
func (c *Cluster) Get(t TB, manifest any) *Object {
	t.Helper()
	object := oneObject(t, manifest)
	live, err := c.Resource(t, object).Get(contextOf(t), object.GetName(), metav1.GetOptions{})
	must(t, err, "reading "+describe(object))
	return live
}

// List reads the objects of a kind in one namespace, or in all if it is empty.
func (c *Cluster) List(t TB, apiVersion, kind, namespace string) []Object {
	t.Helper()
	api := c.discover(t, schema.FromAPIVersionAndKind(apiVersion, kind))
	list, err := c.Dynamic.Resource(api.resource).Namespace(namespace).List(contextOf(t), metav1.ListOptions{})
	must(t, err, "listing "+api.resource.Resource)
	return list.Items
}

// Patch changes an object with a merge patch, given as YAML or as a map.
func (c *Cluster) Patch(t TB, manifest, patch any) *Object {
	t.Helper()
	object := oneObject(t, manifest)
	live, err := c.Resource(t, object).Patch(contextOf(t), object.GetName(), types.MergePatchType, toJSON(t, patch), metav1.PatchOptions{})
	must(t, err, "patching "+describe(object))
	return live
}

// SetStatus replaces an object's whole status with YAML, a map or a typed status.
func (c *Cluster) SetStatus(t TB, manifest, status any) *Object {
	t.Helper()
	object := oneObject(t, manifest)
	live, err := c.writeStatus(contextOf(t), c.discover(t, object.GroupVersionKind()), object, toJSON(t, status))
	must(t, err, "setting the status of "+describe(object))
	return live
}

func (c *Cluster) writeStatus(ctx context.Context, api servedAPI, object *Object, status []byte) (*Object, error) {
	var subresource []string
	if api.hasStatus {
		subresource = []string{"status"}
	}
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, status)
	return c.clientFor(api, object.GetNamespace()).Patch(ctx, object.GetName(), types.JSONPatchType, patch,
		metav1.PatchOptions{FieldManager: statusManager(object)}, subresource...)
}

// statusManager is who writes an object's status in a real cluster.
func statusManager(object *Object) string {
	if kind := object.GetKind(); kind == "Pod" || kind == "Node" {
		return "kubelet"
	}
	return "kube-controller-manager"
}

// Delete removes objects, last first, with no grace period. One that is already
// gone is no failure. Children stay, and a Namespace stays Terminating.
func (c *Cluster) Delete(t TB, manifests ...any) {
	t.Helper()
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, object := range slices.Backward(Objects(t, manifests...)) {
		if err := c.Resource(t, object).Delete(contextOf(t), object.GetName(), options); !apierrors.IsNotFound(err) {
			must(t, err, "deleting "+describe(object))
		}
		if object.GetKind() == "CustomResourceDefinition" {
			c.apis.Clear()
		}
	}
}

// NewNamespace creates a namespace that no other test uses, and returns its name.
func (c *Cluster) NewNamespace(t TB, prefix string) string {
	t.Helper()
	name := prefix + "-" + strings.ToLower(rand.Text()[:6])
	c.apply(t, Ref("v1", "Namespace", "", name))
	return name
}

// ServiceAccountToken creates a service account if need be, and returns a new
// token for it. The account has no rights until a binding gives it some.
func (c *Cluster) ServiceAccountToken(t TB, namespace, name string) string {
	t.Helper()
	c.apply(t, Ref("v1", "ServiceAccount", namespace, name))
	var answer struct{ Status struct{ Token string } }
	url := fmt.Sprintf("%s/api/v1/namespaces/%s/serviceaccounts/%s/token", c.URL, namespace, name)
	request := map[string]any{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
	must(t, callJSON(contextOf(t), c.client, http.MethodPost, url, request, &answer), "requesting a token")
	return answer.Status.Token
}
