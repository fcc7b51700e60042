package argocd_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/sample"
	"github.com/shoal-fleet/shoal/protocol"
)

func TestTreeHasTheAppsObjects(t *testing.T) {
	w, app := setup(t, "tree")
	stored := w.Apply(t, sample.App{Name: app, Namespace: app}.Objects())
	w.Apply(t, configMap(t, app, "stranger"))

	tree := await(t, w.hub, treePath(app), func(tree *protocol.Tree) string {
		return joined(tree.Nodes, func(n *protocol.ResourceNode) string { return n.Uid + "@" + n.ResourceVersion })
	}, joined(stored, func(o *harness.Object) string { return string(o.GetUID()) + "@" + o.GetResourceVersion() }))
	equal(t, "health", verdict(tree.Health), "Healthy")
	equal(t, "source", tree.Cluster+" "+tree.ServedBy, "prod agent")
	equal(t, "sorted by key", slices.IsSortedFunc(tree.Nodes, func(a, b *protocol.ResourceNode) int {
		return strings.Compare(a.Group+"/"+a.Kind+"/"+a.Name, b.Group+"/"+b.Kind+"/"+b.Name)
	}), true)
	for _, o := range stored {
		n := node(t, tree.Nodes, o.GetKind(), o.GetName())
		equal(t, n.Name+": app", n.App, app)
		equal(t, n.Name+": createdAt", n.CreatedAt.Seconds, o.GetCreationTimestamp().Unix())
		equal(t, n.Name+": parents", len(n.ParentRefs), len(o.GetOwnerReferences()))
		for i, owner := range o.GetOwnerReferences() {
			equal(t, n.Name+": parent", n.ParentRefs[i].Namespace+"/"+n.ParentRefs[i].Uid, app+"/"+string(owner.UID))
		}
	}

	overGRPC, err := dial(t, w.hub).GetTree(t.Context(), &protocol.GetTreeRequest{App: app})
	must(t, err)
	equal(t, "gRPC gives REST's nodes", proto.Equal(&protocol.Tree{Nodes: overGRPC.Nodes}, &protocol.Tree{Nodes: tree.Nodes}), true)
	refused(t, w.hub.Get(treePath("no-such-app")+"?cluster=prod", nil), http.StatusNotFound, "no-such-app")
}

func TestNodesHaveArgoCDsJSON(t *testing.T) {
	w, app := setup(t, "shape")
	w.Apply(t, object(t, "v1", "Pod", app, "web", `
spec: {nodeName: elsewhere, containers: [{name: main, image: "example.com/web:1", resources: {requests: {cpu: 250m, memory: 1Ki}}}]}
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
  containerStatuses: [{name: main, image: web, imageID: web, ready: true, restartCount: 2, state: {running: {}}}]`).
		of(app).labelled("team", "blue").annotated("link.argocd.argoproj.io/logs", "Logs|https://logs.example.com"))
	await(t, w.hub, treePath(app), treeHealth, "Healthy")

	var tree struct{ Nodes []map[string]any }
	must(t, w.hub.Get(treePath(app), &tree))
	pod := tree.Nodes[0]
	equal(t, "info", fmt.Sprint(pod["info"]), "[map[name:team value:blue] map[name:Status Reason value:Running] map[name:Node value:elsewhere] "+
		"map[name:Containers value:1/1] map[name:Restart Count value:2] map[name:cpu value:250] map[name:memory value:1024000]]")
	equal(t, "images", fmt.Sprint(pod["images"]), "[example.com/web:1]")
	equal(t, "networkingInfo", fmt.Sprint(pod["networkingInfo"]),
		"map[externalURLs:[Logs|https://logs.example.com] ingress:[] labels:map[team:blue] targetLabels:map[] targetRefs:[]]")
}

func TestMissingNodesAndApps(t *testing.T) {
	w, app := setup(t, "missing")
	settings, service := configMap(t, app, "settings"), object(t, "v1", "Service", app, "web", serviceSpec)
	w.expect(t, app, "default", settings, service)

	tree := await(t, w.hub, treePath(app), treeNames, "ConfigMap/settings Service/web")
	equal(t, "health with nothing live", verdict(tree.Health), "Missing")
	want := &protocol.ResourceNode{Version: "v1", Kind: "Service", Namespace: app, Name: "web", Health: &protocol.Health{Status: "Missing"}}
	if got := node(t, tree.Nodes, "Service", "web"); !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	listed := func(apps *protocol.ListAppsResponse) string {
		return joined(apps.Items, func(a *protocol.App) string { return fmt.Sprint(a.Cluster, " ", a.Health.Status, " ", a.Expected) })
	}
	await(t, w.hub, "/v1/apps?app="+app, listed, "prod Missing true")

	// A desired object counts even though it does not name the app.
	w.Apply(t, settings)
	tree = await(t, w.hub, treePath(app), treeHealth, "Healthy")
	equal(t, "the absent object", verdict(node(t, tree.Nodes, "Service", "web").Health), "Missing")
	await(t, w.hub, "/v1/apps?app="+app, listed, "prod Healthy true")

	w.Delete(t, settings)
	await(t, w.hub, "/v1/apps?app="+app, listed, "prod Missing true")
}

func TestApplicationThatListsNoResourcesIsMissing(t *testing.T) {
	w, app := setup(t, "empty")
	w.expect(t, app, "default")
	await(t, w.hub, treePath(app), treeHealth, "Missing")
}

func TestAppHealthIsTheWorstRoot(t *testing.T) {
	w, app := setup(t, "worst")
	degraded := func(name string) draft {
		return object(t, "example.com/v1", "Widget", app, name, "spec: {verdict: Degraded}")
	}
	root := configMap(t, app, "root").of(app)
	w.Apply(t, root,
		degraded("child").ownedBy(root),
		degraded("hook").of(app).annotated("argocd.argoproj.io/hook", "PreSync"),
		degraded("helm-hook").of(app).annotated("helm.sh/hook", "pre-install"),
		degraded("ignored").of(app).annotated("argocd.argoproj.io/ignore-healthcheck", "true"))
	tree := await(t, w.hub, treePath(app), treeNames, "ConfigMap/root Widget/child Widget/helm-hook Widget/hook Widget/ignored")
	equal(t, "health", verdict(tree.Health), "Healthy")
	equal(t, "the ignored node", node(t, tree.Nodes, "Widget", "ignored").Health.Status, "Degraded")

	w.Apply(t, object(t, "v1", "PersistentVolumeClaim", app, "data", "spec: "+claimSpec).of(app))
	await(t, w.hub, treePath(app), treeHealth, "Progressing: Caused by PersistentVolumeClaim:"+app+"/data")

	w.Apply(t, degraded("a").of(app), degraded("b").of(app), degraded("c").of(app), degraded("d").of(app))
	await(t, w.hub, treePath(app), treeHealth,
		fmt.Sprintf("Degraded: Caused by example.com/Widget:%[1]s/a, example.com/Widget:%[1]s/b, example.com/Widget:%[1]s/c and 1 more", app))
}

func TestProjectLimitsTheTree(t *testing.T) {
	w, app := setup(t, "project")
	other := w.NewNamespace(t, "forbidden")
	service := object(t, "v1", "Service", app, "web", serviceSpec).of(app)
	w.Apply(t, service, configMap(t, app, "below-service").ownedBy(service), configMap(t, app, "here").of(app), configMap(t, other, "there").of(app),
		object(t, "rbac.authorization.k8s.io/v1", "ClusterRole", "", app, "").of(app))
	w.Apply(t, project(harness.DefaultNamespace, app, openProject))
	w.expect(t, app, app)
	await(t, w.hub, treePath(app), treeNames, "ClusterRole/"+app+" ConfigMap/below-service ConfigMap/here ConfigMap/there Service/web")

	w.Apply(t, project(harness.DefaultNamespace, app,
		fmt.Sprintf(`{destinations: [{name: "Production*", namespace: %s}], namespaceResourceBlacklist: [{group: "", kind: Service}]}`, app)))
	await(t, w.hub, treePath(app), treeNames, "ConfigMap/here")
	equal(t, "live objects", manifestNames(liveObjects(t, w.hub, app, service)), "v1/ConfigMap/here")
}

func TestOrphans(t *testing.T) {
	w, app := setup(t, "orphans")
	stray := configMap(t, app, "stray")
	w.Apply(t, configMap(t, app, "managed").of(app), stray, configMap(t, app, "below-stray").ownedBy(stray),
		configMap(t, app, "of-deleted-app").of(app+"-deleted"), configMap(t, app, "of-neighbour").of(app+"-neighbour"),
		configMap(t, app, "ignored-1"), configMap(t, app, "kube-root-ca.crt"), object(t, "v1", "ServiceAccount", app, "default", ""),
		project(harness.DefaultNamespace, app, `{destinations: [{server: "*", namespace: "*"}], orphanedResources: {ignore: [{kind: ConfigMap, name: "ignored-*"}]}}`))
	w.expect(t, app+"-neighbour", "default")
	w.expect(t, app, app)
	orphans := func(tree *protocol.Tree) string { return names(tree.OrphanedNodes) }
	tree := await(t, w.hub, treePath(app), orphans, "ConfigMap/below-stray ConfigMap/of-deleted-app ConfigMap/stray")
	equal(t, "nodes", treeNames(tree), "ConfigMap/managed")

	w.expect(t, app, "default")
	await(t, w.hub, treePath(app), orphans, "")
}

func TestHosts(t *testing.T) {
	w, app := setup(t, "hosts")
	pod := func(name, cpu, phase string) draft {
		return object(t, "v1", "Pod", app, name, fmt.Sprintf(`
spec: {nodeName: %s, containers: [{name: main, image: shop, resources: {requests: {cpu: %s, memory: 1}}}]}
status: {phase: %s}`, app, cpu, phase))
	}
	w.Apply(t,
		object(t, "v1", "Node", "", app, `status: {capacity: {cpu: 4, memory: 1000, pods: 10}, allocatable: {cpu: 3}, nodeInfo: {architecture: arm64}}`).
			labelled("topology.kubernetes.io/zone", "north").labelled("private", "yes"),
		pod("own", "100m", "Running").of(app), pod("own-finished", "20m", "Succeeded").of(app),
		pod("neighbour", "700m", "Running"), pod("neighbour-finished", "900m", "Failed"))

	await(t, w.hub, treePath(app), func(tree *protocol.Tree) string {
		return joined(tree.Hosts, func(h *protocol.Host) string {
			return fmt.Sprintln(h.Name, h.SystemInfo["architecture"], h.Labels, joined(h.ResourcesInfo, func(r *protocol.HostResourceInfo) string {
				return fmt.Sprintf("%s=%.0f+%.0f/%.0f", r.ResourceName, r.RequestedByApp, r.RequestedByNeighbors, r.Capacity)
			}))
		})
	}, app+" arm64 map[topology.kubernetes.io/zone:north] cpu=120+700/4000 memory=2000+1000/1000000\n")
}

func TestAPIsAndTopLevel(t *testing.T) {
	w, namespace := setup(t, "top")
	top := configMap(t, namespace, "top")
	w.Apply(t, top, configMap(t, namespace, "owned").ownedBy(top), object(t, "example.com/v1", "Gizmo", namespace, "custom", ""))
	await(t, w.hub, "/v1/clusters/prod/namespaces/"+namespace+"/top-level",
		func(r *protocol.ListTopLevelResponse) string { return names(r.Items) }, "ConfigMap/top Gizmo/custom")

	var apis protocol.ListAPIsResponse
	must(t, w.hub.Get("/v1/clusters/prod/apis", &apis))
	equal(t, "serverVersion", apis.ServerVersion, w.version(t))
	kinds := map[string]string{}
	for _, api := range apis.Items {
		kinds[api.Group+"/"+api.Kind] = fmt.Sprintf("%s namespaced=%t watched=%t", api.Version, api.Namespaced, api.Watched)
	}
	for kind, want := range map[string]string{
		"apps/Deployment":                     "v1 namespaced=true watched=true",
		"/Node":                               "v1 namespaced=false watched=true",
		"autoscaling/HorizontalPodAutoscaler": "v2 namespaced=true watched=true",
		"example.com/Widget":                  "v1 namespaced=true watched=true",
		"/PodTemplate":                        "v1 namespaced=true watched=false",
		"/Event":                              "v1 namespaced=true watched=false",
		"coordination.k8s.io/Lease":           "v1 namespaced=true watched=false",
	} {
		equal(t, kind, kinds[kind], want)
	}
}
