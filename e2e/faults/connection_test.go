package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/protocol"
)

// outage breaks the whole path to a cluster.
type outage struct {
	start func(*fault.Proxy)
	cause string
	http1 bool
}

func always(action fault.Action) func(*fault.Proxy) {
	return func(p *fault.Proxy) {
		p.Add(fault.Rule{Do: action})
		p.CloseWatches(fault.Match{})
	}
}

func TestDeadClusterFailsAndRecovers(t *testing.T) {
	eachCase(t, map[string]outage{
		"refused":              {start: (*fault.Proxy).Refuse, cause: "connection refused"},
		"frozen":               {start: (*fault.Proxy).Freeze, cause: "no answer within"},
		"frozen on HTTP1":      {start: (*fault.Proxy).Freeze, cause: "no answer within", http1: true},
		"only pings answered":  {start: (*fault.Proxy).Stall, cause: "no answer within"},
		"bad certificate":      {start: (*fault.Proxy).UseBadCertificate, cause: "certificate"},
		"401":                  {start: always(fault.Status(401)), cause: "refuses the credentials"},
		"502":                  {start: always(fault.Status(502)), cause: "502 Bad Gateway"},
		"another kind of site": {start: always(answer("text/html", "<html>Sign in</html>")), cause: "check the cluster's URL"},
	}, func(t *testing.T, o outage) {
		r := newRig(t, setup{proxy: fault.Options{HTTP1: o.http1}})
		r.fill()
		o.start(r.proxy.Proxy)
		if _, err := r.cache.WaitForSync(r.Context()); err == nil {
			t.Fatal("a dead cluster synced")
		}
		r.awaitFailed(o.cause)
		r.must(r.proxy.Heal())
		r.start()

		watch := r.follow(&protocol.SearchRequest{})
		o.start(r.proxy.Proxy)
		r.awaitFailed(o.cause)
		r.churn(configMaps)
		r.keepsStale(configMaps, "a", "b", "c")
		watch.sawNoDeletion(r)
		r.must(r.proxy.Heal())
		r.awaitCurrent()
		r.noRelist(r.kinds...)
		if !r.logged("the cluster failed") || !r.logged("the cluster answers again") {
			t.Fatal("the log does not tell of the outage and its end")
		}
	})
}

func TestSilenceIsNeverConfirmed(t *testing.T) {
	eachCase(t, map[string]outage{
		"frozen": {start: (*fault.Proxy).Freeze}, "only pings answered": {start: (*fault.Proxy).Stall},
		"frozen on HTTP1": {start: (*fault.Proxy).Freeze, http1: true},
	}, func(t *testing.T, o outage) {
		r := syncedRig(t, setup{proxy: fault.Options{HTTP1: o.http1}})
		o.start(r.proxy.Proxy)
		died := time.Now()
		r.eventually("answers to say stale", func() error {
			asked, freshness := time.Now(), r.cache.Status().Freshness
			if freshness.ConfirmedAt.AsTime().After(died) || (!freshness.Stale && asked.Sub(died) > 3*r.interval) {
				t.Fatalf("%s after the connection died, the freshness is {%v}", asked.Sub(died), freshness)
			} else if !freshness.Stale {
				return fmt.Errorf("freshness {%v}", freshness)
			}
			return nil
		})
	})
}

func TestStaleInTimeWithDefaultIntervals(t *testing.T) {
	if os.Getenv("SHOAL_SOAK") == "" {
		t.Skip("takes half a minute; make soak runs it")
	}
	t.Parallel()
	r := syncedRig(t, setup{cache: livestate.Options{ConfirmInterval: 10 * time.Second}})
	r.proxy.Freeze()
	died := time.Now()
	harness.EventuallyWithin(t, 45*time.Second, "answers to say stale", func() error {
		if page, err := r.search(configMaps); err != nil || !page.Freshness.Stale {
			return fmt.Errorf("not stale; error %w", err)
		}
		return nil
	})
	t.Logf("stale after %s", time.Since(died).Round(100*time.Millisecond))
	r.awaitFailed("no answer within")
	t.Logf("Failed after %s", time.Since(died).Round(100*time.Millisecond))
}

func TestForgottenConnectionIsReplaced(t *testing.T) {
	eachCase(t, map[string]fault.Options{"HTTP2": {}, "HTTP1": {HTTP1: true}}, func(t *testing.T, options fault.Options) {
		r := syncedRig(t, setup{proxy: options})
		r.proxy.FreezeOpenConnections()
		r.churn(r.kinds...)
		r.awaitCurrent()
		r.noRelist(r.kinds...)
	})
}

func TestOneSilentWatchIsReopened(t *testing.T) {
	t.Parallel()
	r := syncedRig(t, setup{})
	r.gap(widgets, func() { r.churn(widgets) }, fault.Rewrite(func([]byte) []byte { return nil }))
	r.awaitCurrent()
	r.noRelist(r.kinds...)
}

func TestHangingClustersTakeNoListSlot(t *testing.T) {
	t.Parallel()
	// There is one slot, and no list is given up before the test's minute is over.
	r := newRig(t, setup{cache: livestate.Options{ListBytes: 1, ConfirmInterval: time.Minute}})
	r.fill()
	dead := r.server.Proxy(t, fault.Options{})
	hanging := dead.Add(fault.Rule{Match: fault.Match{Verb: fault.AnyList}, Do: fault.Hang()})
	for _, id := range []string{"dead-1", "dead-2"} {
		cache, err := r.manager.Cache(livestate.Cluster{ID: id, Config: dead.Config(), Namespaces: []string{r.namespace}})
		r.must(err)
		cache.Start()
	}
	r.awaitHits(hanging, 2*len(r.kinds))
	r.cache.Start()
	harness.EventuallyWithin(t, 25*time.Second, "the live cluster to sync", func() error { return r.matches(r.kinds...) })
	r.manager.Close()
}

// reader returns the token of a new service account that may read some resources of the rig's namespace.
func (r *rig) reader(name, resources string) string {
	r.Helper()
	r.grant(name, resources)
	return r.server.ServiceAccountToken(r.T, r.namespace, name)
}

func (r *rig) grant(name, resources string) {
	r.Helper()
	r.server.Apply(r.T, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s, namespace: %[2]s}
rules: [{apiGroups: ["*"], resources: [%[3]s], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s, namespace: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]
`, name, r.namespace, resources))
}

func (r *rig) useToken(token string) {
	r.Helper()
	r.registration.Config = r.proxy.WithToken(token).Config()
	r.register()
}

func bearing(token string) fault.Match {
	return fault.Match{When: func(request fault.Request) bool { return request.Header.Get("Authorization") == "Bearer "+token }}
}

func TestNewCredentialsApplyWithoutARelist(t *testing.T) {
	t.Parallel()
	r := syncedRig(t, setup{})
	r.useToken("revoked")
	r.awaitFailed("refuses the credentials")
	r.churn(configMaps)
	r.keepsStale(configMaps, "a", "b", "c")
	token := r.reader("reader", `"*"`)
	r.useToken(token)
	r.awaitCurrent()
	r.must(atLeast("requests with the new token", r.proxy.Count(bearing(token)), len(r.kinds)))
	r.noRelist(r.kinds...)
}

func TestTokenFileIsReadAgainAfterA401(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.fill()
	file, first := filepath.Join(t.TempDir(), "token"), r.reader("first", `"*"`)
	r.must(os.WriteFile(file, []byte(first), 0o600))
	r.registration.Config = r.proxy.WithToken("").Config()
	r.registration.Config.BearerTokenFile = file
	r.register()
	r.start()

	r.must(os.WriteFile(file, []byte(r.reader("second", `"*"`)), 0o600))
	r.proxy.Add(fault.Rule{Match: bearing(first), Do: fault.Status(http.StatusUnauthorized)})
	r.proxy.DropConnections()
	r.churn(configMaps)
	harness.EventuallyWithin(t, 30*time.Second, "the new token to be used", func() error { return r.matches(configMaps) })
	r.noRelist(r.kinds...)
}
