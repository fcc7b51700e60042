package access

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func threeClusters() []string { return []string{"prod-eu", "prod-us", "test"} }

func TestAudiences(t *testing.T) {
	f := setUp(t, Config{})
	f.admit("viewer@api", codes.OK)
	f.admit("viewer@shoal", codes.OK)
	for _, token := range []string{"", "viewer@other", "system:anonymous@api", "two words", strings.Repeat("x", maxTokenBytes)} {
		f.admit(token, codes.Unauthenticated)
	}
	f = setUp(t, Config{TokenAudiences: []string{" hub "}})
	f.admit("viewer@hub", codes.OK)
	for _, token := range []string{"viewer@api", "viewer@shoal", "viewer@unaware"} {
		f.admit(token, codes.Unauthenticated)
	}
}

func TestEachRightHasItsOwnRule(t *testing.T) {
	rules := map[Right]string{
		View: "get clusters", ReadManifests: "get clusters/manifests", CompareSecrets: "get clusters/secrets",
		Create: "create clusters", Update: "update clusters", Delete: "delete clusters", ReadLogs: "get clusters/logs",
	}
	for granted, rule := range rules {
		caller := setUp(t, Config{}, "user "+rule+" test").admit("user@api", codes.OK)
		for right := range rules {
			if err := caller.Require(t.Context(), right, "test"); (err == nil) != (right == granted) {
				t.Errorf("with %s, asking for %s: %v", granted, right, err)
			}
		}
		expect(t, caller.Require(t.Context(), granted, ""), codes.PermissionDenied)
		verb, resource, _ := strings.Cut(rule, " ")
		want := fmt.Sprintf(`resources: [%s], verbs: [%s], resourceNames: ["prod"]`, resource, verb)
		if err := caller.Require(t.Context(), granted, "prod"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}

func TestScopeIsCached(t *testing.T) {
	f := setUp(t, Config{}, "admin get clusters", "viewer get clusters test")
	for range 3 {
		if scope, err := f.admit("admin@api", codes.OK).Scope(t.Context(), View, nil); err != nil || !scope.All() {
			t.Fatalf("got %v, %v", scope, err)
		}
		scope, err := f.admit("viewer@api", codes.OK).Scope(t.Context(), View, threeClusters)
		if err != nil || scope.All() || !maps.Equal(scope.whole, map[string]bool{"test": true}) {
			t.Fatalf("got %v, %v", scope, err)
		}
	}
	if tokens, access := f.tokenReviews.Load(), f.accessReviews.Load(); tokens != 2 || access != 5 {
		t.Errorf("made %d and %d reviews, want 2 and 5", tokens, access)
	}
}

func TestCallerLosesARevokedRight(t *testing.T) {
	f := setUp(t, Config{}, "viewer get clusters")
	caller := f.admit("viewer@api", codes.OK)
	expect(t, caller.Require(t.Context(), View, "test"), codes.OK)
	f.grants.Clear()
	f.pass(freshFor)
	expect(t, caller.Require(t.Context(), View, "test"), codes.PermissionDenied)
}

func TestManagementClusterIsAway(t *testing.T) {
	f := setUp(t, Config{}, "viewer get clusters test")
	caller := f.admit("viewer@api", codes.OK)
	_, err := caller.Scope(t.Context(), View, threeClusters)
	expect(t, err, codes.OK)
	f.down.Store(true)
	f.pass(outageGrace - freshFor)
	if scope, err := caller.Scope(t.Context(), View, threeClusters); err != nil || len(scope.whole) != 1 {
		t.Errorf("got %v, %v", scope, err)
	}
	expect(t, caller.Require(t.Context(), Delete, "test"), codes.Unavailable)
	f.admit("newcomer@api", codes.Unavailable)
	f.pass(freshFor)
	expect(t, caller.Require(t.Context(), View, "test"), codes.Unavailable)
	f.down.Store(false)
	expect(t, caller.Require(t.Context(), View, "test"), codes.OK)
}

func TestFailedLoginsDoNotFloodReviews(t *testing.T) {
	f := setUp(t, Config{TokenAudiences: []string{"hub"}})
	f.admit("viewer@hub", codes.OK)
	for range 2 * newTokenBurst {
		f.admit("bad-again", codes.Unauthenticated)
	}
	for i := range 1000 {
		if _, err := f.Admit(t.Context(), fmt.Sprint("Bearer bad-", i)); status.Code(err) != codes.ResourceExhausted {
			expect(t, err, codes.Unauthenticated)
		}
	}
	if got := f.tokenReviews.Load(); got != newTokenBurst {
		t.Errorf("made %d reviews, want %d", got, newTokenBurst)
	}
	f.admit("viewer@hub", codes.OK)
}

func TestLimits(t *testing.T) {
	f := setUp(t, Config{RateLimit: 1, MaxStreams: 1, MaxTotalStreams: 2})
	one, two, three := f.admit("one@api", codes.OK), f.admit("two@api", codes.OK), f.admit("three@api", codes.OK)
	f.admit("one@shoal", codes.OK)
	f.admit("one@api", codes.ResourceExhausted)
	f.pass(freshFor)
	f.admit("one@api", codes.OK)
	open := func(c *Caller, want codes.Code) func() {
		t.Helper()
		release, err := f.OpenStream(c)
		expect(t, err, want)
		return release
	}
	release := open(one, codes.OK)
	open(one, codes.ResourceExhausted)
	open(two, codes.OK)
	open(three, codes.ResourceExhausted)
	release()
	release()
	open(three, codes.OK)
	open(one, codes.ResourceExhausted)
	open(nil, codes.Unauthenticated)
}

func TestOpenGateAndNoCaller(t *testing.T) {
	caller, err := Open(Config{}).Admit(t.Context(), "")
	expect(t, err, codes.OK)
	expect(t, From(WithCaller(t.Context(), caller)).Require(t.Context(), Delete, ""), codes.OK)
	expect(t, caller.Require(t.Context(), Right(99), ""), codes.PermissionDenied)
	expect(t, From(t.Context()).Require(t.Context(), View, "test"), codes.Unauthenticated)
	_, err = From(t.Context()).Scope(t.Context(), View, threeClusters)
	expect(t, err, codes.Unauthenticated)
}

func TestBadFlags(t *testing.T) {
	file := " --access-file=" + write(t, "", "")
	for args, want := range map[string]string{
		"":                           "nobody could log in",
		"--access-file=absent.yaml":  "absent.yaml",
		"--rate-limit=-1":            "positive",
		"--oidc-client-id=shoal":     "go together",
		"--oidc-prefix=sys":          "colon",
		"--oidc-prefix=system:oidc:": "system:",
		"--oidc-client-id=shoal --oidc-issuer=http://login.example.com" + file: "https",
	} {
		var cfg Config
		flags := pflag.NewFlagSet("hub", pflag.ContinueOnError)
		cfg.RegisterFlags(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		if _, err := New(cfg, nil, "argocd", logrus.New()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}
