package argocd_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

const trackingID = "argocd.argoproj.io/tracking-id"

// draft is an object being put together.
type draft struct{ *harness.Object }

// object takes the rest of the manifest as YAML.
func object(t *testing.T, apiVersion, kind, namespace, name, body string) draft {
	t.Helper()
	o := harness.Objects(t, fmt.Sprintf("apiVersion: %s\nkind: %s\n%s", apiVersion, kind, body))[0]
	o.SetNamespace(namespace)
	o.SetName(name)
	return draft{o}
}

func configMap(t *testing.T, namespace, name string) draft {
	t.Helper()
	return object(t, "v1", "ConfigMap", namespace, name, "")
}

func (d draft) annotated(key, value string) draft {
	annotations := map[string]string{key: value}
	maps.Copy(annotations, d.GetAnnotations())
	d.SetAnnotations(annotations)
	return d
}

func (d draft) labelled(key, value string) draft {
	labels := map[string]string{key: value}
	maps.Copy(labels, d.GetLabels())
	d.SetLabels(labels)
	return d
}

func (d draft) of(app string) draft {
	return d.annotated(trackingID, fmt.Sprintf("%s:%s/%s:%s/%s", app, d.GroupVersionKind().Group, d.GetKind(), d.GetNamespace(), d.GetName()))
}

// ownedBy names owners that exist by the time that the object is applied.
func (d draft) ownedBy(owners ...draft) draft {
	var references []any
	for _, owner := range owners {
		references = append(references, map[string]any{"apiVersion": owner.GetAPIVersion(), "kind": owner.GetKind(), "name": owner.GetName()})
	}
	d.Object.Object["metadata"].(map[string]any)["ownerReferences"] = references
	return d
}

const openProject = `{destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}`

func project(namespace, name, spec string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: %s, name: %s}, spec: %s}", namespace, name, spec)
}

func application(namespace, name, project, destination string, resources ...string) string {
	return fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: %s, name: %s}
spec: {project: %s, destination: %s}
status: {resources: [%s]}`, namespace, name, project, destination, strings.Join(resources, ", "))
}

// expect adds an Application for the namespace of the same name in the world's cluster.
func (w *world) expect(t *testing.T, app, project string, desired ...draft) {
	t.Helper()
	var resources []string
	for _, d := range desired {
		kind := d.GroupVersionKind()
		resources = append(resources, fmt.Sprintf("{group: %q, version: %s, kind: %s, namespace: %q, name: %s}", kind.Group, kind.Version, kind.Kind, d.GetNamespace(), d.GetName()))
	}
	w.Apply(t, application(harness.DefaultNamespace, app, project, fmt.Sprintf("{server: %q, namespace: %s}", w.proxy.Endpoint.URL, app), resources...))
}

const (
	podSpec     = `{containers: [{name: main, image: "example.com/shop:1"}]}`
	jobTemplate = `template: {spec: {restartPolicy: Never, containers: [{name: main, image: "example.com/job:1"}]}}`
	workload    = `selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: ` + podSpec + `}`
	claimSpec   = `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	serviceSpec = `spec: {ports: [{port: 80}]}`
	scalerSpec  = `spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}, maxReplicas: 3}`
)
