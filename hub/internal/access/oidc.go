package access

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// keysMaxAge bounds how long a key that the issuer has withdrawn is still trusted.
const keysMaxAge = time.Hour

// oidcLogin checks ID tokens. It finds the issuer's keys on first use, so an
// issuer that is down does not stop the hub from starting.
type oidcLogin struct {
	cfg    Config
	client *http.Client
	now    func() time.Time
	logins *logins
	keys   atomic.Pointer[issuerKeys]
}

type issuerKeys struct {
	provider *oidc.Provider
	set      *oidc.RemoteKeySet
	at       time.Time
}

func newOIDCLogin(cfg Config, log logrus.FieldLogger, now func() time.Time) (*oidcLogin, error) {
	if issuer, err := url.Parse(cfg.OIDCIssuer); err != nil || !private(issuer) || issuer.User != nil {
		return nil, errors.New("--oidc-issuer must be an https URL without a password, such as https://login.example.com")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if cfg.OIDCCAFile != "" {
		pem, err := textfile.Read(cfg.OIDCCAFile)
		if err != nil {
			return nil, fmt.Errorf("--oidc-ca-file: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--oidc-ca-file %s holds no certificate; give a PEM file", cfg.OIDCCAFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	o := &oidcLogin{cfg: cfg, now: now, client: &http.Client{Transport: issuerTransport{transport}, Timeout: askTimeout}}
	o.logins = newLogins(o.check, "ID tokens cannot be checked, since the OIDC issuer is away or --oidc-issuer is wrong", log, now)
	return o, nil
}

// private reports whether nobody on the network can alter what a URL serves.
func private(u *url.URL) bool {
	loopback := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && loopback
}

// issuerTransport makes every failure of the issuer a *url.Error, which is how
// it is told from a bad token.
type issuerTransport struct{ next http.RoundTripper }

func (t issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !private(r.URL) {
		return nil, errors.New("the issuer points to a URL that is not https")
	}
	response, err := t.next.RoundTrip(r)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, issuerStatus(response.StatusCode)
	}
	return response, err
}

// issuerStatus is the HTTP status of a request that the issuer did not fulfil.
type issuerStatus int

func (s issuerStatus) Error() string {
	return fmt.Sprintf("the issuer answered %d %s", int(s), http.StatusText(int(s)))
}

func (o *oidcLogin) discover(ctx context.Context) (*issuerKeys, error) {
	known := o.keys.Load()
	if known != nil && o.now().Sub(known.at) < keysMaxAge {
		return known, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, o.client), o.cfg.OIDCIssuer)
	if err != nil {
		return nil, err
	}
	var discovery struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&discovery); err != nil {
		return nil, err
	}
	set := oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), o.client), discovery.KeysURL)
	known = &issuerKeys{provider, set, o.now()}
	o.keys.Store(known)
	return known, nil
}

// watchedKeys keeps the error of a signature check, whose type the verifier drops.
type watchedKeys struct {
	oidc.KeySet
	err error
}

func (w *watchedKeys) VerifySignature(ctx context.Context, jwt string) (payload []byte, err error) {
	payload, w.err = w.KeySet.VerifySignature(ctx, jwt)
	return payload, w.err
}

func (o *oidcLogin) check(ctx context.Context, t *token) (*identity, error) {
	issuer, err := o.discover(ctx)
	if err != nil {
		return nil, err
	}
	keys := &watchedKeys{KeySet: issuer.set}
	verified, err := oidc.NewVerifier(o.cfg.OIDCIssuer, keys, &oidc.Config{
		ClientID: o.cfg.OIDCClientID,
		Now:      o.now,
		SupportedSigningAlgs: []string{
			oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512,
			oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
		},
	}).Verify(ctx, t.idToken)
	if errors.As(keys.err, new(*url.Error)) || errors.Is(keys.err, context.DeadlineExceeded) {
		return nil, keys.err
	}
	var claims map[string]any
	if err != nil || verified.Claims(&claims) != nil {
		return nil, refusal{fmt.Sprintf(
			"the ID token is not signed by the issuer, not valid now, or not meant for client %q; sign in again", o.cfg.OIDCClientID)}
	}
	if o.cfg.OIDCUserInfoGroups && t.accessToken != "" {
		info, err := o.userInfo(ctx, issuer.provider, verified, t.accessToken)
		if err != nil {
			return nil, err
		}
		if groups, stated := info[o.cfg.OIDCGroupsClaim]; stated {
			claims[o.cfg.OIDCGroupsClaim] = groups
		}
	}
	return o.identityOf(claims)
}

func (o *oidcLogin) identityOf(claims map[string]any) (*identity, error) {
	name, _ := claims[o.cfg.OIDCUsernameClaim].(string)
	if name == "" {
		return nil, refusal{fmt.Sprintf(
			"the ID token has no claim %q; ask for the scope that adds it, or change the hub's --oidc-username-claim",
			o.cfg.OIDCUsernameClaim)}
	}
	verified, stated := claims["email_verified"]
	if o.cfg.OIDCUsernameClaim == "email" && stated && verified != true && verified != "true" {
		return nil, refusal{"the ID token's email address is not verified; verify it with the issuer"}
	}
	who := &identity{account: account{fromOIDC, o.cfg.OIDCPrefix + name}}
	who.subject, who.claims = argoCDSubject(claims)
	for _, group := range who.claims[o.cfg.OIDCGroupsClaim] {
		who.groups = append(who.groups, o.cfg.OIDCPrefix+group)
	}
	return who.sealed(), nil
}
