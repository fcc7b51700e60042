package management

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	// filePeriod is how often files are checked.
	filePeriod = time.Second
	// publishGap lets a burst of changes become one State. It is longer where a State takes long to make.
	publishGap, maxPublishGap, restPerWork = 25 * time.Millisecond, 500 * time.Millisecond, 20
)

// Source follows registration, settings and Applications.
type Source struct {
	config  Config
	log     logrus.FieldLogger
	state   atomic.Pointer[State]
	changed wake.Signal
	wake    wake.Signal
	writer  *registry.Writer

	started      time.Time
	settingsFile *settingsFile
	// contexts is nil unless the kubeconfig is a source, and cluster is nil if it is the only one.
	contexts *contexts
	cluster  *cluster
	links    []*link
	// connectors goes with cluster. Hubs read it too, since it has no credentials.
	connectors inventory
	// inventories are in order of precedence. On a hub, relayed has them too, by name.
	inventories []inventory
	relayed     map[string]*relayed
	fileChecks  []func()
	merger      merger
}

// Open checks the configuration and reads its files. It does no network I/O.
func Open(cfg Config, log logrus.FieldLogger) (*Source, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Source{
		config: cfg, log: log, changed: wake.New(), wake: wake.New(), writer: &registry.Writer{},
		started: time.Now(), relayed: map[string]*relayed{},
	}
	first := &State{Settings: settings.Default(), lookup: newLookup(nil)}
	if cfg.SettingsFile != "" {
		s.settingsFile, err = openSettingsFile(cfg.SettingsFile, first)
		if err != nil {
			return nil, err
		}
	}
	if cfg.from(registry.SourceKubeconfig) {
		s.contexts, err = openContexts(cfg.Kubeconfig)
		if err != nil {
			return nil, err
		}
		s.fileChecks = append(s.fileChecks, s.contexts.check)
	}
	if slices.ContainsFunc(cfg.sources, func(source string) bool { return source != registry.SourceKubeconfig }) {
		if err := s.openManagementCluster(); err != nil {
			return nil, err
		}
	}
	s.update(first)
	s.state.Store(first)
	if first.Loaded {
		s.logChanges(&State{}, first)
		s.changed.Send()
	}
	return s, nil
}

func (s *Source) openManagementCluster() error {
	link, err := s.openLink("the management cluster", s.config.Kubeconfig)
	if err != nil {
		return err
	}
	s.log.WithFields(logrus.Fields{"server": link.host, "namespace": s.config.Namespace}).
		Info("Reading registration from the management cluster")
	s.cluster, err = openCluster(s.config, link)
	if err != nil {
		return err
	}
	var local func() registry.Local
	if s.config.from(registry.SourceSecrets) {
		local = func() registry.Local { return s.cluster.local(s.State()) }
	}
	s.writer, s.connectors = registry.NewWriter(link.core.Secrets(s.config.Namespace), local), openConnectors(s)
	for _, kind := range inventories {
		switch {
		case !s.config.from(kind.name):
		case s.config.Hub:
			s.relayed[kind.name] = &relayed{listing: Listing{Source: kind.name}}
			s.inventories = append(s.inventories, s.relayed[kind.name])
		default:
			opened, err := kind.open(s)
			if err != nil {
				return err
			}
			s.inventories = append(s.inventories, opened)
		}
	}
	return nil
}

// openLink returns a link that runs with the Source, and follows the changes of its kubeconfig.
func (s *Source) openLink(name, kubeconfig string) (*link, error) {
	l, err := openLink(name, kubeconfig, s.wake)
	if err != nil {
		return nil, err
	}
	s.links = append(s.links, l)
	if l.files != nil {
		s.fileChecks = append(s.fileChecks, func() {
			if err := l.check(); err != nil {
				s.log.WithError(err).Warn("The kubeconfig changed but cannot be used; keeping the last good one")
			}
		})
	}
	return l, nil
}

// State returns the latest state. It is never nil.
func (s *Source) State() *State { return s.state.Load() }

// Changed receives after State has changed in more than ConfirmedAt. It holds
// one signal, and is for one consumer.
func (s *Source) Changed() <-chan struct{} { return s.changed }

// RESTConfig leads to the management cluster, or is nil in kubeconfig mode. The
// credentials are inside its Transport, so that clients follow their rotation.
func (s *Source) RESTConfig() *rest.Config {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.link.config()
}

// Namespace is where cluster Secrets, argocd-cm and projects live.
func (s *Source) Namespace() string { return s.config.Namespace }

// Writer changes registration. In kubeconfig mode it refuses every write.
func (s *Source) Writer() *registry.Writer { return s.writer }

// Run keeps State current until ctx ends, and then returns nil. Call it once.
func (s *Source) Run(ctx context.Context) error {
	var following sync.WaitGroup
	defer following.Wait()
	for _, l := range s.links {
		following.Go(func() { l.run(ctx) })
	}
	// Inventories have delays of their own to notice.
	var files <-chan time.Time
	if s.settingsFile != nil || len(s.fileChecks)+len(s.inventories) > 0 {
		files = time.Tick(filePeriod)
	}
	for {
		next, gap := *s.State(), publishGap
		select {
		case <-ctx.Done():
			return nil
		case <-files:
			s.checkFiles(&next)
			gap = 0
		case <-s.wake:
		}
		started := time.Now()
		s.update(&next)
		s.publish(&next)
		time.Sleep(min(max(gap, restPerWork*time.Since(started)), maxPublishGap))
	}
}

func (s *Source) checkFiles(next *State) {
	if s.settingsFile != nil {
		s.settingsFile.check(next)
	}
	for _, check := range s.fileChecks {
		check()
	}
}

// update applies to next whatever the sources have seen since the last call.
func (s *Source) update(next *State) {
	var listings []Listing
	var own, others []feedStatus
	if s.cluster != nil {
		connectors := s.connectors.list()
		own = append(s.cluster.updateRegistrations(next), connectors.status(s.started))
		listings, next.ConnectorsStale = append(listings, s.cluster.listing, connectors), connectors.Stale
	}
	if s.contexts != nil {
		listings, others = append(listings, s.contexts.listing), append(others, s.contexts.listing.status(s.started))
	}
	next.Inventories = nil
	for _, inventory := range s.inventories {
		listing := inventory.list()
		next.Inventories, others = append(next.Inventories, listing), append(others, listing.status(s.started))
	}
	s.merger.merge(next, append(listings, next.Inventories...))
	if s.cluster != nil {
		own = append(own, s.cluster.updateApps(next, combine(own).loaded && combine(others).loaded)...)
		others = slices.Insert(others, 0, combine(own))
	}
	all := combine(others)
	next.Loaded, next.Stale, next.ConfirmedAt = all.loaded, all.stale, all.confirmedAt
	var problems []string
	for _, status := range others {
		if status.problem != "" {
			problems = append(problems, status.problem)
		}
	}
	next.Problem = strings.Join(problems, ". Also, ")
}

func (s *Source) publish(next *State) {
	if last := s.state.Swap(next); !next.sameAs(last) {
		s.logChanges(last, next)
		s.changed.Send()
	}
}

func (s *Source) logChanges(last, next *State) {
	switch {
	case next.Stale && !last.Stale:
		s.log.WithField("problem", next.Problem).Warn("Registration is stale; keeping the last known clusters")
	case !next.Stale && next.Problem != "" && next.Problem != last.Problem:
		s.log.WithField("problem", next.Problem).Warn("Carrying on without an optional kind")
	case !next.Stale && last.Stale:
		s.log.Info("Registration is current again")
	}
	if next.SettingsError != "" && next.SettingsError != last.SettingsError {
		s.log.WithField("problem", next.SettingsError).Warn("Settings were refused")
	}
	if next.PolicyError != "" && next.PolicyError != last.PolicyError {
		s.log.Warn(next.PolicyError)
	}
	if slices.Equal(last.Invalid, next.Invalid) {
		return
	}
	for _, invalid := range next.Invalid {
		if !slices.Contains(last.Invalid, invalid) {
			s.log.WithFields(logrus.Fields{"cluster": invalid.ID, "problem": invalid.Reason}).Warn("A registration was refused")
		}
	}
}
