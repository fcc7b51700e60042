// Package harness runs real API servers and Shoal's built programs for tests,
// benchmarks and the demo.
//
// Everything takes a [TB], fails through it, and is undone by its Cleanup. A
// test passes its *testing.T, and a plain program gets one from [Run]:
//
//	cluster := harness.StartCluster(t, harness.ClusterOptions{})
//	cluster.Apply(t, manifestYAML)
//
//	proxy := cluster.Proxy(t, fault.Options{}) // a URL of its own, so a cluster of its own
//	cluster.Register(t, harness.Registration{ID: "prod", Endpoint: proxy.Endpoint, Namespaces: []string{"shop"}})
//
//	fleet := harness.NewFleet(t, harness.FleetOptions{Management: cluster})
//	hub := fleet.StartHub(t, "hub")
//	fleet.StartAgent(t, "agent-1")
//	hub.WaitSettled(t, 1, 1)
//
//	proxy.Add(fault.Rule{Match: fault.Match{Resource: "pods"}, Do: fault.Status(403)})
//	proxy.CloseWatches(fault.Match{})
//	harness.Eventually(t, "the cluster to be degraded", func() error { ... })
//
// An API server takes seconds to start, so tests share one through [Share] and
// [Main], and keep apart with [Cluster.NewNamespace]. There is no controller
// manager and no kubelet: statuses are what a test writes, and deleting an owner
// leaves its children.
//
// [Tool] finds etcd, kube-apiserver, kubectl, helm and grpcurl, and [Program]
// finds Shoal's own programs. Package fault holds the proxy's rules and counters.
package harness
