package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/simulator"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	objectsPerCluster = 5000
	megabyte          = 1e6
	statusPause       = 200 * time.Millisecond
	// leastFreeKilobytes is the machine's free memory at which a run gives up.
	leastFreeKilobytes = 500_000
)

// rig is a simulator with a fleet over it.
type rig struct {
	harness.TB
	*simulator.Simulator
	fleet *harness.Fleet
	// hub is the one that is asked, and the first of hubs.
	hub  *harness.Member
	hubs []*harness.Member
	// staggered keeps like agents, which here share their cores, from all collecting at the same moment.
	staggered bool
	// management is nil where a kubeconfig names the clusters.
	management *harness.Cluster
	agents     []*harness.Member
}

func clusterID(i int) string { return fmt.Sprintf("cluster-%04d", i) }

func startSimulator(t harness.TB, options simulator.Options) *rig {
	sim, err := simulator.Start(options)
	r := &rig{TB: t, Simulator: sim}
	r.check(err)
	t.Cleanup(sim.Close)
	return r
}

func (r *rig) endpoint(cluster int) harness.Endpoint {
	return harness.Endpoint{URL: r.Clusters[cluster].URL, CAData: r.CAData, Token: r.Token}
}

func startRig(t harness.TB, sizes []simulator.Size, agents int) *rig {
	return startRigWith(t, sizes, agents, harness.FleetOptions{})
}

func startRigWith(t harness.TB, sizes []simulator.Size, agents int, options harness.FleetOptions) *rig {
	r := startSimulator(t, simulator.Options{Clusters: sizes})
	r.startFromKubeconfig(agents, options, "")
	return r
}

// startFromKubeconfig takes a folder of programs, or "" for this checkout's.
func (r *rig) startFromKubeconfig(agents int, options harness.FleetOptions, programs string) {
	contexts := map[string]harness.Endpoint{}
	for i := range r.Clusters {
		contexts[clusterID(i)] = r.endpoint(i)
	}
	options.Kubeconfig, options.Flags = harness.WriteKubeconfig(r, contexts), append(options.Flags, "--clusters-from=kubeconfig", "--pprof")
	options.AgentFlags = append(options.AgentFlags, "--copies=1", fmt.Sprint("--min-agents=", agents), "--drain-timeout=0")
	r.fleet = harness.NewFleet(r, options)
	r.hub = r.fleet.Start(r, harness.MemberOptions{Name: "hub", Hub: true, Programs: programs})
	for i := range agents {
		r.agents = append(r.agents, r.fleet.Start(r, harness.MemberOptions{Name: fmt.Sprint("agent-", i+1), Programs: programs}))
	}
}

func (r *rig) check(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

// awaitSync returns the number of objects.
func (r *rig) awaitSync() float64 {
	status, said := &protocol.Status{}, time.Now()
	harness.EventuallyWithin(r, 30*time.Minute, "every cluster to be synced", func() error {
		r.check(r.hub.Get("/v1/status", status))
		c := status.Clusters
		if status.Settled && int(status.Agents) == len(r.agents) && int(c.Successful) == len(r.Clusters) && c.Degraded+c.Stale == 0 {
			return nil
		}
		r.checkMemory()
		time.Sleep(statusPause)
		err := fmt.Errorf("%d of %d clusters, %d objects, %d degraded, %d stale; %s", c.Successful, len(r.Clusters), status.Resources, c.Degraded, c.Stale, status.UnsettledReason)
		if time.Since(said) > 15*time.Second {
			said = time.Now()
			r.Logf("%v", err)
		}
		return err
	})
	return float64(status.Resources)
}

// checkMemory ends a run before the kernel would end some other program.
func (r *rig) checkMemory() {
	text, err := os.ReadFile("/proc/meminfo")
	r.check(err)
	if r.number(string(text), `MemAvailable:\s*(\d+)`) < leastFreeKilobytes {
		r.Fatalf("this machine has too little memory for the scenario; choose a smaller one with -scenarios")
	}
}

func (r *rig) number(text, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		r.Fatalf("nothing matches %s", pattern)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	r.check(err)
	return value
}

func (r *rig) proc(m *harness.Member, file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", m.PID(), file))
	r.check(err)
	return string(text)
}

// peakMegabytes adds up the highest resident memory of each member.
func (r *rig) peakMegabytes(members ...*harness.Member) (sum float64) {
	for _, m := range members {
		sum += r.number(r.proc(m, "status"), `VmHWM:\s*(\d+)`) * 1024 / megabyte
	}
	return sum
}

func (r *rig) cpuSeconds(members ...*harness.Member) (sum float64) {
	const userField, systemField, ticksPerSecond = 13, 14, 100
	for _, m := range members {
		fields := strings.Fields(r.proc(m, "stat"))
		sum += (r.number(fields[userField], `(.*)`) + r.number(fields[systemField], `(.*)`)) / ticksPerSecond
	}
	return sum
}

// liveMegabytes adds up the heaps after a collection.
func (r *rig) liveMegabytes(members ...*harness.Member) (sum float64) {
	for _, m := range members {
		var profile string
		// Shared strings are freed by the collection after the one that finds them unused.
		for range 3 {
			r.check(m.Get("/debug/pprof/heap?gc=1&debug=1", &profile))
		}
		sum += r.number(profile, `# HeapAlloc = (\d+)`) / megabyte
	}
	return sum
}

// profile saves the CPU profile of a hub and of an agent, for ten seconds of some work.
func (r *rig) profile(folder, name string, work func()) {
	if folder == "" {
		return
	}
	var saving errgroup.Group
	for _, m := range []*harness.Member{r.hub, r.agents[0]} {
		saving.Go(func() error { return saveProfile(m, filepath.Join(folder, name), "profile?seconds=10") })
	}
	for started := time.Now(); time.Since(started) < 10*time.Second; time.Sleep(queryPause) {
		work()
	}
	r.check(saving.Wait())
}

func saveProfile(m *harness.Member, prefix, route string) error {
	var profile string
	if err := m.Get("/debug/pprof/"+route, &profile); err != nil {
		return err
	}
	return os.WriteFile(prefix+"-"+m.Name+".pprof", []byte(profile), 0o644)
}

// timed returns the milliseconds that a GET took.
func (r *rig) timed(path string, answer any) float64 {
	started := time.Now()
	r.check(r.hub.Get(path, answer))
	return millis(time.Since(started))
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func percentile(values []float64, p int) float64 {
	slices.Sort(values)
	return values[(len(values)-1)*p/100]
}

func treePath(cluster int, app simulator.App) string {
	return "/v1/apps/" + app.Name + "/tree?cluster=" + clusterID(cluster)
}

// visibility changes a Pod, and returns the milliseconds until a tree through the hub shows that.
func (r *rig) visibility(cluster int, app simulator.App) float64 {
	started := time.Now()
	written, err := r.Clusters[cluster].SetPod(app.Namespace, app.Pod, true)
	r.check(err)
	for time.Since(started) < harness.Patience {
		tree := &protocol.Tree{}
		r.check(r.hub.Get(treePath(cluster, app), tree))
		if slices.ContainsFunc(tree.Nodes, func(n *protocol.ResourceNode) bool {
			return n.Kind == "Pod" && n.Name == app.Pod && len(n.ResourceVersion) >= len(written) && n.ResourceVersion >= written
		}) {
			return millis(time.Since(started))
		}
		time.Sleep(2 * time.Millisecond)
	}
	r.Fatalf("a change to Pod %s in %s never showed", app.Pod, clusterID(cluster))
	return 0
}
