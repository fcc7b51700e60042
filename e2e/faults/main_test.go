package faults

import (
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

const testGroup = "faults.example.com"

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than cores run at once. The command line overrides this.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

func startServer(t harness.TB, options harness.EtcdOptions) *harness.Cluster {
	cluster := harness.StartCluster(t, harness.ClusterOptions{EtcdOptions: options})
	cluster.InstallCRD(t, testGroup+"/v1", "Widget")
	return cluster
}

var (
	sharedServer = harness.Share(func(t harness.TB) *harness.Cluster { return startServer(t, harness.EtcdOptions{}) })
	// streamingServer serves streaming lists. A parallel test gets it through ownServer.
	streamingServer = harness.Share(func(t harness.TB) *harness.Cluster {
		return startServer(t, harness.EtcdOptions{StreamingLists: true})
	})
	streamingServerInUse sync.Mutex
)

// ownServer lends the streaming server to one test at a time, which may restart or rewind it.
func ownServer(t *testing.T) *harness.Cluster {
	streamingServerInUse.Lock()
	t.Cleanup(streamingServerInUse.Unlock)
	return streamingServer(t)
}

func sized(usual, soak int) int {
	if os.Getenv("SHOAL_SOAK") != "" {
		return soak
	}
	return usual
}
