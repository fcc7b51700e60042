package auth

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Install makes every transport that is built from config use mint's
// credentials. They share one credential, which lasts until it expires or is
// refused. Each run of mint is ended after limit.
func Install(config *rest.Config, mint Minter, limit time.Duration) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	k := &keeper{mint: mint, limit: limit, hangUp: dialer.CloseAll}
	config.Dial = dialer.DialContext
	// client-go shares no transport that has a proxy function, so ours may be changed.
	if config.Proxy == nil {
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	// Without any TLS setting there would be no tls.Config to put a certificate in.
	config.NextProtos = []string{"h2", "http/1.1"}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		if tlsConfig, err := utilnet.TLSClientConfig(next); err == nil && tlsConfig != nil {
			k.offerCertificate(tlsConfig)
		}
		return &minting{keeper: k, next: next}
	})
}

func (k *keeper) offerCertificate(config *tls.Config) {
	static := config.GetClientCertificate
	config.GetClientCertificate = func(info *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		a, err := k.get(info.Context())
		switch {
		case err != nil:
			return nil, err
		case a.credential.Certificate != nil:
			return a.credential.Certificate, nil
		case static != nil:
			return static(info)
		}
		return &tls.Certificate{}, nil
	}
}

type minting struct {
	keeper *keeper
	next   http.RoundTripper
}

func (m *minting) WrappedRoundTripper() http.RoundTripper { return m.next }

func (m *minting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, renewable, err := m.send(req)
	if !renewable || (req.Body != nil && req.Body != http.NoBody) {
		return resp, err
	}
	_ = resp.Body.Close()
	resp, _, err = m.send(req)
	return resp, err
}

func (m *minting) send(req *http.Request) (resp *http.Response, renewable bool, err error) {
	a, err := m.keeper.get(req.Context())
	if err != nil {
		closeBody(req)
		return nil, false, err
	}
	if token := a.credential.Token; token != "" {
		req = utilnet.CloneRequest(req)
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err = m.next.RoundTrip(req)
	if err != nil {
		return nil, false, err
	}
	if resp.StatusCode == http.StatusUnauthorized {
		return resp, m.keeper.reject(a), nil
	}
	m.keeper.accepted()
	return resp, false, nil
}

// StayOnHost refuses redirects to another scheme, host or port. client-go adds
// credentials below http.Client, whose own care for them therefore has no effect.
func StayOnHost(next http.RoundTripper) http.RoundTripper { return &sameHost{next} }

type sameHost struct{ next http.RoundTripper }

func (s *sameHost) WrappedRoundTripper() http.RoundTripper { return s.next }

func (s *sameHost) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Response != nil {
		from := req.Response.Request
		if from == nil || from.URL.Scheme != req.URL.Scheme || !strings.EqualFold(from.URL.Host, req.URL.Host) {
			closeBody(req)
			return nil, fmt.Errorf("the server redirects to %q, where its credentials may not go; register the API server's own URL",
				req.URL.Host)
		}
	}
	return s.next.RoundTrip(req)
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}
