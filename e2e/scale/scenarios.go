package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/simulator"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	agentCount             = 4
	queryPause             = 10 * time.Millisecond
	smallObjects           = 300
	applicationsPerCluster = 2
	// A fleet of up to this many objects has two copies of each cluster.
	twoCopiesUpTo = 1_000_000
)

var smallKinds = strings.Fields("Namespace Node Pod ReplicaSet Deployment StatefulSet DaemonSet Service ConfigMap Secret ServiceAccount Ingress")

func (o options) manyClusters(ctx context.Context, t harness.TB, scenario string, clusters int, small bool, f figures) {
	size, kinds, agents, copies := simulator.Size{Objects: objectsPerCluster}, []string(nil), agentCount, 1
	if small {
		// Probes and bookmarks of ten thousand clusters take the rest of a small machine.
		size.Objects, kinds, agents, o.changes = smallObjects, smallKinds, 2*agentCount, o.changes/4
	}
	if clusters*size.Objects <= twoCopiesUpTo {
		copies = 2
	}
	r := startSimulator(t, simulator.Options{Clusters: slices.Repeat([]simulator.Size{size}, clusters), Kinds: kinds})
	r.register(applicationsPerCluster)
	started := time.Now()
	r.startAsUsersDo(agents, copies, small)
	if o.profiles != "" && clusters*size.Objects > twoCopiesUpTo {
		time.Sleep(40 * time.Second) // past the reading of registrations
		r.profile(o.profiles, scenario+"-sync", func() {})
	}
	f["objects"], f["copies"] = r.awaitSync(), float64(copies)
	f["syncSeconds"], f["syncCPUSecondsPerCopy"] = time.Since(started).Seconds(), r.cpuSeconds(r.agents...)/float64(clusters*copies)
	lists := r.Lists()
	f["listsPerCluster"] = float64(lists) / float64(clusters)

	churning, stop := context.WithCancel(ctx)
	changes, changing := make(chan int, 1), time.Now()
	go func() { changes <- r.Churn(churning, o.changes) }()
	t.Cleanup(stop)
	agentCPU, hubCPU := r.cpuSeconds(r.agents...), r.cpuSeconds(r.hub)
	r.measureQueries(o.duration, f)
	elapsed := time.Since(changing).Seconds()
	f["agentCores"], f["hubCores"] = (r.cpuSeconds(r.agents...)-agentCPU)/elapsed, (r.cpuSeconds(r.hub)-hubCPU)/elapsed
	r.profile(o.profiles, scenario+"-steady", func() {})
	r.measureSearches(f)
	r.profile(o.profiles, scenario+"-search", func() { r.timed("/v1/resources?countBy=cluster&health=unhealthy", nil) })
	r.measureFleetHistory(f)
	r.measureScans(f)
	f["relists"] = float64(r.Lists() - lists)
	f["agentsPeakMB"], f["agentsLiveHeapMB"], f["hubLiveHeapMB"] = r.peakMegabytes(r.agents...), r.liveMegabytes(r.agents...), r.liveMegabytes(r.hub)
	if o.profiles != "" {
		prefix := filepath.Join(o.profiles, scenario+"-heap")
		r.check(errors.Join(saveProfile(r.hub, prefix, "heap"), saveProfile(r.agents[0], prefix, "heap")))
	}
	r.measureScaling(f)
	stop()
	f["changesPerSecond"] = float64(<-changes) / time.Since(changing).Seconds()
	f["hubPeakMB"] = max(r.peakMegabytes(r.hubs[0]), r.peakMegabytes(r.hubs[1]))
	if o.hold > 0 {
		t.Logf("The hub is at %s for %s, and takes the token token-of-the-user-admin.", r.hub.URL, o.hold)
		select {
		case <-time.After(o.hold):
		case <-ctx.Done():
		}
	}
}

// someApp picks a cluster and one of its apps.
func (r *rig) someApp(random *rand.Rand) (int, simulator.App) {
	cluster := random.IntN(len(r.Clusters))
	apps := r.Clusters[cluster].Apps()
	return cluster, apps[random.IntN(len(apps))]
}

func (r *rig) measureQueries(duration time.Duration, f figures) {
	random, times := rand.New(rand.NewPCG(1, 1)), map[string][]float64{}
	for started := time.Now(); time.Since(started) < duration; time.Sleep(queryPause) {
		cluster, app := r.someApp(random)
		times["tree"] = append(times["tree"], r.timed(treePath(cluster, app), nil))
		times["status"] = append(times["status"], r.timed("/v1/status", nil))
		times["apps"] = append(times["apps"], r.timed("/v1/apps?pageSize=100", nil))
		times["visibility"] = append(times["visibility"], r.visibility(cluster, app))
		times["history"] = append(times["history"], r.timed("/v1/history?since=1h&app="+app.Name+"&cluster="+clusterID(cluster), nil))
	}
	for name, values := range times {
		f[name+"P50Millis"], f[name+"P99Millis"] = percentile(values, 50), percentile(values, 99)
	}
}

// measureSearches uses searches with few matches, or counts, since those cannot stop at a full page.
func (r *rig) measureSearches(f figures) {
	const rounds = 40
	random := rand.New(rand.NewPCG(2, 2))
	cluster, app := r.someApp(random)
	tree := &protocol.Tree{}
	r.check(r.hub.Get(treePath(cluster, app), tree))
	image := tree.Nodes[slices.IndexFunc(tree.Nodes, func(n *protocol.ResourceNode) bool { return n.Kind == "Pod" })].Images[0]
	search := func(query string) float64 {
		var text string
		took, answer := r.timed("/v1/resources?"+query, &text), &protocol.SearchResponse{}
		r.check(protojson.Unmarshal([]byte(text), answer))
		f["searchesThatMissedClusters"] += float64(min(len(answer.Missing), 1))
		if len(answer.Missing) > 0 {
			r.Logf("The search %s missed %d clusters, such as %v", query, len(answer.Missing), answer.Missing[0])
		} else if len(answer.Items)+len(answer.Counts) == 0 {
			r.Fatalf("the search %s found nothing", query)
		}
		return took
	}
	queries := map[string]string{
		"Image": "image=" + url.QueryEscape(image), "ImageCount": "countBy=cluster&image=" + url.QueryEscape(image),
		"Name": "name=" + app.Pod, "NamePattern": "name=" + url.QueryEscape("*"+app.Name[1:]+"*"),
		"Unhealthy": "health=unhealthy", "UnhealthyCount": "countBy=cluster&health=unhealthy",
	}
	// The searches take turns, so that a slow stretch does not fall on one of them.
	times := map[string][]float64{}
	for range rounds {
		for name, query := range queries {
			times[name] = append(times[name], search(query))
		}
	}
	for name, values := range times {
		f["search"+name+"P50Millis"], f["search"+name+"P95Millis"] = percentile(values, 50), percentile(values, 95)
	}
}

// giantCluster asks for the same apps in a small cluster and in a huge one, in turn.
func giantCluster(t harness.TB, f figures) {
	const queries, compared = 2000, 24
	r := startRig(t, []simulator.Size{{Objects: objectsPerCluster}, {Objects: 500_000, CrowdedPods: 50_000}}, 1)
	f["objects"] = r.awaitSync()
	f["syncCPUSeconds"] = r.cpuSeconds(r.agents...)
	apps := [2][]simulator.App{r.Clusters[0].Apps(), r.Clusters[1].Apps()}
	var times [2][]float64
	for i := range 2 * queries {
		times[i%2] = append(times[i%2], r.timed(treePath(i%2, apps[i%2][i/2%compared]), nil))
	}
	f["treeInSmallClusterP50Millis"], f["treeInGiantClusterP50Millis"] = percentile(times[0], 50), percentile(times[1], 50)
	f["agentPeakMB"], f["agentLiveHeapMB"] = r.peakMegabytes(r.agents...), r.liveMegabytes(r.agents...)
}

// podChurn shows whether the heap stays flat while every Pod gets new strings.
func (o options) podChurn(t harness.TB, f figures) {
	const batch, readings = 4000, 5
	r := startRig(t, []simulator.Size{{Objects: objectsPerCluster}}, 1)
	r.awaitSync()
	cluster, lists := r.Clusters[0], r.Lists()
	for reading, replaced := 0, 0; reading <= readings; reading++ {
		for ; replaced < o.replacements*reading/readings; replaced += batch {
			cluster.ReplacePods(batch)
			r.visibility(0, cluster.Apps()[0])
		}
		f[fmt.Sprintf("liveHeapMBAfter%07d", replaced)] = r.liveMegabytes(r.agents...)
	}
	f["relists"] = float64(r.Lists() - lists)
}
