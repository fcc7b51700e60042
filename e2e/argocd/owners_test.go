package argocd_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

func (w *world) awaitHierarchy(t *testing.T, top draft, want string) []*protocol.ResourceNode {
	t.Helper()
	nodes := await(t, w.hub, objectPath("prod", "hierarchy", top.GetKind(), top.GetNamespace(), top.GetName()), hierarchyNames, want).Nodes
	equal(t, "the first node", nodes[0].Name, top.GetName())
	return nodes
}

func TestInferredOwners(t *testing.T) {
	w, app := setup(t, "inferred")
	w.InstallCRD(t, "operators.coreos.com/v1", "OperatorGroup")
	w.InstallCRD(t, "operators.coreos.com/v1alpha1", "ClusterServiceVersion")
	claim := func(name string) draft {
		return object(t, "v1", "PersistentVolumeClaim", app, name, "spec: "+claimSpec)
	}
	set := object(t, "apps/v1", "StatefulSet", app, "db", "spec: {"+workload+", volumeClaimTemplates: [{metadata: {name: data}, spec: "+claimSpec+"}]}").of(app)
	account := w.Apply(t, object(t, "v1", "ServiceAccount", app, "robot", "").of(app))[0]
	w.Apply(t,
		claim("data-db-0"), claim("old-data-db-0"), set, claim("data-db-1"), claim("data-db-x"),
		object(t, "v1", "Endpoints", app, "web", "").of("another"), object(t, "v1", "Service", app, "web", serviceSpec).of(app),
		object(t, "v1", "Secret", app, "token", "type: kubernetes.io/service-account-token").
			annotated("kubernetes.io/service-account.name", "robot").annotated("kubernetes.io/service-account.uid", string(account.GetUID())),
		object(t, "operators.coreos.com/v1", "OperatorGroup", app, "group", "").of(app),
		object(t, "operators.coreos.com/v1alpha1", "ClusterServiceVersion", app, "operator", "").annotated("olm.operatorGroup", "group"))

	tree := await(t, w.hub, treePath(app), treeNames, "ClusterServiceVersion/operator Endpoints/web OperatorGroup/group "+
		"PersistentVolumeClaim/data-db-0 PersistentVolumeClaim/data-db-1 Secret/token Service/web ServiceAccount/robot StatefulSet/db")
	for child, want := range map[[2]string]string{
		{"Endpoints", "web"}:                   "Service/web ",
		{"ClusterServiceVersion", "operator"}:  "OperatorGroup/group ",
		{"Secret", "token"}:                    "ServiceAccount/robot " + string(account.GetUID()),
		{"PersistentVolumeClaim", "data-db-0"}: "StatefulSet/db " + string(w.Get(t, set).GetUID()),
	} {
		n := node(t, tree.Nodes, child[0], child[1])
		equal(t, n.Kind+": parent", names(n.ParentRefs)+" "+n.ParentRefs[0].Uid, want)
		equal(t, n.Kind+": app", n.App, app)
	}

	w.Delete(t, set)
	await(t, w.hub, "/v1/clusters/prod/namespaces/"+app+"/top-level", func(r *protocol.ListTopLevelResponse) string { return names(r.Items) },
		"OperatorGroup/group PersistentVolumeClaim/data-db-0 PersistentVolumeClaim/data-db-1 PersistentVolumeClaim/data-db-x "+
			"PersistentVolumeClaim/old-data-db-0 Service/web ServiceAccount/robot")
}

func TestSeveralParents(t *testing.T) {
	w, ns := setup(t, "parents")
	plain, left, right := configMap(t, ns, "plain"), configMap(t, ns, "left").of(ns+"-left"), configMap(t, ns, "right").of(ns+"-right")
	w.Apply(t, plain, left, right, configMap(t, ns, "child").ownedBy(plain, left, right))
	for _, parent := range []draft{plain, left, right} {
		child := node(t, w.awaitHierarchy(t, parent, "ConfigMap/child ConfigMap/"+parent.GetName()), "ConfigMap", "child")
		equal(t, "parents", names(child.ParentRefs), "ConfigMap/left ConfigMap/plain ConfigMap/right")
		equal(t, "the first owner with an app decides", child.App, ns+"-left")
	}

	// A new object of the same name is no parent, since the reference has the old UID.
	w.Delete(t, right)
	w.Apply(t, right)
	w.awaitHierarchy(t, right, "ConfigMap/right")
	refused(t, w.hub.Get(objectPath("prod", "hierarchy", "ConfigMap", ns, "absent"), nil), http.StatusNotFound, "does not exist")
}

func TestClusterScopedParents(t *testing.T) {
	w, app := setup(t, "scoped")
	role := func(name string) draft { return object(t, "rbac.authorization.k8s.io/v1", "ClusterRole", "", name, "") }
	top := role(app).of(app)
	middle := role(app + "-middle").ownedBy(top)
	child := configMap(t, app, "child").ownedBy(middle)
	w.Apply(t, top, middle, child, configMap(t, app, "grandchild").ownedBy(child), configMap(t, w.NewNamespace(t, "far"), "far").ownedBy(top))

	want := fmt.Sprintf("ClusterRole/%[1]s ClusterRole/%[1]s-middle ConfigMap/child ConfigMap/far ConfigMap/grandchild", app)
	nodes := w.awaitHierarchy(t, top, want)
	equal(t, "a cluster-scoped parent's namespace", node(t, nodes, "ConfigMap", "child").ParentRefs[0].Namespace, "")
	await(t, w.hub, treePath(app), treeNames, want)
}

func TestCycles(t *testing.T) {
	w, ns := setup(t, "cycle")
	a, b, self := configMap(t, ns, "a"), configMap(t, ns, "b"), configMap(t, ns, "self")
	w.Apply(t, a, b, self)
	w.Apply(t, a.ownedBy(b), b.ownedBy(a), self.ownedBy(self))
	for _, top := range []draft{a, b} {
		for _, n := range w.awaitHierarchy(t, top, "ConfigMap/a ConfigMap/b") {
			equal(t, "the app in a cycle", n.App, "")
		}
	}
	await(t, w.hub, objectPath("prod", "hierarchy", "cm", ns, "self"), func(h *protocol.Hierarchy) string {
		return names(h.Nodes) + " below " + names(h.Nodes[0].ParentRefs)
	}, "ConfigMap/self below ConfigMap/self")
}

// The proxy gives a Twin the UID of a Gizmo, like a server that has one object in two groups.
func TestOneUIDUnderTwoKinds(t *testing.T) {
	w, app := setup(t, "twice")
	w.InstallCRD(t, "mirror.example.com/v1", "Twin")
	root := configMap(t, app, "root").of(app)
	gizmo := object(t, "example.com/v1", "Gizmo", app, "same", "").ownedBy(root)
	stored := w.Apply(t, root, gizmo, object(t, "mirror.example.com/v1", "Twin", app, "same", "").ownedBy(root), configMap(t, app, "child").ownedBy(gizmo))
	proxy := w.registerOnly(t, app, "twice")
	proxy.Add(fault.Rule{Match: fault.Match{Group: "mirror.example.com", Resource: "twins"}, Do: fault.AsJSON().Then(fault.Rewrite(func(body []byte) []byte {
		return bytes.ReplaceAll(body, []byte(stored[2].GetUID()), []byte(stored[1].GetUID()))
	}))})
	hub, _ := w.startFleet(t, harness.FleetOptions{Namespace: app})

	await(t, hub, "/v1/resources?name=same", func(r *protocol.SearchResponse) string {
		return joined(r.Items, (*protocol.Resource).GetUid)
	}, strings.TrimSpace(strings.Repeat(string(stored[1].GetUID())+" ", 2)))
	await(t, hub, treePath(app), treeNames, "ConfigMap/child ConfigMap/root Gizmo/same")
	await(t, hub, objectPath("twice", "hierarchy", "Twin", app, "same"), hierarchyNames, "ConfigMap/child Twin/same")
}
