package credentials

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MemberName returns the DNS name that a certificate needs to pass for a member
// of the fleet. It is never looked up.
func MemberName(fleet string) string {
	if len(validation.IsDNS1123Label(fleet)) > 0 {
		sum := sha256.Sum256([]byte(fleet))
		fleet = fmt.Sprintf("%x", sum[:16])
	}
	return fleet + ".member.shoal.internal"
}

// namesMember accepts no wildcard, which a shared CA might issue for other ends.
func namesMember(cert *x509.Certificate, fleet string) bool {
	return slices.ContainsFunc(cert.DNSNames, func(name string) bool { return strings.EqualFold(name, MemberName(fleet)) })
}

// verifyMember checks a certificate chain and returns when it stops being valid.
func verifyMember(chain []*x509.Certificate, roots *x509.CertPool, fleet string, usage x509.ExtKeyUsage) (notAfter time.Time, err error) {
	if len(chain) == 0 {
		return notAfter, errors.New("there is no certificate")
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	paths, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}})
	if err != nil {
		return notAfter, err
	}
	if !namesMember(chain[0], fleet) {
		return notAfter, fmt.Errorf("the certificate lacks the DNS name %s of fleet %q", MemberName(fleet), fleet)
	}
	for _, path := range paths {
		end := path[0].NotAfter
		for _, cert := range path {
			end = earlier(end, cert.NotAfter)
		}
		if end.After(notAfter) {
			notAfter = end
		}
	}
	return notAfter, nil
}

func (s *Store) verifyPeer(usage x509.ExtKeyUsage) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if _, err := verifyMember(state.PeerCertificates, s.current.Load().roots, s.cfg.Fleet, usage); err != nil {
			return fmt.Errorf("the peer is not a member of this fleet: %w; give all members the same credentials", err)
		}
		return nil
	}
}

// ServerTLS returns a configuration that accepts only members of the fleet.
// Each handshake uses the credentials of that moment.
func (s *Store) ServerTLS() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection:       s.verifyPeer(x509.ExtKeyUsageClientAuth),
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.current.Load().member, nil
		},
	}
}

// ClientTLS returns a configuration that connects only to members of the fleet,
// at whatever address. Each handshake uses the credentials of that moment.
func (s *Store) ClientTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The built-in check has fixed roots and wants the dialled address in the
		// certificate. VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection:   s.verifyPeer(x509.ExtKeyUsageServerAuth),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return s.current.Load().member, nil
		},
	}
}

// HubCertificate returns the default certificate of the hub's public API. It
// does not pass for a member's.
func (s *Store) HubCertificate() (*tls.Certificate, error) {
	if hub := s.current.Load().hub; hub != nil {
		return hub, nil
	}
	return nil, fmt.Errorf("%s: there is no %s and %s; add them, or give the hub a serving certificate of its own",
		s.source, hubCertFile, hubKeyFile)
}
