// Package oidctest is an OpenID Connect provider on loopback, for tests. It has
// discovery, keys, userinfo, refresh tokens, and the authorization code flow with
// PKCE, in which a preset user is signed in without a form.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"
)

// Claims are added to a token's defaults (iss, aud, sub, iat, and exp in an
// hour). A nil value removes a claim.
type Claims map[string]any

// Provider is a running issuer. It stops when the test ends.
type Provider struct {
	Issuer, ClientID string

	t      testing.TB
	server *httptest.Server
	down   atomic.Bool

	mu     sync.Mutex
	key    jose.JSONWebKey
	user   Claims
	grants map[string]grant
	// allowed holds the client's scopes. None means any.
	allowed []string
	// thin keeps groups out of ID tokens.
	thin bool
	// These hold the user of each refresh token and access token.
	refreshTokens, accessTokens map[string]Claims
}

type grant struct {
	challenge, redirect string
	claims              Claims
}

// New starts a provider on plain HTTP, which a browser can use as it is.
func New(t testing.TB, clientID string) *Provider { return start(t, clientID, httptest.NewServer) }

// NewTLS starts a provider on HTTPS, under the certificate that CA returns.
func NewTLS(t testing.TB, clientID string) *Provider {
	return start(t, clientID, httptest.NewTLSServer)
}

func start(t testing.TB, clientID string, serve func(http.Handler) *httptest.Server) *Provider {
	p := &Provider{
		ClientID: clientID, t: t,
		grants: map[string]grant{}, refreshTokens: map[string]Claims{}, accessTokens: map[string]Claims{},
	}
	p.RotateKey()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", p.serveDiscovery)
	mux.HandleFunc("GET /keys", p.serveKeys)
	mux.HandleFunc("GET /authorize", p.serveAuthorize)
	mux.HandleFunc("POST /token", p.serveToken)
	mux.HandleFunc("GET /userinfo", p.serveUserInfo)
	p.server = serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if p.down.Load() {
			http.Error(w, "the provider is down", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	p.Issuer = p.server.URL
	t.Cleanup(p.server.Close)
	return p
}

// CA returns the PEM certificate of a provider from NewTLS.
func (p *Provider) CA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
}

// SetDown makes every request fail, or work again.
func (p *Provider) SetDown(down bool) { p.down.Store(down) }

// SignInAs sets the user whom the authorization endpoint signs in.
func (p *Provider) SignInAs(claims Claims) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.user = claims
}

// AllowScopes refuses other scopes, though discovery lists them, as Keycloak does.
func (p *Provider) AllowScopes(scopes ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowed = scopes
}

// KeepGroupsInUserInfo leaves groups out of the ID tokens of a sign-in, as Okta does.
func (p *Provider) KeepGroupsInUserInfo() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thin = true
}

// RefreshToken returns a refresh token that works once.
func (p *Provider) RefreshToken(user Claims) string { return p.remember(p.refreshTokens, user) }

// AccessToken returns a token for which userinfo gives these claims.
func (p *Provider) AccessToken(user Claims) string { return p.remember(p.accessTokens, user) }

func (p *Provider) remember(tokens map[string]Claims, user Claims) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	token := rand.Text()
	tokens[token] = Claims{"sub": "viewer"}
	maps.Copy(tokens[token], user)
	return token
}

// AccessTokenHash is the at_hash claim that ties an ID token to an access token.
func AccessTokenHash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return base64.RawURLEncoding.EncodeToString(sum[:len(sum)/2])
}

// RotateKey replaces the signing key and withdraws the old one.
func (p *Provider) RotateKey() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		p.t.Fatalf("making a signing key: %v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

// Token mints an ID token.
func (p *Provider) Token(claims Claims) string {
	now := time.Now()
	all := Claims{"iss": p.Issuer, "aud": p.ClientID, "sub": "viewer", "iat": now.Unix(), "exp": now.Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	if err != nil {
		p.t.Errorf("minting an ID token: %v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return oidctest.SignIDToken(p.key.Key, p.key.KeyID, p.key.Algorithm, string(payload))
}

func (p *Provider) serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, map[string]any{
		"issuer":                                p.Issuer,
		"authorization_endpoint":                p.Issuer + "/authorize",
		"token_endpoint":                        p.Issuer + "/token",
		"userinfo_endpoint":                     p.Issuer + "/userinfo",
		"jwks_uri":                              p.Issuer + "/keys",
		"response_types_supported":              []string{"code"},
		"subject_types_supported":               []string{"public"},
		"scopes_supported":                      []string{"openid", "profile", "email", "groups"},
		"code_challenge_methods_supported":      []string{"S256"},
		"id_token_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.ES256},
	})
}

func (p *Provider) serveKeys(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	key := p.key.Public()
	p.mu.Unlock()
	reply(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key}})
}

func (p *Provider) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	back, err := url.Parse(query.Get("redirect_uri"))
	if err != nil || !back.IsAbs() || query.Get("client_id") != p.ClientID || query.Get("response_type") != "code" ||
		query.Get("code_challenge_method") != "S256" || query.Get("code_challenge") == "" {
		http.Error(w, "want the client's ID, a redirect_uri, response_type=code and an S256 code_challenge", http.StatusBadRequest)
		return
	}
	code, claims := rand.Text(), Claims{}
	if nonce := query.Get("nonce"); nonce != "" {
		claims["nonce"] = nonce
	}
	p.mu.Lock()
	maps.Copy(claims, p.user)
	p.grants[code] = grant{query.Get("code_challenge"), query.Get("redirect_uri"), claims}
	allowed := p.allowed
	p.mu.Unlock()
	answer := back.Query()
	scopes := strings.Fields(query.Get("scope"))
	if allowed != nil && slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(allowed, scope) }) {
		answer.Set("error", "invalid_scope")
	} else {
		answer.Set("code", code)
	}
	answer.Set("state", query.Get("state"))
	back.RawQuery = answer.Encode()
	http.Redirect(w, r, back.String(), http.StatusFound)
}

func (p *Provider) serveToken(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("grant_type") == "refresh_token" {
		p.serveRefresh(w, r.PostFormValue("refresh_token"))
		return
	}
	code := r.PostFormValue("code")
	p.mu.Lock()
	g, found := p.grants[code]
	delete(p.grants, code)
	p.mu.Unlock()
	proof := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
	if !found || r.PostFormValue("grant_type") != "authorization_code" || r.PostFormValue("client_id") != p.ClientID ||
		r.PostFormValue("redirect_uri") != g.redirect || base64.RawURLEncoding.EncodeToString(proof[:]) != g.challenge {
		reply(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
		return
	}
	p.replyWithTokens(w, g.claims)
}

func (p *Provider) serveRefresh(w http.ResponseWriter, token string) {
	p.mu.Lock()
	user, found := p.refreshTokens[token]
	delete(p.refreshTokens, token)
	p.mu.Unlock()
	if !found {
		// Some providers quote the token, which a client must not pass on.
		reply(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant", "error_description": "unknown token " + token})
		return
	}
	p.replyWithTokens(w, user)
}

func (p *Provider) replyWithTokens(w http.ResponseWriter, user Claims) {
	accessToken, claims := p.AccessToken(user), maps.Clone(user)
	claims["at_hash"] = AccessTokenHash(accessToken)
	p.mu.Lock()
	if p.thin {
		delete(claims, "groups")
	}
	p.mu.Unlock()
	reply(w, http.StatusOK, map[string]any{
		"token_type": "Bearer", "expires_in": 3600,
		"access_token": accessToken, "refresh_token": p.RefreshToken(user), "id_token": p.Token(claims),
	})
}

func (p *Provider) serveUserInfo(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	user, found := p.accessTokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	p.mu.Unlock()
	if !found {
		reply(w, http.StatusUnauthorized, map[string]string{"error": "invalid_token"})
		return
	}
	reply(w, http.StatusOK, user)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
