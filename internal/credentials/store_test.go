package credentials

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generated(t *testing.T) (string, files) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "credentials")
	must(t, Generate(dir, "shoal", []string{" Hub.Example.com ", "192.0.2.1"}))
	f, err := readDir(dir)
	must(t, err)
	return dir, f
}

func open(t *testing.T, dir, fleet string) *Store {
	t.Helper()
	log, _ := logtest.NewNullLogger()
	s, err := Open(t.Context(), Config{Dir: dir, Fleet: fleet, Log: log})
	must(t, err)
	return s
}

func storeOf(t *testing.T, f files, fleet string) *Store {
	t.Helper()
	dir := t.TempDir()
	must(t, textfile.Replace(dir, f))
	return open(t, dir, fleet)
}

// handshake connects the two over loopback and returns either side's objection.
func handshake(t *testing.T, server, client *tls.Config) error {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer func() { _ = dialled.Close() }()
	accepted, err := listener.Accept()
	must(t, err)
	defer func() { _ = accepted.Close() }()
	done := make(chan error)
	go func() { done <- tls.Server(accepted, server).Handshake() }()
	return errors.Join(tls.Client(dialled, client).Handshake(), <-done)
}

func TestOnlyMembersConnect(t *testing.T) {
	dir, f := generated(t)
	s := open(t, dir, "shoal")
	must(t, handshake(t, s.ServerTLS(), s.ClientTLS()))

	_, foreign := generated(t)
	sibling := maps.Clone(f)
	must(t, issuer{fleet: "Other Fleet", timing: Timing{}.withDefaults()}.issueLeaves(sibling, ownAuthority(f), true))
	hub, err := s.HubCertificate()
	must(t, err)
	for name, cert := range map[string]*tls.Certificate{
		"another CA":    storeOf(t, foreign, "shoal").current.Load().member,
		"another fleet": storeOf(t, sibling, "Other Fleet").current.Load().member,
		"the hub's":     hub,
		"none":          {},
	} {
		client := &tls.Config{InsecureSkipVerify: true, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }}
		if handshake(t, s.ServerTLS(), client) == nil {
			t.Errorf("accepted a client with certificate: %s", name)
		}
		if name != "none" && handshake(t, &tls.Config{Certificates: []tls.Certificate{*cert}}, s.ClientTLS()) == nil {
			t.Errorf("accepted a server with certificate: %s", name)
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CA())
	for _, name := range []string{"localhost", "127.0.0.1", "::1", "hub.example.com", "192.0.2.1"} {
		must(t, handshake(t, &tls.Config{Certificates: []tls.Certificate{*hub}}, &tls.Config{RootCAs: roots, ServerName: name}))
	}
}

func TestGenerateIsPrivateAndNeverOverwrites(t *testing.T) {
	dir, before := generated(t)
	for name := range before {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if Generate(dir, "shoal", nil) == nil || Renew(dir, "another", nil) == nil || Generate(t.TempDir(), "shoal", []string{"https://hub"}) == nil {
		t.Error("want refusals")
	}
	if after, _ := readDir(dir); changedFiles(before, after) != nil {
		t.Error("the folder changed")
	}
}

func TestReloadKeepsTheLastGoodSet(t *testing.T) {
	dir, old := generated(t)
	s := open(t, dir, "shoal")
	server, first := s.ServerTLS(), s.current.Load()
	must(t, textfile.Replace(dir, files{memberKeyFile: []byte("half written")}))
	if s.refresh(t.Context()) == nil || s.current.Load() != first {
		t.Fatal("took a bad edit")
	}
	must(t, Renew(dir, "shoal", []string{"new.example.com"}))
	must(t, s.refresh(t.Context()))
	hub, _ := s.HubCertificate()
	must(t, errors.Join(hub.Leaf.VerifyHostname("hub.example.com"), hub.Leaf.VerifyHostname("new.example.com")))
	if served, _ := server.GetCertificate(nil); len(s.Changed()) != 1 || served == first.member {
		t.Error("the renewed certificate is not in use")
	}
	must(t, handshake(t, server, storeOf(t, old, "shoal").ClientTLS()))
}

func TestRenewedCAOverlaps(t *testing.T) {
	_, old := generated(t)
	renewed := maps.Clone(old)
	must(t, issuer{fleet: "shoal", timing: Timing{CALifetime: 40 * year, CertificateLifetime: 20 * year}}.renew(renewed, ownAuthority(old), false))
	before, after := storeOf(t, old, "shoal"), storeOf(t, renewed, "shoal")
	if time.Until(after.NotAfter()) < 19*year {
		t.Errorf("expires at %s", after.NotAfter())
	}
	must(t, handshake(t, before.ServerTLS(), after.ClientTLS()))
	must(t, handshake(t, after.ServerTLS(), before.ClientTLS()))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	_, f := generated(t)
	want := storeOf(t, f, "shoal")
	for name, data := range f {
		f[name] = append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte(" \r\n"))...)
	}
	got, err := parse(f, "shoal")
	if err != nil || !bytes.Equal(got.gossipKeys[0], want.GossipKeys()[0]) || !bytes.Equal(got.digestKey, want.DigestKey()) {
		t.Errorf("the keys differ, or: %v", err)
	}
}

func TestErrorsNameTheFileAndNotItsContent(t *testing.T) {
	_, good := generated(t)
	for _, name := range []string{versionFile, caCertFile, memberCertFile, memberKeyFile, hubKeyFile, gossipKeysFile, digestKeyFile} {
		f := maps.Clone(good)
		f[name] = []byte("hunter2")
		if _, err := parse(f, "shoal"); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := parse(good, "another"); err == nil || !strings.Contains(err.Error(), MemberName("another")) {
		t.Errorf("another fleet: %v", err)
	}
}

func TestKeyPairReloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, _ := generated(t)
		get, err := KeyPair(filepath.Join(dir, hubCertFile), filepath.Join(dir, hubKeyFile))
		must(t, err)
		first, _ := get()
		must(t, os.Remove(filepath.Join(dir, hubKeyFile)))
		time.Sleep(time.Second)
		if kept, err := get(); err != nil || kept != first {
			t.Fatalf("lost the pair: %v", err)
		}
		must(t, Renew(dir, "shoal", nil))
		time.Sleep(time.Second)
		if next, _ := get(); next.Leaf.Equal(first.Leaf) {
			t.Error("still the old certificate")
		}
	})
}
