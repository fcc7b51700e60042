package argocd_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

const typeLabel = "argocd.argoproj.io/secret-type"

// version is the API server's, with no vendor suffix.
func (w *world) version(t *testing.T) string {
	t.Helper()
	client, err := rest.HTTPClientFor(w.Config())
	must(t, err)
	var version struct{ GitVersion string }
	must(t, harness.REST{URL: w.URL, Client: client}.Get("/version", &version))
	return regexp.MustCompile(`^v\d+\.\d+\.\d+`).FindString(version.GitVersion)
}

func clusterStates(clusters *protocol.ListClustersResponse) string {
	return joined(clusters.Items, func(c *protocol.Cluster) string { return c.Name + "=" + c.State })
}

func secretData(t *testing.T, secret *harness.Object, key string) string {
	t.Helper()
	encoded, _, _ := unstructured.NestedString(secret.Object, "data", key)
	value, err := base64.StdEncoding.DecodeString(encoded)
	must(t, err)
	return string(value)
}

func TestRegistrationThroughTheAPI(t *testing.T) {
	w, ns := setup(t, "register")
	proxy := w.Proxy(t, fault.Options{})
	hub, _ := w.startFleet(t, harness.FleetOptions{Namespace: ns})
	hub.WaitSettled(t, 1, 0)
	changes := watch(t, hub, "topics=clusters")
	const name = "Edge EU/1"

	request := map[string]any{
		"name": name, "server": proxy.Endpoint.URL + "/", "namespaces": []string{ns}, "labels": map[string]string{"tier": "edge"},
		"config": map[string]any{"bearerToken": w.Token, "tlsClientConfig": map[string][]byte{"caData": w.CAData}},
	}
	var created protocol.Cluster
	must(t, hub.Post("/v1/clusters", request, &created))
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(proxy.Endpoint.URL + "/"))
	equal(t, "the Secret's name", created.Id, fmt.Sprintf("cluster-127.0.0.1-%d", hash.Sum32()))
	secret := w.Get(t, harness.Ref("v1", "Secret", ns, created.Id))
	equal(t, "the Secret", fmt.Sprintln(secret.GetLabels(), secret.GetAnnotations(), secretData(t, secret, "server"), secretData(t, secret, "namespaces")),
		fmt.Sprintf("map[%s:cluster tier:edge] map[managed-by:argocd.argoproj.io] %s %s\n", typeLabel, proxy.Endpoint.URL, ns))
	changes.want("ADDED " + name)
	refused(t, hub.Post("/v1/clusters", request, nil), http.StatusConflict, created.Id)

	for _, address := range []string{created.Id, name, proxy.Endpoint.URL, proxy.Endpoint.URL + "/"} {
		path := "/v1/clusters/" + url.QueryEscape(address)
		path = strings.ReplaceAll(path, "+", "%20")
		await(t, hub, path, func(c *protocol.Cluster) string { return c.Id + " " + c.State }, created.Id+" Synced")
		await(t, hub, path+"/apis", (*protocol.ListAPIsResponse).GetCluster, created.Id)
	}

	lists := proxy.Add(fault.Rule{Match: fault.Match{Verb: fault.AnyList, Resource: "pods"}, Do: fault.Delay(0)})
	must(t, hub.Post("/v1/clusters/"+url.PathEscape(proxy.Endpoint.URL)+":refresh", `{}`, nil))
	awaitHit(t, lists)
	if w.Get(t, secret).GetAnnotations()["argocd.argoproj.io/refresh"] == "" {
		t.Error("a refresh did not set the annotation")
	}

	must(t, hub.Do(http.MethodDelete, "/v1/clusters/"+created.Id, nil, nil))
	changes.skipTo("DELETED " + name)
	if _, err := w.Resource(t, secret).Get(t.Context(), created.Id, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("reading the Secret after a delete gave %v", err)
	}
	refused(t, hub.Get("/v1/clusters/"+created.Id, nil), http.StatusNotFound, "not registered")
	harness.Eventually(t, "the cache to stop", func() error {
		if open := proxy.OpenWatches(fault.Match{}); open > 0 {
			return fmt.Errorf("%d watches are open", open)
		}
		return nil
	})
}

func TestSecretsThatOthersWrote(t *testing.T) {
	w, ns := setup(t, "secrets")
	proxy := w.Proxy(t, fault.Options{})
	registration := harness.Registration{ID: "a-first", Namespace: ns, Endpoint: proxy.Endpoint, Namespaces: []string{ns}, Config: map[string]any{"futureField": "kept"}}
	secret := w.Patch(t, w.Register(t, registration), `{stringData: {futureKey: kept}, metadata: {annotations: {note: kept}}}`)
	registration.ID, registration.Endpoint.URL = "b-second", strings.ToUpper(proxy.Endpoint.URL)+"/\n"
	w.Register(t, registration)
	w.Apply(t, object(t, "v1", "Secret", ns, "broken", `stringData: {server: "https://127.0.0.1:1", config: "{not json"}`).labelled(typeLabel, "cluster"))
	hub, _ := w.startFleet(t, harness.FleetOptions{Namespace: ns})

	await(t, hub, "/v1/clusters", clusterStates, "a-first=Synced")
	invalid := func(s *protocol.Status) string { return joined(s.Invalid, (*protocol.InvalidRegistration).GetId) }
	status := await(t, hub, "/v1/status", invalid, "b-second broken")
	for i, cause := range []string{"already registered by Secret a-first", "config is not valid JSON"} {
		if reason := status.Invalid[i].Reason; !strings.Contains(reason, cause) || !strings.Contains(reason, ns+"/"+status.Invalid[i].Id) {
			t.Errorf("the reason %q does not name the Secret and %q", reason, cause)
		}
	}

	proxy.ResetLog()
	must(t, hub.Do(http.MethodPatch, "/v1/clusters/a-first", `{"name": "renamed", "labels": {"tier": "edge"}, "config": {"disableCompression": false}}`, nil))
	await(t, hub, "/v1/clusters?clusterSelector=tier%3Dedge", clusterStates, "renamed=Synced")
	secret = w.Get(t, secret)
	var config struct{ FutureField, BearerToken string }
	must(t, json.Unmarshal([]byte(secretData(t, secret, "config")), &config))
	equal(t, "what the update left", fmt.Sprintln(secretData(t, secret, "futureKey"), config.FutureField, config.BearerToken == w.Token, secret.GetAnnotations()),
		"kept kept true map[note:kept]\n")
	equal(t, "lists after a rename", proxy.Count(fault.Match{Verb: fault.AnyList, Resource: "pods"}), 0)

	// The Secret lacks managed-by, so it only loses its label, and the other takes its place.
	must(t, hub.Do(http.MethodDelete, "/v1/clusters/renamed", nil, nil))
	equal(t, "labels after a delete", fmt.Sprint(w.Get(t, secret).GetLabels()), "map[tier:edge]")
	await(t, hub, "/v1/clusters", clusterStates, "b-second=Synced")
	must(t, hub.Do(http.MethodDelete, "/v1/clusters/broken", nil, nil))
	await(t, hub, "/v1/status", invalid, "")
}

func TestInCluster(t *testing.T) {
	w, ns := setup(t, "local")
	w.SetSettings(t, ns, map[string]string{"resource.inclusions": `[{apiGroups: [""], kinds: [Node]}]`})
	hub, _ := w.startFleet(t, harness.FleetOptions{Namespace: ns, InCluster: true})
	describe := func(clusters *protocol.ListClustersResponse) string {
		return joined(clusters.Items, func(c *protocol.Cluster) string { return strings.Join([]string{c.Id, c.Name, c.Server, c.State}, " ") })
	}
	const implicit = "in-cluster in-cluster https://kubernetes.default.svc Synced"
	await(t, hub, "/v1/clusters", describe, implicit)
	await(t, hub, "/v1/resources?cluster=in-cluster&name=node-0", foundNames, "Node/node-0")
	refused(t, hub.Do(http.MethodDelete, "/v1/clusters/in-cluster", nil, nil), http.StatusBadRequest, "has no Secret")

	const id = "cluster-kubernetes.default.svc-3396314289"
	must(t, hub.Do(http.MethodPatch, "/v1/clusters/in-cluster", `{"name": "home"}`, nil))
	await(t, hub, "/v1/clusters", describe, id+" home https://kubernetes.default.svc Synced")
	must(t, hub.Do(http.MethodDelete, "/v1/clusters/home", nil, nil))
	await(t, hub, "/v1/clusters", describe, implicit)

	w.SetSettings(t, ns, map[string]string{"cluster.inClusterEnabled": "false"})
	await(t, hub, "/v1/clusters", describe, "")
	refused(t, hub.Post("/v1/clusters", `{"server": "https://kubernetes.default.svc"}`, nil), http.StatusBadRequest, "inClusterEnabled")
}

func TestClusterInfo(t *testing.T) {
	w, ns := setup(t, "info")
	used, idle, denied := w.Proxy(t, fault.Options{}), w.Proxy(t, fault.Options{}), w.Proxy(t, fault.Options{})
	for id, endpoint := range map[string]harness.Endpoint{"used": used.Endpoint, "idle": idle.Endpoint, "denied": denied.WithToken("not-a-token")} {
		w.Register(t, harness.Registration{ID: id, Namespace: ns, Endpoint: endpoint, Namespaces: []string{ns},
			Labels: map[string]string{"argocd.argoproj.io/auto-label-cluster-info": fmt.Sprint(id == "used"), "example.com/tier": "edge"}})
	}
	w.SetSettings(t, ns, map[string]string{"resource.inclusions": `[{apiGroups: [""], kinds: [ConfigMap, Service]}]`})
	byName := application(ns, "by-name", "default", "{name: used}")
	w.Apply(t, project(ns, "default", openProject), byName, application(ns, "by-server", "default", fmt.Sprintf(`{server: "%s/"}`, used.Endpoint.URL)),
		application(ns, "no-project", "absent", "{name: used}"), application(ns, "nowhere", "default", "{name: absent}"), application(ns, "other", "default", "{name: denied}"))
	hub, agent := w.startFleet(t, harness.FleetOptions{Namespace: ns, AgentFlags: []string{"--monitor=with-apps", "--argocd-metrics", "--argocd-metrics-labels=example.com/tier"}})
	version := w.version(t)
	info := func(c *protocol.Cluster) string {
		return fmt.Sprintf("%s %s apps=%d apis=%d objects=%d", c.Info.ConnectionState.Status, c.Info.ServerVersion,
			c.Info.ApplicationsCount, c.Info.CacheInfo.ApisCount, c.Info.CacheInfo.ResourcesCount)
	}

	cluster := await(t, hub, "/v1/clusters/used", info, "Successful "+version+" apps=2 apis=2 objects=1")
	for _, served := range []string{"v1", "apps/v1/Deployment", "autoscaling/v1", "autoscaling/v2/HorizontalPodAutoscaler"} {
		equal(t, "apiVersions has "+served, slices.Contains(cluster.Info.ApiVersions, served), true)
	}
	equal(t, "the times are set", cluster.Info.ConnectionState.AttemptedAt.IsValid() && cluster.Info.CacheInfo.LastCacheSyncTime.IsValid(), true)
	w.Delete(t, byName)
	w.Apply(t, configMap(t, ns, "another"))
	await(t, hub, "/v1/clusters/used", info, "Successful "+version+" apps=1 apis=2 objects=2")
	await(t, hub, "/v1/clusters/denied", func(c *protocol.Cluster) string {
		return fmt.Sprint(c.Info.ConnectionState.Status, " ", c.Info.ConnectionState.Message != "")
	}, "Failed true")
	refused(t, hub.Get(treePath("nowhere"), nil), http.StatusBadRequest, "there are no clusters with this name: absent")

	await(t, hub, "/v1/clusters/idle", func(c *protocol.Cluster) string {
		return c.Info.ConnectionState.Status + ": " + c.Info.ConnectionState.Message
	}, "Unknown: Cluster has no applications and is not being monitored.")
	equal(t, "requests to the idle cluster", idle.Count(fault.Match{}), 0)
	await(t, hub, "/v1/clusters/idle/apis", (*protocol.ListAPIsResponse).GetServerVersion, version)

	await(t, hub, "/v1/clusters?clusterSelector=argocd.argoproj.io/kubernetes-version%3D"+version, clusterStates, "used=Synced")

	server := fmt.Sprintf("server=%q}", used.Endpoint.URL)
	awaitMetrics(t, agent,
		fmt.Sprintf(`argocd_cluster_info{k8s_version=%q,name="used",%s 1`, version, server),
		fmt.Sprintf(`argocd_cluster_connection_status{k8s_version=%q,%s 1`, version, server),
		fmt.Sprintf(`argocd_cluster_connection_status{k8s_version="",server=%q} 0`, denied.Endpoint.URL),
		`argocd_cluster_api_resource_objects{`+server+` 2`,
		`argocd_cluster_api_resources{`+server+` 2`,
		`argocd_cluster_cache_age_seconds{`+server,
		`argocd_cluster_labels{label_example_com_tier="edge",name="used",`+server+` 1`,
		`argocd_cluster_events_total{group="",kind="ConfigMap",`+server+` 1`)
}

func awaitMetrics(t *testing.T, member *harness.Member, series ...string) {
	t.Helper()
	harness.Eventually(t, "the metrics", func() error {
		var metrics string
		if err := member.Get("/metrics", &metrics); err != nil {
			return err
		}
		for _, line := range series {
			if !strings.Contains(metrics, line) {
				return fmt.Errorf("no %s among %s", line, regexp.MustCompile(`(?m)^argocd_.*\n`).FindAllString(metrics, -1))
			}
		}
		return nil
	})
}

func TestApplicationCRDArrivesLate(t *testing.T) {
	w, _ := setup(t, "late")
	before := w.beforeCRDs
	equal(t, "the status with no CRD", fmt.Sprint(before.Warnings, before.Registration.Stale, before.Clusters.Successful), "[] false 1")
	w.expect(t, "early", "default")
	await(t, w.hub, "/v1/apps?app=early", func(apps *protocol.ListAppsResponse) string {
		return joined(apps.Items, func(a *protocol.App) string { return fmt.Sprint(a.Health.Status, " ", a.Expected) })
	}, "Healthy true")
}
