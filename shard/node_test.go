package shard

import (
	"bytes"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestStatesWeightsAndLeaveSpread(t *testing.T) {
	t.Parallel()
	a := start(t, "a", Config{Self: Member{State: Joining, Zone: "z", Addr: "0.0.0.0:9000", Capacity: 7}})
	a.ReportSize("early", 1<<20)
	b := start(t, "b", joining(a))
	converge(t, a, b)
	if got, want := b.Members()[0], (Member{"a", Joining, "z", "127.0.0.1:9000", 7}); got != want || b.Weight("early") != 1<<20 {
		t.Errorf("got %+v and weight %d, want %+v and 1 MiB", got, b.Weight("early"), want)
	}
	a.SetState(Participant)
	b.ReportSize("late", 2<<20)
	for b.Members()[0].State != Participant {
		select {
		case <-b.Changed():
		case <-time.After(time.Minute):
			t.Fatal("no word of the new state")
		}
	}
	eventually(t, "the weight", func() bool { return a.Weight("late") == 2<<20 })
	b.stop()
	eventually(t, "b to leave", func() bool { return a.sees("a") })
	if a.Isolated() {
		t.Error("a leave counted as isolation")
	}
}

func TestKilledMemberIsDropped(t *testing.T) {
	t.Parallel()
	a := start(t, "a", Config{})
	b, c := start(t, "b", joining(a)), start(t, "c", joining(a))
	converge(t, a, b, c)
	killed := time.Now()
	c.kill()
	converge(t, a, b)
	t.Logf("gone from every member after %.1f s", time.Since(killed).Seconds())
	if a.Isolated() || a.warnings("stopped answering") == 0 {
		t.Error("want a warning and no isolation")
	}
}

func TestDNSIsEmptyAtStart(t *testing.T) {
	t.Parallel()
	a := start(t, "a", Config{})
	_, port, _ := net.SplitHostPort(a.Addr())
	b := start(t, "b", Config{Join: []string{"gossip.example.com:" + port}})
	b.warnsOnce(t, "no addresses yet")
	if b.Joined() {
		t.Error("joined nobody")
	}
	b.dns.Store(new(netip.MustParseAddr("127.0.0.1")))
	converge(t, a, b)
}

func TestJoinThatLeadsOnlyToItself(t *testing.T) {
	t.Parallel()
	first := start(t, "a", Config{})
	first.stop()
	a := start(t, "a", Config{BindAddr: first.Addr(), Join: []string{" 127.0.0.1 "}})
	eventually(t, "joined", a.Joined)
}

func TestQuickRestart(t *testing.T) {
	t.Parallel()
	for name, sameAddress := range map[string]bool{"same address": true, "new address": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := start(t, "a", Config{})
			old := start(t, "b", joining(a))
			old.SetState(Terminating)
			converge(t, a, old)
			old.kill()
			cfg := joining(a)
			cfg.Self = Member{State: Participant, Addr: "127.0.0.1:2"}
			if sameAddress {
				cfg.BindAddr = old.Addr()
			}
			converge(t, a, start(t, "b", cfg))
			if !sameAddress {
				a.warnsOnce(t, "one member name")
			}
		})
	}
}

func TestAddressReusedByAnotherFleet(t *testing.T) {
	t.Parallel()
	old := start(t, "old", Config{})
	a := start(t, "a", joining(old))
	converge(t, a, old)
	old.kill()
	stranger := start(t, "old", Config{Fleet: "another", BindAddr: old.Addr()})
	eventually(t, "the old member to go", func() bool { return a.sees("a") })
	a.warnsOnce(t, "same fleet name")
	stranger.warnsOnce(t, "another fleet")
	if !stranger.sees("old") || !a.sees("a") {
		t.Error("the fleets merged")
	}
}

func TestUDPIsBlocked(t *testing.T) {
	t.Parallel()
	a := start(t, "a", Config{})
	a.faults.noUDP.Store(true)
	b := start(t, "b", joining(a))
	b.faults.noUDP.Store(true)
	a.warnsOnce(t, "allow UDP")
	a.SetState(Participant)
	a.ReportSize("c", 1<<20)
	converge(t, a, b)
	eventually(t, "the weight", func() bool { return b.Weight("c") == 1<<20 })
}

func TestPartitionHeals(t *testing.T) {
	t.Parallel()
	a := start(t, "a", Config{})
	b := start(t, "b", joining(a))
	converge(t, a, b)
	a.faults.cut(true)
	b.faults.cut(true)
	eventually(t, "both sides to be isolated", func() bool { return a.Isolated() && b.Isolated() })
	b.warnsOnce(t, "Cannot connect")
	a.ReportSize("c", 1<<20)
	a.faults.cut(false)
	b.faults.cut(false)
	converge(t, a, b)
	eventually(t, "the weight", func() bool { return b.Weight("c") == 1<<20 })
	if a.Isolated() || b.Isolated() {
		t.Error("still isolated")
	}
}

func TestGossipKeys(t *testing.T) {
	t.Parallel()
	one, two := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	a := start(t, "a", Config{Keys: [][]byte{one}})
	b := start(t, "b", Config{Keys: [][]byte{two}, Join: []string{a.Addr()}})
	plain := start(t, "plain", joining(a))
	a.warnsOnce(t, "gossip keys")
	b.warnsOnce(t, "same fleet name and gossip key")
	plain.warnsOnce(t, "same fleet name and gossip key")
	if b.Joined() || plain.Joined() || !a.sees("a") {
		t.Fatal("joined without the key")
	}
	if a.SetKeys(nil) == nil || a.SetKeys([][]byte{{1}}) == nil || plain.SetKeys([][]byte{one}) == nil {
		t.Error("accepted unusable keys")
	}
	if err := a.SetKeys([][]byte{two}); err != nil {
		t.Fatal(err)
	}
	converge(t, a, b)
	if len(a.keyring.GetKeys()) != 1 {
		t.Error("the old key still decrypts")
	}
}

func TestIPv6(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this host has no IPv6 loopback")
	}
	_ = probe.Close()
	a := start(t, "a", Config{BindAddr: "[::1]:0", Self: Member{Addr: "[::]:9000"}})
	b := start(t, "b", Config{BindAddr: " [::1]:0 ", Join: []string{" " + a.Addr() + " , "}})
	converge(t, a, b)
	if got := b.Members()[0].Addr; got != "[::1]:9000" {
		t.Errorf("got %s", got)
	}
}

func TestAddressForms(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.1": "10.0.0.1:7", " 10.0.0.1:80\r\n": "10.0.0.1:80", "::1": "[::1]:7", "[::1]": "[::1]:7",
		"[fd00::1]:80": "[fd00::1]:80", "gossip.example.com.": "gossip.example.com.:7", ",a : 80,": "a:80",
	} {
		if got, err := parseJoin([]string{text}, 7); err != nil || len(got) != 1 || got[0].String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestListenRefuses(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		"fleet's name":   func(c *Config) { c.Fleet = strings.Repeat("f", 300) },
		"member's name":  func(c *Config) { c.Self.Name = strings.Repeat("n", 600) },
		"too long":       func(c *Config) { c.Self.Zone = strings.Repeat("z", 600) },
		"gossip key 1":   func(c *Config) { c.Keys = [][]byte{{1, 2}} },
		"not on loopb":   func(c *Config) { c.BindAddr = "192.0.2.1:0" },
		"advertised":     func(c *Config) { c.AdvertiseAddr = "192.0.2.1" },
		"not an address": func(c *Config) { c.Join = []string{"http://a:1"} },
		`"a:99999"`:      func(c *Config) { c.Join = []string{"a:99999"} },
		"needs a host":   func(c *Config) { c.Join = []string{":7946"} },
	} {
		cfg := Config{Fleet: "f", Self: Member{Name: "a"}, BindAddr: ":0", LoopbackOnly: true}
		edit(&cfg)
		if _, err := Listen(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
