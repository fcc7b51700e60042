// Package credentials holds a fleet's keys and certificates: the gossip keys,
// the key of Secret digests, and mutual TLS between members.
//
// They come from a folder or from one Kubernetes Secret, under the same file
// names. A Secret is also filled, renewed and restored by the members, none of
// which is in charge. docs/security.md has the layout.
package credentials

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	year          = 365 * 24 * time.Hour
	expiryWarning = 14 * 24 * time.Hour
)

// Config says where the credentials are. Exactly one of Dir and Secret is set.
type Config struct {
	Dir               string
	Secret, Namespace string
	Fleet             string
	// HubNames are DNS names and IP addresses for the hub's certificate, besides loopback.
	HubNames   []string
	Management *rest.Config
	Log        logrus.FieldLogger
	Timing     Timing
}

// Timing sets the pace of a Store. Zero values mean defaults.
type Timing struct {
	// Poll is the time between reads (5 s).
	Poll time.Duration
	// RotationStage is the length of each stage of a gossip key rotation (2 min).
	RotationStage time.Duration
	// A certificate is renewed when a third of its lifetime is left (1 and 10 years).
	CertificateLifetime, CALifetime time.Duration
}

func (t Timing) withDefaults() Timing {
	return Timing{
		Poll:                cmp.Or(t.Poll, 5*time.Second),
		RotationStage:       cmp.Or(t.RotationStage, 2*time.Minute),
		CertificateLifetime: cmp.Or(t.CertificateLifetime, year),
		CALifetime:          cmp.Or(t.CALifetime, 10*year),
	}
}

// Store has the last good set of credentials. Its methods are safe for concurrent use.
type Store struct {
	cfg Config
	// source names the folder or Secret in messages.
	source  string
	read    func(ctx context.Context, previous files) (files, error)
	current atomic.Pointer[material]
	changed wake.Signal

	complainedAt, warnedAt time.Time
}

// Open loads the credentials. It fills a Secret that is empty, and waits until
// ctx ends for one that cannot be reached. Credentials that are wrong are an error.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	s, err := newStore(cfg)
	if err != nil {
		return nil, err
	}
	for failures := 1; ; failures++ {
		err := s.refresh(ctx)
		if s.current.Load() != nil {
			s.report(err, "The credentials work but cannot be kept up to date")
			return s, nil
		}
		if !errors.Is(err, errNotYet) {
			return nil, err
		}
		if ctx.Err() == nil {
			s.report(err, "Waiting for the fleet's credentials")
		}
		if !pause.For(ctx, listwatch.Backoff(failures, s.cfg.Timing.Poll)) {
			return nil, fmt.Errorf("%w (stopped waiting: %w)", err, ctx.Err())
		}
	}
}

func newStore(cfg Config) (*Store, error) {
	is, err := newIssuer(cfg.Fleet, cfg.HubNames, cfg.Timing)
	if err != nil {
		return nil, err
	}
	cfg.Timing = is.timing
	s := &Store{cfg: cfg, changed: wake.New()}
	switch {
	case cfg.Dir != "":
		s.source = "credentials folder " + cfg.Dir
		s.read = func(context.Context, files) (files, error) { return readDir(cfg.Dir) }
		return s, nil
	case cfg.Management == nil || cfg.Namespace == "":
		return nil, errors.New("--credentials-secret needs a management cluster and a namespace; without them use --credentials-dir")
	}
	management := rest.CopyConfig(cfg.Management)
	management.QPS, management.RateLimiter = -1, nil // polling sets the pace
	client, err := coreclient.NewForConfig(management)
	if err != nil {
		return nil, fmt.Errorf("management cluster: %w", err)
	}
	s.source = fmt.Sprintf("credentials Secret %s/%s", cfg.Namespace, cfg.Secret)
	s.read = (&secretSource{client: client.Secrets(cfg.Namespace), name: cfg.Secret, issuer: is, log: cfg.Log}).sync
	return s, nil
}

// Run keeps the credentials current until ctx ends. Trouble is logged, and the
// last good set stays in use.
func (s *Store) Run(ctx context.Context) error {
	// Each wait is within a quarter of Poll either way, so that members do not read in step.
	for s.warnOfExpiry(); pause.For(ctx, wait.Jitter(s.cfg.Timing.Poll*3/4, 2.0/3)); s.warnOfExpiry() {
		if err := s.refresh(ctx); ctx.Err() == nil {
			s.report(err, "The last good credentials stay in use")
		}
	}
	return nil
}

func (s *Store) refresh(ctx context.Context) error {
	var previous files
	if m := s.current.Load(); m != nil {
		previous = m.files
	}
	stored, err := s.read(ctx, previous)
	if stored != nil && (previous == nil || changedFiles(previous, stored) != nil) {
		err = cmp.Or(err, s.adopt(stored, previous))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.source, err)
	}
	return nil
}

func (s *Store) adopt(stored, previous files) error {
	m, err := parse(stored, s.cfg.Fleet)
	if err != nil {
		return err
	}
	s.current.Store(m)
	if previous != nil {
		s.cfg.Log.WithFields(logrus.Fields{"files": changedFiles(previous, stored), "notAfter": m.notAfter}).
			Info("Reloaded the fleet's credentials")
		s.changed.Send()
	}
	return nil
}

// report logs lasting trouble once a minute.
func (s *Store) report(err error, message string) {
	if err == nil {
		s.complainedAt = time.Time{}
	} else if time.Since(s.complainedAt) >= time.Minute {
		s.complainedAt = time.Now()
		s.cfg.Log.WithError(err).Warn(message)
	}
}

func (s *Store) warnOfExpiry() {
	soon := time.Until(s.NotAfter()) < min(expiryWarning, s.cfg.Timing.CertificateLifetime/4)
	if soon && time.Since(s.warnedAt) >= time.Hour {
		s.warnedAt = time.Now()
		s.cfg.Log.WithFields(logrus.Fields{"source": s.source, "notAfter": s.NotAfter()}).
			Warn("A certificate of the fleet is running out; renew it where it was issued, or with: shoal credentials renew DIR")
	}
}

// CA returns the fleet's CA certificates in PEM form.
func (s *Store) CA() []byte {
	certs, _ := s.current.Load().files.certificates(caCertFile) // parsed before
	bundle, _ := certutil.EncodeCertificates(certs...)          // a buffer takes everything
	return bundle
}

// GossipKeys returns the gossip keys, of which the first encrypts. They must not be changed.
func (s *Store) GossipKeys() [][]byte { return s.current.Load().gossipKeys }

// DigestKey returns the key of the digests that stand for Secret values.
func (s *Store) DigestKey() []byte { return bytes.Clone(s.current.Load().digestKey) }

// Changed receives after a reload. It has one slot, so it serves one reader.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// NotAfter returns when the first of the certificates in use expires.
func (s *Store) NotAfter() time.Time { return s.current.Load().notAfter }
