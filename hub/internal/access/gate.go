// Package access decides who is calling the hub and what they may do.
//
// A [Gate] turns a bearer token into a [Caller]. Tokens are Kubernetes tokens,
// OIDC ID tokens or entries of an access file, and rights come from Kubernetes
// RBAC, that file or Argo CD's policy. Whatever is not granted is denied. Refusals are gRPC
// status errors that are fit to show to the caller.
package access

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/shoal-fleet/shoal/internal/management"
)

const (
	maxTokenBytes = 32 << 10
	maxCallers    = 10_000
)

// Gate admits callers.
type Gate struct {
	cfg      Config
	insecure bool
	now      func() time.Time
	// Each of these is nil when it is not configured.
	file       func() *policy
	oidc       *oidcLogin
	kubernetes *kubernetes
	// state gives the clusters' labels, the Applications and Argo CD's policy.
	state func() *management.State

	mu           sync.Mutex
	limiters     *lru.Cache
	streams      map[account]int
	totalStreams int
}

// New returns a gate that asks for a token. With a nil management cluster, all
// rights come from the access file. It makes no network call.
func New(cfg Config, cluster *rest.Config, namespace string, log logrus.FieldLogger) (*Gate, error) {
	return newGate(cfg, cluster, namespace, log, time.Now)
}

func newGate(cfg Config, cluster *rest.Config, namespace string, log logrus.FieldLogger, now func() time.Time) (*Gate, error) {
	cfg = cfg.withDefaults()
	err := cfg.validate()
	if err != nil {
		return nil, err
	}
	if cluster == nil && cfg.AccessFile == "" {
		return nil, errors.New("nobody could log in, since there is no management cluster and no access file; " +
			"set --access-file, or --insecure for loopback only")
	}
	g := &Gate{cfg: cfg, now: now, limiters: lru.New(maxCallers), streams: map[account]int{}}
	g.state = func() *management.State { return &management.State{} }
	if cfg.AccessFile != "" {
		g.file, err = openAccessFile(cfg.AccessFile, log, now)
		if err != nil {
			return nil, err
		}
	}
	if cfg.OIDCIssuer != "" {
		g.oidc, err = newOIDCLogin(cfg, log, now)
		if err != nil {
			return nil, err
		}
	}
	if cluster != nil {
		g.kubernetes, err = newKubernetes(cluster, namespace, cfg.TokenAudiences, log, now)
		if err != nil {
			return nil, err
		}
	}
	return g, nil
}

// Follow gives the gate the hub's view of the management cluster, and lets it follow RBAC until ctx ends. Call it before any other method.
func (g *Gate) Follow(ctx context.Context, state func() *management.State) {
	g.state = state
	if g.kubernetes != nil {
		g.kubernetes.bindings.life = ctx
	}
}

// Open returns the gate of --insecure: everyone is the same admin, with no rate limit, and the stream limits of cfg.
func Open(cfg Config) *Gate {
	return &Gate{cfg: cfg.withDefaults(), insecure: true, now: time.Now, streams: map[account]int{}}
}

// OIDC returns the settings with which a web page signs a user in. They are empty if it cannot.
func (g *Gate) OIDC() Config {
	if g.oidc == nil {
		return Config{}
	}
	return g.cfg
}

// Admit authenticates the value of an Authorization header, and counts the
// request against the caller's rate limit.
func (g *Gate) Admit(ctx context.Context, authorization string) (*Caller, error) {
	if g.insecure {
		return &Caller{gate: g, account: account{name: "anonymous"}}, nil
	}
	if len(authorization) > maxTokenBytes {
		return nil, status.Errorf(codes.Unauthenticated, "the token is longer than the limit of %d bytes", maxTokenBytes)
	}
	words := strings.Fields(authorization)
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return nil, status.Error(codes.Unauthenticated, `no token; send the header "Authorization: Bearer TOKEN", or give shoal --token`)
	}
	token := parseToken(words[1])
	who, err := g.identify(ctx, token)
	if err != nil {
		return nil, err
	}
	if !g.limiter(who.account).AllowN(g.now(), 1) {
		return nil, status.Errorf(codes.ResourceExhausted,
			"%q sent more than %g requests a second; slow down, or raise the hub's --rate-limit", who.name, g.cfg.RateLimit)
	}
	return &Caller{gate: g, account: who.account, token: token}, nil
}

func (g *Gate) identify(ctx context.Context, t *token) (*identity, error) {
	if !t.expiry.IsZero() && !g.now().Before(t.expiry) {
		return nil, status.Error(codes.Unauthenticated, "the token has expired; get a new one")
	}
	if g.file != nil {
		if who := g.file().tokens[t.digest]; who != nil {
			return who, nil
		}
	}
	// The cluster may trust the same issuer, for a client of its own.
	forCluster := g.kubernetes != nil && !t.audience.Contains(g.cfg.OIDCClientID)
	switch {
	case g.oidc != nil && t.issuer == g.cfg.OIDCIssuer && !forCluster:
		return g.oidc.logins.identify(ctx, t)
	case g.kubernetes != nil:
		return g.kubernetes.logins.identify(ctx, t)
	}
	return nil, status.Error(codes.Unauthenticated, "the token is not in the hub's access file; ask its operator for one")
}

func (g *Gate) limiter(a account) *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if limiter, ok := g.limiters.Get(a); ok {
		return limiter.(*rate.Limiter)
	}
	limiter := rate.NewLimiter(rate.Limit(g.cfg.RateLimit), g.cfg.RateBurst)
	g.limiters.Add(a, limiter)
	return limiter
}

// OpenStream counts a stream against the limits until release is called, which
// may be done more than once.
func (g *Gate) OpenStream(c *Caller) (release func(), err error) {
	if c == nil {
		return nil, errNoCaller
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.streams[c.account] >= g.cfg.MaxStreams {
		return nil, status.Errorf(codes.ResourceExhausted,
			"%q has %d streams open; close one, or raise the hub's --max-streams", c.Name(), g.cfg.MaxStreams)
	}
	if g.totalStreams >= g.cfg.MaxTotalStreams {
		return nil, status.Errorf(codes.ResourceExhausted,
			"this hub has %d streams open; try again later, or raise its --max-total-streams", g.totalStreams)
	}
	g.streams[c.account]++
	g.totalStreams++
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.totalStreams--
		g.streams[c.account]--
		if g.streams[c.account] == 0 {
			delete(g.streams, c.account)
		}
	}), nil
}
