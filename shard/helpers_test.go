package shard

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
)

// faults drops what a member sends.
type faults struct {
	memberlist.NodeAwareTransport
	noUDP, noTCP atomic.Bool
}

func (f *faults) cut(on bool) {
	f.noUDP.Store(on)
	f.noTCP.Store(on)
}

func (f *faults) WriteToAddress(b []byte, to memberlist.Address) (time.Time, error) {
	if f.noUDP.Load() {
		return time.Now(), nil
	}
	return f.NodeAwareTransport.WriteToAddress(b, to)
}

func (f *faults) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if f.noTCP.Load() {
		return nil, errors.New("dial tcp: cut off")
	}
	return f.NodeAwareTransport.DialAddressTimeout(to, timeout)
}

type testNode struct {
	*Node
	faults *faults
	logs   *logtest.Hook
	// dns is what any name resolves to.
	dns  atomic.Pointer[netip.Addr]
	stop func()
}

// start runs a member on loopback, in a fleet named after the test.
func start(t *testing.T, name string, cfg Config) *testNode {
	t.Helper()
	log, logs := logtest.NewNullLogger()
	n := &testNode{faults: &faults{}, logs: logs}
	cfg.Self.Name, cfg.Log, cfg.LoopbackOnly = name, log, true
	cfg.Fleet, cfg.BindAddr = cmp.Or(cfg.Fleet, t.Name()), cmp.Or(cfg.BindAddr, "127.0.0.1:0")
	var err error
	n.Node, err = listen(cfg, n.resolve, func(c *memberlist.Config) {
		n.faults.NodeAwareTransport = c.Transport.(memberlist.NodeAwareTransport)
		c.Transport = n.faults
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- n.Run(ctx) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(n.stop)
	return n
}

func (n *testNode) resolve(context.Context, string, string) ([]netip.Addr, error) {
	if ip := n.dns.Load(); ip != nil {
		return []netip.Addr{*ip}, nil
	}
	return nil, nil
}

// kill closes the sockets, which to the others is a crash.
func (n *testNode) kill() {
	n.faults.cut(true)
	_ = n.faults.Shutdown()
}

func joining(n *testNode) Config { return Config{Join: []string{n.Addr()}} }

func (n *testNode) sees(names ...string) bool {
	return slices.EqualFunc(n.Members(), names, func(m Member, name string) bool { return m.Name == name })
}

func (n *testNode) warnings(text string) (count int) {
	for _, entry := range n.logs.AllEntries() {
		if entry.Level == logrus.WarnLevel && strings.Contains(entry.Message, text) {
			count++
		}
	}
	return count
}

func (n *testNode) warnsOnce(t *testing.T, text string) {
	t.Helper()
	eventually(t, "a warning about "+text, func() bool { return n.warnings(text) > 0 })
	if count := n.warnings(text); count != 1 {
		t.Errorf("warned %d times about %s", count, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func converge(t *testing.T, nodes ...*testNode) {
	t.Helper()
	eventually(t, "all members to see the same fleet", func() bool {
		want := nodes[0].Members()
		return len(want) == len(nodes) && !slices.ContainsFunc(nodes, func(n *testNode) bool {
			return !slices.Equal(n.Members(), want) || !n.Joined()
		})
	})
}
