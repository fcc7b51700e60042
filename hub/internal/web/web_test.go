package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func ask(h http.Handler, method, target, etag string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	h.ServeHTTP(answer, request)
	return answer
}

func connectSources(h http.Handler, target string) string {
	_, rest, _ := strings.Cut(ask(h, http.MethodGet, target, "").Header().Get("Content-Security-Policy"), "connect-src ")
	sources, _, _ := strings.Cut(rest, ";")
	return sources
}

func TestRoutes(t *testing.T) {
	h := Handler(Config{})
	etag := ask(h, http.MethodGet, "/", "").Header().Get("ETag")
	for _, c := range []struct {
		method, target, etag string
		want                 int
	}{
		{http.MethodGet, "/", "", http.StatusOK},
		{http.MethodGet, "/", etag, http.StatusNotModified},
		{http.MethodGet, "/assets/main.js", etag, http.StatusOK},
		{http.MethodPost, "/", "", http.StatusMethodNotAllowed},
		{http.MethodGet, "/assets/", "", http.StatusNotFound},
		{http.MethodGet, "/apps", "", http.StatusNotFound},
	} {
		if got := ask(h, c.method, c.target, c.etag).Code; got != c.want {
			t.Errorf("%s %s with ETag %q: status %d, want %d", c.method, c.target, c.etag, got, c.want)
		}
	}
}

func TestEveryFileHasATypeAndAStrictPolicy(t *testing.T) {
	h := Handler(Config{})
	for name := range h.(*handler).files {
		header := ask(h, http.MethodGet, name, "").Header()
		if header.Get("Content-Type") == "" {
			t.Errorf("%s has no content type; add its extension to contentTypes", name)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", name, policy)
		}
	}
}

func TestPolicyNamesOnlyTheIssuersOrigin(t *testing.T) {
	for issuer, want := range map[string]string{
		"": "'self'",
		" https://login.example.com:8443/realms/a ": "'self' https://login.example.com:8443",
		"https://example.com;script-src":            "'self'",
	} {
		if got := connectSources(Handler(Config{OIDCIssuer: issuer}), "/"); got != want {
			t.Errorf("issuer %q: connect-src is %q, want %q", issuer, got, want)
		}
	}
}

func TestReturningPageMayCallATokenEndpointElsewhere(t *testing.T) {
	var asked atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		_, _ = fmt.Fprint(w, `{"token_endpoint": "https://tokens.example.com/token"}`)
	}))
	defer issuer.Close()
	h := Handler(Config{OIDCIssuer: issuer.URL})

	if connectSources(h, "/"); asked.Load() != 0 {
		t.Error("an ordinary page waited for the issuer")
	}
	for range 2 {
		if got, want := connectSources(h, "/?code=a&state=b"), "'self' "+issuer.URL+" https://tokens.example.com"; got != want {
			t.Errorf("connect-src is %q, want %q", got, want)
		}
	}
	if asked.Load() != 1 {
		t.Errorf("the issuer was asked %d times, want once", asked.Load())
	}
}
