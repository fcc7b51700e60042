package access_test

import (
	"crypto/tls"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/testca"
	"github.com/shoal-fleet/shoal/internal/credentials"
	"github.com/shoal-fleet/shoal/internal/peer"
)

func TestOnlyMembersGetSnapshots(t *testing.T) {
	t.Parallel()
	f := twoClusters(t)
	presenting := func(dir, name string) grpccredentials.TransportCredentials {
		config := f.tls.Clone()
		config.ServerName = credentials.MemberName(fleetName)
		if name != "" {
			pair, err := tls.LoadX509KeyPair(filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key"))
			must(t, err)
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		return grpccredentials.NewTLS(config)
	}
	fetch := func(transport grpccredentials.TransportCredentials) error {
		conn, err := grpc.NewClient("passthrough:///"+f.members.Member(t, "agent").GRPCAddr, grpc.WithTransportCredentials(transport))
		must(t, err)
		defer func() { _ = conn.Close() }()
		stream, err := peer.NewAgentClient(conn).Snapshot(patient(t), &peer.SnapshotRequest{Cluster: "east"})
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	must(t, fetch(presenting(f.credentialsDir, "tls")))
	for who, transport := range map[string]grpccredentials.TransportCredentials{
		"no TLS":                         insecure.NewCredentials(),
		"no certificate":                 presenting("", ""),
		"the hub's public certificate":   presenting(f.credentialsDir, "hub"),
		"another fleet of the same name": presenting(newCredentials(t), "tls"),
	} {
		if err := fetch(transport); status.Code(err) != codes.Unavailable {
			t.Errorf("a peer with %s got %v", who, err)
		}
	}
}

func TestJoiningNeedsTheGossipKey(t *testing.T) {
	t.Parallel()
	f, dir := startHub(t), newCredentials(t)
	for _, name := range []string{"ca.crt", "ca.key", "tls.crt", "tls.key", "hub.crt", "hub.key", "digest.key"} {
		writeFile(t, dir, name, readFile(t, f.credentialsDir, name))
	}
	stranger := f.members.StartAgent(t, "stranger", "--credentials-dir="+dir)
	stranger.WaitForLog(t, "gossip key")
	var sum harness.Status
	must(t, f.admin().Get("/v1/status", &sum))
	if sum.Agents != 0 {
		t.Errorf("an agent with another gossip key joined: %+v", sum)
	}

	stranger.Kill()
	writeFile(t, dir, "gossip.keys", readFile(t, f.credentialsDir, "gossip.keys"))
	stranger.Start(t)
	f.admin().WaitSettled(t, 1, 0)
}

func TestCertificatesReload(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	issue := func() *tls.Config {
		authority := testca.New()
		pair := authority.Server()
		writeFile(t, dir, "tls.crt", string(pair.CertPEM))
		writeFile(t, dir, "tls.key", string(pair.KeyPEM))
		return trusting(t, string(authority.CertPEM))
	}
	first := issue()
	own := startHub(t, "--tls-cert-file="+filepath.Join(dir, "tls.crt"), "--tls-key-file="+filepath.Join(dir, "tls.key"))
	own.tls = first
	must(t, own.admin().Get("/v1/status", nil))
	own.tls = issue()
	harness.Eventually(t, "the new --tls-cert-file", func() error { return own.admin().Get("/v1/status", nil) })

	// Only an agent with the new certificates can report to the hub.
	f, next := startHub(t), newCredentials(t)
	writeFile(t, next, "gossip.keys", readFile(t, f.credentialsDir, "gossip.keys"))
	for _, name := range []string{"ca.crt", "ca.key", "tls.crt", "tls.key", "hub.crt", "hub.key"} {
		writeFile(t, f.credentialsDir, name, readFile(t, next, name))
	}
	f.tls = trusting(t, readFile(t, next, "ca.crt"))
	harness.Eventually(t, "the fleet's new certificates", func() error { return f.admin().Get("/v1/status", nil) })
	f.members.StartAgent(t, "agent", "--credentials-dir="+next)
	f.admin().WaitSettled(t, 1, 0)
}

func TestInsecureStaysLocal(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	members := harness.NewFleet(t, harness.FleetOptions{Management: s.Cluster, Namespace: s.NewNamespace(t, "open")})
	hub := members.StartHub(t, "hub")
	ask := func(name, value string) error {
		return harness.REST{URL: hub.URL, Client: &http.Client{Transport: withHeaders{headers: map[string]string{name: value}}}}.Get("/v1/status", nil)
	}
	must(t, ask("Host", "localhost:8080"))
	must(t, ask("Origin", hub.URL))
	refused(t, ask("Host", "shoal.example.com"), http.StatusForbidden, "Host")
	refused(t, ask("Origin", "https://shop.example.com"), http.StatusForbidden, "another site")
	refused(t, ask("Origin", "null"), http.StatusForbidden, "another site")

	// The address is reserved for documentation, so not even a broken guard could listen on it.
	for _, flag := range []string{"--http-addr", "--grpc-addr", "--gossip-addr"} {
		for _, isHub := range []bool{true, false} {
			member := members.Start(t, harness.MemberOptions{Name: "exposed", Hub: isHub, Flags: []string{flag + "=192.0.2.1:8080"}, Join: []string{}, NoWait: true})
			if code := member.Wait(t); code != 2 || !strings.Contains(member.Logs(), "loopback") {
				t.Errorf("%s: exit status %d: %s", flag, code, member.Logs())
			}
		}
	}
}
