package credentials

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// The names are the same in a folder and in a Secret, and users rely on them.
const (
	versionFile    = "format-version"
	caCertFile     = "ca.crt"
	caKeyFile      = "ca.key"
	memberCertFile = "tls.crt"
	memberKeyFile  = "tls.key"
	hubCertFile    = "hub.crt"
	hubKeyFile     = "hub.key"
	gossipKeysFile = "gossip.keys"
	rotationFile   = "gossip.rotation"
	digestKeyFile  = "digest.key"

	formatVersion = "1"
	keyBytes      = 32
)

var (
	certificateFiles = []string{caCertFile, caKeyFile, memberCertFile, memberKeyFile, hubCertFile, hubKeyFile}
	allFiles         = append([]string{versionFile, gossipKeysFile, rotationFile, digestKeyFile}, certificateFiles...)
)

// files is credentials as they are stored.
type files map[string][]byte

// text returns a file however it was saved. One that is not text reads as it
// is, and fails to parse later.
func (f files) text(name string) []byte {
	text, err := textfile.Decode(f[name])
	if err != nil {
		text = f[name]
	}
	return bytes.TrimSpace(text)
}

func (f files) has(name string) bool { return len(f.text(name)) > 0 }

func (f files) checkVersion() error {
	if f.has(versionFile) && string(f.text(versionFile)) != formatVersion {
		return fmt.Errorf("%s is not %s, the only format that this program knows; upgrade it", versionFile, formatVersion)
	}
	return nil
}

// material is one checked set of credentials. It never changes.
type material struct {
	files      files
	roots      *x509.CertPool
	member     *tls.Certificate
	hub        *tls.Certificate // nil if there is none
	gossipKeys [][]byte
	digestKey  []byte
	notAfter   time.Time
}

func parse(f files, fleet string) (*material, error) {
	err := f.checkVersion()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{caCertFile, memberCertFile, memberKeyFile, gossipKeysFile, digestKeyFile} {
		if !f.has(name) {
			return nil, fmt.Errorf("%s is missing or empty; add it, or make a new set with: shoal credentials init DIR", name)
		}
	}
	m := &material{files: f, roots: x509.NewCertPool()}
	m.gossipKeys, err = f.keys(gossipKeysFile)
	if err != nil {
		return nil, err
	}
	digestKeys, err := f.keys(digestKeyFile)
	if err != nil {
		return nil, err
	}
	m.digestKey = digestKeys[0]
	return m, m.parseCertificates(fleet)
}

func (m *material) parseCertificates(fleet string) error {
	authorities, err := m.files.certificates(caCertFile)
	if err != nil {
		return err
	}
	for _, ca := range authorities {
		m.roots.AddCert(ca)
	}
	m.member, err = m.files.keyPair(memberCertFile, memberKeyFile)
	if err != nil {
		return err
	}
	chain, err := m.files.certificates(memberCertFile)
	if err != nil {
		return err
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		m.notAfter, err = verifyMember(chain, m.roots, fleet, usage)
		if err != nil {
			return fmt.Errorf("%s: %w; it must be current, signed by %s, and allow both server and client authentication "+
				"(shoal credentials renew DIR makes one)", memberCertFile, err, caCertFile)
		}
	}
	if !m.files.has(hubCertFile) && !m.files.has(hubKeyFile) {
		return nil
	}
	m.hub, err = m.files.keyPair(hubCertFile, hubKeyFile)
	if err != nil {
		return err
	}
	if namesMember(m.hub.Leaf, fleet) {
		return fmt.Errorf("%s has the members' name %s, so it would open every agent; issue it without that name",
			hubCertFile, MemberName(fleet))
	}
	m.notAfter = earlier(m.notAfter, m.hub.Leaf.NotAfter)
	return nil
}

func (f files) keyPair(certFile, keyFile string) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(f.text(certFile), f.text(keyFile))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a PEM certificate and its unencrypted key (%w); replace both", certFile, keyFile, err)
	}
	return &pair, nil
}

// certificates returns at least one, or an error.
func (f files) certificates(name string) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for block, rest := pem.Decode(f.text(name)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: certificate %d is damaged (%w); replace it", name, len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, fmt.Errorf("%s holds no certificate; give it in PEM form", name)
	}
	return certs, nil
}

// keys reads base64 keys, one a line, and returns at least one or an error.
func (f files) keys(name string) ([][]byte, error) {
	const remedy = "make one with: openssl rand -base64 32"
	var keys [][]byte
	for i, line := range strings.Fields(string(f.text(name))) {
		key, err := base64.StdEncoding.DecodeString(line)
		if err != nil || len(key) != 16 && len(key) != 24 && len(key) != 32 {
			return nil, fmt.Errorf("%s: key %d is not 16, 24 or 32 bytes in base64; %s", name, i+1, remedy)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key; %s", name, remedy)
	}
	return keys, nil
}

func encodeKeys(keys ...[]byte) (text []byte) {
	for _, key := range keys {
		text = append(base64.StdEncoding.AppendEncode(text, key), '\n')
	}
	return text
}

func newKey() []byte {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // documented never to fail
	return key
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
