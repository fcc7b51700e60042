// Package credentials_test checks the credentials Secret against a real API server.
package credentials_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/internal/credentials"
)

var sharedCluster = harness.Share(func(t harness.TB) *harness.Cluster {
	return harness.StartCluster(t, harness.ClusterOptions{})
})

func TestMain(m *testing.M) { harness.Main(m) }

// The members have only the rights that the docs ask for.
const manifests = `
apiVersion: v1
kind: Secret
metadata: {name: fleet, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: member, namespace: %[1]s}
rules: [{apiGroups: [""], resources: [secrets], resourceNames: [fleet], verbs: [get, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: member, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: member}
subjects: [{kind: ServiceAccount, name: member, namespace: %[1]s}]
`

type fixture struct {
	t       *testing.T
	cfg     credentials.Config
	secrets coreclient.SecretInterface
	logs    *logtest.Hook
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	cluster := sharedCluster(t)
	namespace := cluster.NewNamespace(t, "credentials")
	cluster.Apply(t, fmt.Sprintf(manifests, namespace))
	log, logs := logtest.NewNullLogger()
	return &fixture{t, credentials.Config{
		Secret: "fleet", Namespace: namespace, Fleet: "shoal", Log: log,
		Management: cluster.WithToken(cluster.ServiceAccountToken(t, namespace, "member")).Config(),
		Timing:     credentials.Timing{Poll: 100 * time.Millisecond, RotationStage: time.Second},
	}, coreclient.NewForConfigOrDie(cluster.Config()).Secrets(namespace), logs}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) tryOpen(cfg credentials.Config) (*credentials.Store, error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), harness.Patience)
	defer cancel()
	return credentials.Open(ctx, cfg)
}

func (f *fixture) open() *credentials.Store {
	f.t.Helper()
	store, err := f.tryOpen(f.cfg)
	f.must(err)
	return store
}

func (f *fixture) run(store *credentials.Store) *credentials.Store {
	done := make(chan error)
	go func() { done <- store.Run(f.t.Context()) }()
	f.t.Cleanup(func() { f.must(<-done) })
	return store
}

func (f *fixture) secret() *corev1.Secret {
	secret, err := f.secrets.Get(f.t.Context(), "fleet", metav1.GetOptions{})
	f.must(err)
	return secret
}

func (f *fixture) edit(change func(*corev1.Secret)) {
	f.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret := f.secret()
		change(secret)
		_, err := f.secrets.Update(f.t.Context(), secret, metav1.UpdateOptions{})
		return err
	}))
}

func (f *fixture) await(what string, holds func() bool) {
	f.t.Helper()
	harness.Eventually(f.t, what, func() error {
		if !holds() {
			return errors.New("not yet")
		}
		return nil
	})
}

func (f *fixture) awaitLog(text string) {
	f.t.Helper()
	f.await("a log line with "+text, func() bool {
		for _, entry := range f.logs.AllEntries() {
			if line, _ := entry.String(); strings.Contains(line, text) {
				return true
			}
		}
		return false
	})
}

func same(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }

func TestRacingMembersAgree(t *testing.T) {
	f := setUp(t)
	f.edit(func(s *corev1.Secret) { s.Data = map[string][]byte{"note": []byte("kept")} })
	stores, errs := make([]*credentials.Store, 8), make([]error, 8)
	var racing sync.WaitGroup
	for i := range stores {
		cfg := f.cfg
		if i < 2 {
			cfg.HubNames = []string{fmt.Sprintf("hub-%d.example.com", i)}
		}
		racing.Go(func() { stores[i], errs[i] = f.tryOpen(cfg) })
	}
	racing.Wait()
	f.must(errors.Join(errs...))
	late := f.open()
	for i, s := range stores {
		if !bytes.Equal(s.CA(), late.CA()) || !bytes.Equal(s.GossipKeys()[0], late.GossipKeys()[0]) || !bytes.Equal(s.DigestKey(), late.DigestKey()) {
			t.Errorf("member %d has other credentials", i)
		}
	}
	hub, err := late.HubCertificate()
	f.must(err)
	f.must(errors.Join(hub.Leaf.VerifyHostname("hub-0.example.com"), hub.Leaf.VerifyHostname("hub-1.example.com")))
	if string(f.secret().Data["note"]) != "kept" {
		t.Error("lost a key of the user's")
	}
}

func TestEmptiedSecretIsRestored(t *testing.T) {
	f := setUp(t)
	running := f.open()
	before := f.secret().Data
	f.edit(func(s *corev1.Secret) { s.Data = nil })

	// A member that starts now waits for the restore, and makes no keys of its own.
	patient := f.cfg
	patient.Timing.Poll = 30 * time.Second
	opened := make(chan error, 1)
	go func() {
		_, err := f.tryOpen(patient)
		opened <- err
	}()
	f.awaitLog("it was emptied")
	f.run(running)
	f.must(<-opened)
	if !same(f.secret().Data, before) {
		t.Error("the Secret holds other credentials")
	}
}

func TestCertificatesAndCAAreRenewed(t *testing.T) {
	f := setUp(t)
	f.cfg.Timing.CertificateLifetime, f.cfg.Timing.CALifetime = time.Hour, 2*time.Hour
	first := f.run(f.open())
	before := f.secret().Data
	// By the default lifetimes, everything that the first member made is due.
	f.cfg.Timing.CertificateLifetime, f.cfg.Timing.CALifetime = 0, 0
	f.open()
	f.await("the first member to reload", func() bool { return time.Until(first.NotAfter()) > 300*24*time.Hour })
	after := f.secret().Data
	if !bytes.Contains(first.CA(), before["ca.crt"]) || !bytes.Equal(after["gossip.keys"], before["gossip.keys"]) {
		t.Error("renewal dropped the old CA certificate or changed the gossip key")
	}
}

func TestRunningMemberRenews(t *testing.T) {
	f := setUp(t)
	f.cfg.Timing.CertificateLifetime = 6 * time.Second
	store := f.run(f.open())
	first := store.NotAfter()
	f.await("renewal", func() bool { return store.NotAfter().After(first) })
}

func TestGossipKeyRotatesInStages(t *testing.T) {
	f := setUp(t)
	store := f.run(f.open())
	old, digestKey := store.GossipKeys()[0], store.DigestKey()
	watch, err := f.secrets.Watch(t.Context(), metav1.ListOptions{ResourceVersion: f.secret().ResourceVersion, TimeoutSeconds: new(int64(120))})
	f.must(err)
	defer watch.Stop()
	second := f.run(f.open())
	oldText := strings.TrimSpace(string(f.secret().Data["gossip.keys"]))
	f.edit(func(s *corev1.Secret) { s.Annotations[credentials.RotateAnnotation] = "first" })
	var stages []string
	for event := range watch.ResultChan() {
		keys := strings.Fields(string(event.Object.(*corev1.Secret).Data["gossip.keys"]))
		for i, key := range keys {
			keys[i] = map[bool]string{true: "old", false: "new"}[key == oldText]
		}
		if stages = append(stages, strings.Join(keys, "+")); !slices.Contains(keys, "old") {
			break
		}
	}
	if want := []string{"old", "old+new", "new+old", "new"}; !slices.Equal(stages, want) {
		t.Fatalf("got stages %v, want %v", stages, want)
	}
	f.await("both members to have only the new key", func() bool {
		keys := store.GossipKeys()
		return len(keys) == 1 && !bytes.Equal(keys[0], old) && slices.EqualFunc(keys, second.GossipKeys(), bytes.Equal)
	})
	if late := f.open(); len(late.GossipKeys()) != 1 || !bytes.Equal(late.DigestKey(), digestKey) {
		t.Error("the request was served twice, or the digest key changed")
	}
}

func TestUsersCertificatesAreLeftAlone(t *testing.T) {
	f := setUp(t)
	f.cfg.Timing.CertificateLifetime = time.Hour
	f.open()
	made := f.secret().Data
	brought := map[string][]byte{"ca.crt": made["ca.crt"], "tls.crt": made["tls.crt"], "tls.key": made["tls.key"]}
	f.edit(func(s *corev1.Secret) { s.Data, s.Annotations = brought, nil })
	f.cfg.Timing.CertificateLifetime = 0
	if _, err := f.open().HubCertificate(); err == nil {
		t.Error("a hub certificate came from nowhere")
	}
	got := f.secret().Data
	maps.DeleteFunc(got, func(name string, _ []byte) bool {
		return slices.Contains([]string{"gossip.keys", "digest.key", "format-version"}, name)
	})
	if !same(got, brought) {
		t.Error("the user's certificates changed")
	}
}

func TestBadEditKeepsTheLastGoodSet(t *testing.T) {
	f := setUp(t)
	store := f.run(f.open())
	key := store.GossipKeys()[0]
	f.edit(func(s *corev1.Secret) { s.Data["gossip.keys"] = []byte("typo") })
	f.awaitLog("gossip.keys: key 1")
	if !bytes.Equal(store.GossipKeys()[0], key) || string(f.secret().Data["gossip.keys"]) != "typo" {
		t.Error("the key in use or the user's edit changed")
	}
	if _, err := f.tryOpen(f.cfg); err == nil || !strings.Contains(err.Error(), "gossip.keys") {
		t.Errorf("a new member got %v", err)
	}
}

func TestOpenWaitsForTheManagementCluster(t *testing.T) {
	f := setUp(t)
	proxy := sharedCluster(t).Proxy(t, fault.Options{})
	outage := proxy.Add(fault.Rule{Do: fault.Status(503)})
	f.cfg.Management = proxy.Config()
	opened := make(chan error, 1)
	go func() {
		_, err := f.tryOpen(f.cfg)
		opened <- err
	}()
	f.awaitLog("check the connection to the management cluster")
	outage.Remove()
	f.must(<-opened)
}
