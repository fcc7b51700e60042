package credentials

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/shoal-fleet/shoal/internal/reload"
	"github.com/shoal-fleet/shoal/internal/textfile"
)

func readDir(dir string) (files, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("%w; make the folder with: shoal credentials init DIR", err)
	}
	f := files{}
	for _, name := range allFiles {
		text, err := textfile.Read(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		f[name] = text
	}
	return f, nil
}

// Generate writes a new set of credentials into dir, for the owner's eyes only.
// It refuses a folder that has any part of one.
func Generate(dir, fleet string, hubNames []string) error {
	is, err := newIssuer(fleet, hubNames, Timing{})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("credentials folder: %w", err)
	}
	for _, name := range allFiles {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s already exists; choose an empty folder, or run: shoal credentials renew DIR", filepath.Join(dir, name))
		}
	}
	f := files{}
	if err := is.fill(f, nil); err != nil {
		return err
	}
	for i, name := range allFiles {
		if !f.has(name) {
			continue
		}
		if err := textfile.Create(filepath.Join(dir, name), f[name]); err != nil {
			for _, written := range allFiles[:i] {
				_ = os.Remove(filepath.Join(dir, written))
			}
			return fmt.Errorf("credentials folder: %w", err)
		}
	}
	return nil
}

// Renew issues the member and hub certificates in dir again, adding hubNames,
// and extends the CA if it is due. Members with the old set and the new one
// accept each other.
func Renew(dir, fleet string, hubNames []string) error {
	is, err := newIssuer(fleet, hubNames, Timing{})
	if err == nil {
		err = renewDir(dir, is)
	}
	if err != nil {
		return fmt.Errorf("credentials folder %s: %w", dir, err)
	}
	return nil
}

func renewDir(dir string, is issuer) error {
	old, err := readDir(dir)
	if err != nil {
		return err
	}
	ca := ownAuthority(old)
	if ca == nil {
		return fmt.Errorf("%s and %s are not a CA that Shoal made; renew the certificates where they were issued", caCertFile, caKeyFile)
	}
	if certs, err := old.certificates(memberCertFile); err == nil && !namesMember(certs[0], is.fleet) {
		return fmt.Errorf("%s does not belong to fleet %q; give the fleet's name with --fleet", memberCertFile, is.fleet)
	}
	renewed := maps.Clone(old)
	if err := is.renew(renewed, ca, true); err != nil {
		return err
	}
	if _, err := parse(renewed, is.fleet); err != nil {
		return err
	}
	maps.DeleteFunc(renewed, func(name string, data []byte) bool { return bytes.Equal(data, old[name]) })
	return textfile.Replace(dir, renewed)
}

// KeyPair loads a user's own serving certificate. The function that it returns
// looks for a new one at most once a second, and keeps the last good pair while
// the files are unreadable or do not match.
func KeyPair(certFile, keyFile string) (func() (*tls.Certificate, error), error) {
	parse := func(texts [][]byte) (*tls.Certificate, error) {
		return files{certFile: texts[0], keyFile: texts[1]}.keyPair(certFile, keyFile)
	}
	current, err := reload.Files(time.Now, parse, func(error) {}, certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("serving certificate: %w", err)
	}
	return func() (*tls.Certificate, error) { return current(), nil }, nil
}
