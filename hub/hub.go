// Package hub runs the member of a Shoal fleet that answers for all of it. A hub
// keeps nothing of its own: it learns from the agents who holds what, and routes
// each query there. Any number can run side by side.
package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/historydb"
	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/shard"
)

// Config configures a hub. Its settings are flags: call RegisterFlags, which
// also sets their defaults, and parse or set them.
type Config struct {
	// Log may be nil.
	Log logrus.FieldLogger
	// OnListen, if set, is told the addresses once they are bound.
	OnListen func(gossipAddr, grpcAddr, httpAddr string)

	member            member.Config
	access            access.Config
	appMetrics        appMetrics
	certFile, keyFile string
	historyDB         string
	keyLifetime       time.Duration
	shutdownDelay     time.Duration
}

// RegisterFlags adds the hub's settings to flags.
func (c *Config) RegisterFlags(flags *pflag.FlagSet) {
	c.member.RegisterFlags(flags, ":8081", ":8080")
	c.access.RegisterFlags(flags)
	c.appMetrics.registerFlags(flags)
	historydb.RegisterFlag(flags, &c.historyDB)
	flags.BoolVar(&c.member.Management.ArgoCDRBAC, "argocd-rbac", false,
		"Also let callers see the apps that argocd-rbac-cm and the roles of AppProjects let them get")
	flags.StringVar(&c.certFile, "tls-cert-file", "",
		"The certificate of the public API, reloaded when it changes (default: the fleet's hub certificate)")
	flags.StringVar(&c.keyFile, "tls-key-file", "", "The key of --tls-cert-file")
	flags.DurationVar(&c.keyLifetime, "connector-key-lifetime", 365*24*time.Hour,
		"How long a connector's key is good for; it is renewed after a twelfth of that")
	flags.DurationVar(&c.shutdownDelay, "shutdown-delay", 0,
		"How long to keep serving, unready, after SIGTERM, while load balancers drop this hub")
}

func (c *Config) validate() error {
	switch {
	case c.keyLifetime < 10*time.Second:
		return errors.New("--connector-key-lifetime is under 10s; give a time such as 8760h")
	case (c.certFile == "") != (c.keyFile == ""):
		return errors.New("--tls-cert-file and --tls-key-file go together; give both or neither")
	case c.member.Insecure && (c.certFile != "" || c.access.AccessFile != "" || c.access.OIDCIssuer != ""):
		return errors.New("--insecure turns off TLS and login, so --tls-cert-file, --access-file and --oidc-issuer would do nothing; " +
			"give the fleet credentials instead")
	case c.member.Management.ArgoCDRBAC && c.access.AccessFile == "" && c.access.OIDCIssuer == "":
		return errors.New(
			"--argocd-rbac grants to users of OIDC and of the access file, and neither is set; give --oidc-issuer or --access-file")
	}
	return c.appMetrics.compile()
}

// Run serves until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	if err := cfg.validate(); err != nil {
		return err
	}
	m, err := member.Start(ctx, cfg.member, shard.Member{State: shard.Viewer}, cfg.Log)
	if err != nil {
		return err
	}
	defer m.Close()
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer end()

	db, err := historydb.Open(cfg.historyDB, m.Log, m.Metrics)
	if err != nil {
		return err
	}
	var history *historydb.Directory
	if db != nil {
		history = &historydb.Directory{DB: db}
		background.Go(func() {
			db.Run(life)
			db.Close()
		})
		background.Go(func() { history.Follow(life) })
	}
	agents := fleet.New(m)
	s, err := newServer(life, &cfg, m, agents, history)
	if err != nil {
		return err
	}
	m.Metrics.MustRegister(member.Collector(func(samples member.Samples) { collect(agents, samples) }))
	m.Metrics.MustRegister(member.Collector(func(samples member.Samples) { cfg.appMetrics.collect(agents, samples) }))
	background.Go(func() { agents.Run(life) })
	background.Go(func() { keepVersionLabels(life, m, agents) })
	background.Go(func() { s.tunnels.Run(life) })
	background.Go(func() { s.tunnels.ServeAgents(life, m) })
	failed := s.serve()
	if cfg.OnListen != nil {
		cfg.OnListen(m.Node.Addr(), m.GRPC.Addr().String(), m.HTTP.Addr().String())
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
		s.retire()
		time.Sleep(cfg.shutdownDelay)
	}
	s.stop()
	return err
}
