package access

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/shoal-fleet/shoal/internal/oidctest"
)

func withOIDC(t *testing.T, cfg Config, grants ...string) (*fixture, *oidctest.Provider) {
	provider := oidctest.NewTLS(t, "shoal")
	cfg.OIDCIssuer, cfg.OIDCClientID, cfg.OIDCCAFile = provider.Issuer, "shoal", write(t, "", string(provider.CA()))
	return setUp(t, cfg, grants...), provider
}

func TestOIDCNamesArePrefixed(t *testing.T) {
	file := write(t, "", `rules: [{users: ["oidc:viewer"], rights: [update], clusters: [test]}]`)
	f, provider := withOIDC(t, Config{AccessFile: file}, "oidc:oncall get clusters", "system:masters delete clusters")
	caller := f.admit(provider.Token(oidctest.Claims{"groups": []string{"oncall", "system:masters"}}), codes.OK)
	expect(t, caller.Require(t.Context(), View, ""), codes.OK)
	expect(t, caller.Require(t.Context(), Update, "test"), codes.OK)
	expect(t, caller.Require(t.Context(), Delete, "test"), codes.PermissionDenied)
	if caller.Name() != "oidc:viewer" || f.tokenReviews.Load() != 0 {
		t.Errorf("got %s after %d token reviews", caller.Name(), f.tokenReviews.Load())
	}
}

func TestOIDCRefusals(t *testing.T) {
	f, provider := withOIDC(t, Config{OIDCUsernameClaim: "email"})
	const email = "viewer@example.com"
	f.admit(provider.Token(oidctest.Claims{"email": email, "email_verified": true}), codes.OK)
	for _, claims := range []oidctest.Claims{
		{},
		{"email": email, "email_verified": false},
		{"email": email, "aud": "another"},
		{"email": email, "exp": time.Now().Add(-time.Hour).Unix()},
		{"email": email, "exp": nil},
	} {
		f.admit(provider.Token(claims), codes.Unauthenticated)
	}
	f.admit(oidctest.New(t, "shoal").Token(oidctest.Claims{"email": email, "iss": provider.Issuer}), codes.Unauthenticated)
}

func TestOIDCIssuerIsDown(t *testing.T) {
	f, provider := withOIDC(t, Config{})
	provider.SetDown(true)
	f.admit(provider.Token(nil), codes.Unavailable)
	provider.SetDown(false)
	f.admit(provider.Token(nil), codes.OK)
	provider.RotateKey()
	provider.SetDown(true)
	f.admit(provider.Token(nil), codes.Unavailable)
}

func TestNothingOutlivesTheToken(t *testing.T) {
	f, provider := withOIDC(t, Config{}, "oidc:viewer get clusters")
	caller := f.admit(provider.Token(oidctest.Claims{"exp": f.now().Add(time.Minute).Unix()}), codes.OK)
	expect(t, caller.Require(t.Context(), View, ""), codes.OK)
	f.down.Store(true)
	f.pass(50 * time.Second)
	expect(t, caller.Require(t.Context(), View, ""), codes.OK)
	f.pass(10 * time.Second)
	expect(t, caller.Require(t.Context(), View, ""), codes.Unauthenticated)
}
