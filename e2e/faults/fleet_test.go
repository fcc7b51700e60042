package faults

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

// site is a hub and an agent. The rig's namespace is registered as "prod" behind
// the rig's proxy, and as "other" with no proxy. The rig's own cache is not used.
type site struct {
	*rig
	fleet      *harness.Fleet
	hub, agent *harness.Member
	// management stands between the programs and their registrations, which are in home.
	management *harness.Proxy
	home       string
}

func newSite(t *testing.T, agentFlags ...string) *site {
	s := &site{rig: newRig(t, setup{})}
	s.fill()
	s.home, s.management = s.server.NewNamespace(t, "home"), s.server.Proxy(t, fault.Options{})
	s.server.SetSettings(t, s.home, inclusions(s.kinds...))
	s.enroll(clusterID, s.proxy.Endpoint, nil)
	s.enroll("other", s.server.Endpoint, nil)
	s.fleet = harness.NewFleet(t, harness.FleetOptions{
		Kubeconfig: s.management.Kubeconfig(t), Namespace: s.home,
		AgentFlags: append([]string{"--confirm-interval=" + confirmInterval.String()}, agentFlags...),
	})
	return s
}

func (s *site) launch() *site {
	s.hub, s.agent = s.fleet.StartHub(s.T, "hub"), s.fleet.StartAgent(s.T, "agent")
	return s
}

func (s *site) enroll(id string, endpoint harness.Endpoint, config map[string]any) *harness.Object {
	return s.server.Register(s.T, harness.Registration{ID: id, Namespace: s.home, Endpoint: endpoint, Namespaces: []string{s.namespace}, Config: config})
}

// awaitState waits until a cluster is in a state, with text among its problems or in its connection's message.
func (s *site) awaitState(id, state, text string) *protocol.Cluster {
	s.Helper()
	var cluster protocol.Cluster
	s.eventually(id+" to be "+state, func() error {
		if err := s.hub.Get("/v1/clusters/"+id, &cluster); err != nil {
			return err
		}
		told := cluster.Info.GetConnectionState().GetMessage()
		for _, problem := range cluster.Problems {
			told += "\n" + problem.Kind + ": " + problem.Message
		}
		if cluster.State != state || !strings.Contains(told, text) {
			return fmt.Errorf("it is %s: %s", cluster.State, told)
		}
		return nil
	})
	return &cluster
}

// awaitAnswer waits for a search to give these ConfigMaps, marked stale or not.
func (s *site) awaitAnswer(id string, stale bool, want ...string) {
	s.Helper()
	s.eventually(fmt.Sprintf("%s to answer %v with stale=%t", id, want, stale), func() error {
		var found protocol.SearchResponse
		if err := s.hub.Get("/v1/resources?kind=ConfigMap&cluster="+id, &found); err != nil {
			return err
		}
		var names []string
		for _, item := range found.Items {
			names = append(names, item.Name)
		}
		if !slices.Equal(names, want) || found.Freshness.GetStale() != stale || (len(found.Incomplete) > 0) != stale {
			return fmt.Errorf("%v, freshness {%v}, incomplete %v, missing %v", names, found.Freshness, found.Incomplete, found.Missing)
		}
		return nil
	})
}

func (s *site) awaitStatus(what string, holds func(*protocol.Status) bool) {
	s.Helper()
	s.eventually(what, func() error {
		var status protocol.Status
		if err := s.hub.Get("/v1/status", &status); err != nil {
			s.Fatalf("the status must always answer: %v", err)
		} else if !holds(&status) {
			return fmt.Errorf("%v", &status)
		}
		return nil
	})
}

func (s *site) awaitMetric(member *harness.Member, sample string) {
	s.Helper()
	harness.Eventually(s.T, "the metric "+sample, func() error {
		var text string
		if err := member.Get("/metrics", &text); err != nil {
			s.Fatalf("metrics must always answer: %v", err)
		} else if !strings.Contains(text, "\n"+sample+"\n") {
			return errors.New("it is not there")
		}
		return nil
	})
}

func TestOperatorSeesClusterFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t).launch()
	s.awaitAnswer(clusterID, false, "a", "b", "c")
	s.proxy.ResetLog()

	s.reopen(widgets, s.proxy.Add(fault.Rule{Match: widgets.requests(0), Do: fault.StatusMessage(500, "conversion webhook failed")}))
	s.awaitState(clusterID, protocol.ClusterDegraded, "Widget: cannot watch: 500 Internal Server Error: conversion webhook failed")
	s.awaitAnswer(clusterID, false, "a", "b", "c")
	s.awaitMetric(s.hub, `shoal_clusters{condition="degraded"} 1`)
	s.awaitMetric(s.agent, "shoal_agent_problems 1")
	s.agent.WaitForLog(t, "a kind cannot be read")
	if shown := s.hub.Shoal(t, "clusters", clusterID); !strings.Contains(shown.Stdout, "conversion webhook failed") {
		t.Fatalf("shoal clusters does not show the problem: %+v", shown)
	}
	s.must(s.proxy.Heal())
	s.awaitState(clusterID, protocol.ClusterSynced, "")

	s.proxy.Freeze()
	s.churn(configMaps)
	s.awaitAnswer(clusterID, true, "a", "b", "c")
	s.awaitState(clusterID, protocol.ClusterFailed, "no answer within")
	s.awaitAnswer(clusterID, true, "a", "b", "c")
	s.awaitAnswer("other", false, "b", "c", "d")
	s.awaitStatus("one failed cluster", func(status *protocol.Status) bool {
		return status.Clusters.Failed == 1 && status.Clusters.Successful == 1 && status.Clusters.Stale == 1
	})
	s.awaitMetric(s.hub, `shoal_clusters{condition="failed"} 1`)
	s.awaitMetric(s.agent, "shoal_agent_stale_clusters 1")
	s.must(s.proxy.Heal())
	s.awaitAnswer(clusterID, false, "b", "c", "d")

	s.proxy.Add(fault.Rule{Match: bearing(s.proxy.Token), Do: fault.Status(http.StatusUnauthorized)})
	s.proxy.DropConnections()
	s.awaitState(clusterID, protocol.ClusterFailed, "refuses the credentials")
	s.put(configMaps, "e")
	s.enroll(clusterID, s.proxy.WithToken(s.reader("rotated", `"*"`)), nil)
	s.awaitAnswer(clusterID, false, "b", "c", "d", "e")
	s.noRelist(s.kinds...)
}

func TestHangingExecPluginIsEnded(t *testing.T) {
	t.Parallel()
	plugin := filepath.Join(t.TempDir(), "plugin")
	s := newSite(t, "--allow-exec="+plugin, "--exec-timeout=1s")
	s.must(os.WriteFile(plugin, []byte("#!/bin/sh\ncat \"$0.answer\" && exit\necho $$ >> \"$0.pids\"\nexec sleep 600\n"), 0o700))
	s.enroll(clusterID, s.proxy.WithToken(""), map[string]any{
		"execProviderConfig": map[string]any{"command": plugin, "apiVersion": "client.authentication.k8s.io/v1"},
	})
	s.launch()
	s.awaitState(clusterID, protocol.ClusterFailed, "--exec-timeout")
	s.awaitAnswer("other", false, "a", "b", "c")
	s.eventually("the plugin to be ended", func() error {
		pids, err := os.ReadFile(plugin + ".pids")
		first, _, _ := strings.Cut(string(pids), "\n")
		if pid, _ := strconv.Atoi(first); err == nil && (pid == 0 || syscall.Kill(pid, 0) == nil) {
			err = fmt.Errorf("process %q still runs", first)
		}
		return err
	})

	credential := fmt.Appendf(nil, `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, s.proxy.Token)
	s.must(os.WriteFile(plugin+".answer", credential, 0o600))
	s.awaitAnswer(clusterID, false, "a", "b", "c")
}

func TestManagementClusterAway(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	saysStale := func(status *protocol.Status) bool {
		return status.Registration.GetStale() && strings.Contains(strings.Join(status.Warnings, "\n"), "registration is stale")
	}
	s.management.Refuse()
	s.launch()
	s.awaitStatus("the status to say that nothing has been read", func(status *protocol.Status) bool { return saysStale(status) && !status.Settled })
	s.must(s.management.Heal())
	s.hub.WaitSettled(t, 1, 2)

	s.proxy.ResetLog()
	s.management.Refuse()
	s.awaitStatus("registration to be stale", saysStale)
	s.awaitMetric(s.hub, "shoal_registration_stale 1")
	s.awaitMetric(s.agent, "shoal_registration_stale 1")
	s.server.Delete(t, harness.Ref("v1", "Secret", s.home, "other"))
	s.churn(configMaps)
	s.awaitAnswer(clusterID, false, "b", "c", "d")
	s.awaitAnswer("other", false, "b", "c", "d")

	s.must(s.management.Heal())
	s.awaitStatus("the removal to be noticed", func(status *protocol.Status) bool {
		return !status.Registration.GetStale() && status.Clusters.Total == 1 && status.Settled
	})
	s.noRelist(s.kinds...)
}

func TestAnotherFleetNeverMerges(t *testing.T) {
	t.Parallel()
	s := newSite(t).launch()
	s.hub.WaitSettled(t, 1, 2)
	foreign := harness.NewFleet(t, harness.FleetOptions{Management: s.server, Namespace: s.server.NewNamespace(t, "foreign")})
	stranger := foreign.Start(t, harness.MemberOptions{Name: "stranger", Join: []string{s.hub.GossipAddr, s.agent.GossipAddr}})
	foreignHub := foreign.StartHub(t, "foreign-hub")
	s.hub.WaitForLog(t, "Refused gossip from another fleet")
	s.agent.WaitForLog(t, "Refused gossip from another fleet")

	foreignHub.WaitSettled(t, 1, 0)
	for hub, want := range map[*harness.Member]string{s.hub: s.agent.Name, foreignHub: stranger.Name} {
		var agents protocol.ListAgentsResponse
		if s.must(hub.Get("/v1/agents", &agents)); len(agents.Items) != 1 || agents.Items[0].Name != want {
			t.Fatalf("%s sees %v, want only %s", hub.Name, agents.Items, want)
		}
	}
}

func TestNoisiestKindCanBeSeen(t *testing.T) {
	t.Parallel()
	s := newSite(t).launch()
	s.awaitAnswer(clusterID, false, "a", "b", "c")
	for range 50 {
		s.put(widgets, "a")
	}
	s.eventually("Widgets to be the noisiest kind", func() error {
		var kinds protocol.ListKindsResponse
		if err := s.hub.Get("/v1/clusters/"+clusterID+"/kinds", &kinds); err != nil {
			return err
		}
		noisy := slices.DeleteFunc(slices.Clone(kinds.Items), func(k *protocol.KindStats) bool { return k.EventsPerSecond == 0 })
		if len(noisy) != 1 || noisy[0].Kind != widgets.name || noisy[0].Events != 50 {
			return fmt.Errorf("%v", kinds.Items)
		}
		return nil
	})
	s.awaitMetric(s.agent, "shoal_events_total 100")
}

func TestWatchClientThatStopsReading(t *testing.T) {
	t.Parallel()
	// The long interval keeps the made-up objects from being taken for a rewind.
	s := newSite(t, "--confirm-interval=1m").launch()
	s.awaitState(clusterID, protocol.ClusterSynced, "")
	// The client reads nothing while more changes come than any buffer on the way holds.
	stuck, err := http.Get(s.hub.URL + "/v1/watch?cluster=" + clusterID)
	s.must(err)
	defer func() { _ = stuck.Body.Close() }()
	s.awaitMetric(s.hub, "shoal_hub_open_streams 1")
	const flood = 80_000
	s.gap(secrets, func() {}, s.burst(flood, func(i int) string { return fmt.Sprintf("part-%06d", i) }))
	s.awaitMetric(s.agent, "shoal_events_total "+strconv.Itoa(flood))
	s.churn(configMaps)
	s.awaitAnswer(clusterID, false, "b", "c", "d")
	s.awaitAnswer("other", false, "b", "c", "d")

	// The hub cuts the connection after a minute, so reading ends with an error.
	s.awaitMetric(s.hub, "shoal_hub_open_streams 0")
	received, _ := io.ReadAll(stuck.Body)
	if events := strings.Count(string(received), protocol.EventAdded); events == 0 || events >= flood {
		t.Fatalf("%d of %d events were queued for a client that did not read", events, flood)
	}
}
