package oidctest

import (
	"net/http"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

func TestAuthorizationCodeNeedsItsVerifier(t *testing.T) {
	p := New(t, "shoal")
	p.SignInAs(Claims{"sub": "admin"})
	discovered, err := oidc.NewProvider(t.Context(), p.Issuer)
	if err != nil {
		t.Fatal(err)
	}
	client := oauth2.Config{ClientID: "shoal", Endpoint: discovered.Endpoint(), RedirectURL: "http://127.0.0.1/back"}
	client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	verifier := oauth2.GenerateVerifier()
	signIn := func(proof string) (*oauth2.Token, error) {
		browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		response, err := browser.Get(client.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), oidc.Nonce("once")))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		back, err := response.Location()
		if err != nil {
			t.Fatal(err)
		}
		return client.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(proof))
	}
	if _, err := signIn("wrong"); err == nil {
		t.Error("a wrong verifier got a token")
	}
	token, err := signIn(verifier)
	if err != nil {
		t.Fatal(err)
	}
	id, err := discovered.Verifier(&oidc.Config{ClientID: "shoal"}).Verify(t.Context(), token.Extra("id_token").(string))
	if err != nil || id.Subject != "admin" || id.Nonce != "once" {
		t.Errorf("got %+v, %v", id, err)
	}
}
