package credentials

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/keyutil"
)

const (
	// ownMark is the organizational unit of the certificates made here. Others
	// are the user's, and are never replaced.
	ownMark = "Issued by Shoal"
	// clockSkew backdates certificates for members whose clocks are behind.
	clockSkew = time.Hour
)

// issuer makes and renews a fleet's certificates.
type issuer struct {
	fleet    string
	hubNames []string
	timing   Timing
}

type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func newIssuer(fleet string, hubNames []string, timing Timing) (issuer, error) {
	is := issuer{fleet: fleet, hubNames: []string{"localhost", "127.0.0.1", "::1"}, timing: timing.withDefaults()}
	if fleet == "" {
		return is, errors.New("the fleet has no name; give one with --fleet")
	}
	for _, given := range hubNames {
		name := strings.ToLower(strings.Trim(given, " \t\r\n[]."))
		ip := net.ParseIP(name)
		switch {
		case name == "":
		case ip != nil:
			is.hubNames = append(is.hubNames, ip.String())
		case name == MemberName(fleet) || len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) > 0:
			return is, fmt.Errorf("%q cannot be a name of the hub; give a DNS name or an IP address, without a scheme or port", given)
		default:
			is.hubNames = append(is.hubNames, name)
		}
	}
	return is, nil
}

// fill adds the parts that f lacks altogether, from previous if that has them
// and otherwise new.
func (is issuer) fill(f, previous files) error {
	lacks := func(names ...string) bool {
		if slices.ContainsFunc(names, f.has) {
			return false
		}
		for _, name := range names {
			if previous.has(name) {
				f[name] = previous[name]
			}
		}
		return !slices.ContainsFunc(names, f.has)
	}
	filled := !f.has(gossipKeysFile) || !f.has(digestKeyFile) || !slices.ContainsFunc(certificateFiles, f.has)
	if filled && !f.has(versionFile) {
		f[versionFile] = []byte(formatVersion + "\n")
	}
	if !f.has(gossipKeysFile) && previous.has(rotationFile) {
		f[rotationFile] = previous[rotationFile]
	}
	for _, name := range []string{gossipKeysFile, digestKeyFile} {
		if lacks(name) {
			f[name] = encodeKeys(newKey())
		}
	}
	if !lacks(certificateFiles...) {
		return nil
	}
	key, err := newPrivateKey(f, caKeyFile)
	if err != nil {
		return err
	}
	ca := &authority{key: key}
	if err := is.signAuthority(f, ca, subject(MemberName(is.fleet), "CA")); err != nil {
		return err
	}
	return is.issueLeaves(f, ca, true)
}

func subject(name, role string) pkix.Name {
	label, _, _ := strings.Cut(name, ".")
	return pkix.Name{CommonName: fmt.Sprintf("%.50s %s", label, role), OrganizationalUnit: []string{ownMark}}
}

func own(cert *x509.Certificate) bool {
	return slices.Contains(cert.Subject.OrganizationalUnit, ownMark)
}

// ownAuthority returns the CA that Shoal made, or nil if it or its key is not in f.
func ownAuthority(f files) (ca *authority) {
	certs, _ := f.certificates(caCertFile) // parse reports what is wrong with them
	parsed, _ := keyutil.ParsePrivateKeyPEM(f.text(caKeyFile))
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok {
		return nil
	}
	for _, cert := range certs {
		if own(cert) && key.PublicKey.Equal(cert.PublicKey) && (ca == nil || cert.NotAfter.After(ca.cert.NotAfter)) {
			ca = &authority{cert, key}
		}
	}
	return ca
}

// renew replaces the certificates that are due, or with force all but the CA's.
func (is issuer) renew(f files, ca *authority, force bool) error {
	if due(ca.cert, is.timing.CALifetime) {
		if err := is.signAuthority(f, ca, ca.cert.Subject); err != nil {
			return err
		}
	}
	return is.issueLeaves(f, ca, force)
}

// due reports whether less than a third of a lifetime is left.
func due(cert *x509.Certificate, lifetime time.Duration) bool {
	return time.Until(cert.NotAfter) < lifetime/3
}

// signAuthority gives the CA a new certificate. Its key and name stay, so old
// and new certificates verify under both, in whatever order members reload.
func (is issuer) signAuthority(f files, ca *authority, name pkix.Name) error {
	template := &x509.Certificate{
		Subject:               name,
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(is.timing.CALifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, ca.key.Public(), ca.key)
	if err != nil {
		return fmt.Errorf("signing %s: %w", caCertFile, err)
	}
	bundle := encodeCertificate(der)
	others, _ := f.certificates(caCertFile) // there are none at first
	for _, cert := range others {
		if !own(cert) || time.Now().Before(cert.NotAfter) {
			bundle = append(bundle, encodeCertificate(cert.Raw)...)
		}
	}
	f[caCertFile] = bundle
	ca.cert, err = x509.ParseCertificate(der)
	return err
}

func (is issuer) issueLeaves(f files, ca *authority, force bool) error {
	if _, replace := is.inspect(f, memberCertFile, force); replace {
		name := MemberName(is.fleet)
		err := is.issue(f, ca, memberCertFile, memberKeyFile, &x509.Certificate{
			Subject:     subject(name, "member"),
			DNSNames:    []string{name},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		})
		if err != nil {
			return err
		}
	}
	// Names are only ever added: agents do not know the hub's, and hubs may differ.
	old, replace := is.inspect(f, hubCertFile, force)
	missing := is.missingHubNames(old)
	if !replace && (!own(old) || len(missing) == 0) {
		return nil
	}
	hub := &x509.Certificate{
		Subject:     subject(MemberName(is.fleet), "hub"),
		DNSNames:    old.DNSNames,
		IPAddresses: old.IPAddresses,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range missing {
		if ip := net.ParseIP(name); ip != nil {
			hub.IPAddresses = append(hub.IPAddresses, ip)
		} else {
			hub.DNSNames = append(hub.DNSNames, name)
		}
	}
	return is.issue(f, ca, hubCertFile, hubKeyFile, hub)
}

// inspect returns a stored certificate, or an empty one, and whether to replace it.
func (is issuer) inspect(f files, name string, force bool) (old *x509.Certificate, replace bool) {
	certs, err := f.certificates(name)
	if err != nil {
		// A file that cannot be read may be a user's edit in progress.
		return &x509.Certificate{}, force || !f.has(name)
	}
	return certs[0], own(certs[0]) && (force || due(certs[0], is.timing.CertificateLifetime))
}

func (is issuer) missingHubNames(cert *x509.Certificate) (missing []string) {
	for _, name := range is.hubNames {
		if !slices.Contains(cert.DNSNames, name) && cert.VerifyHostname(name) != nil && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	return missing
}

func (is issuer) issue(f files, ca *authority, certFile, keyFile string, template *x509.Certificate) error {
	key, err := newPrivateKey(f, keyFile)
	if err != nil {
		return err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().Add(is.timing.CertificateLifetime)
	template.KeyUsage, template.BasicConstraintsValid = x509.KeyUsageDigitalSignature, true
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return fmt.Errorf("signing %s: %w", certFile, err)
	}
	f[certFile] = encodeCertificate(der)
	return nil
}

func newPrivateKey(f files, name string) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	f[name] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return key, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
