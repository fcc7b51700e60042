package livestate

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/shoal-fleet/shoal/agent/internal/archive"
	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// concurrentResyncs bounds the caches that are being built beside a serving one.
const concurrentResyncs = 4

// Options configures a Manager. The zero value is a good default.
type Options struct {
	// Filter says whether this process may hold a cluster. Nil accepts all.
	Filter func(clusterID string) bool
	// ApplicationExists says whether an app has an Application, in any cluster.
	// Its objects are then never orphans. Nil knows only each cache's own.
	ApplicationExists func(name string) bool
	// ArgoCDNamespace is the namespace of the Applications whose objects name none. Default: "argocd".
	ArgoCDNamespace string
	// ArgoCDAppsOnly ignores the marks of Helm and Flux where there is an argocd-cm.
	ArgoCDAppsOnly bool

	// HealthScripts is a folder of Lua checks in Argo CD's layout.
	HealthScripts string
	// NoConditionHealth leaves custom resources without a script with no health, as Argo CD does.
	NoConditionHealth bool
	// NoEvents leaves Warning Events unwatched.
	NoEvents bool
	// KeepRoots keeps only the manifests of apps' roots and of CRDs, and not those of every object.
	KeepRoots bool
	// HistoryWindow is how long changes are remembered. Default: 24 h; negative: not at all.
	HistoryWindow time.Duration
	// HistoryBytes bounds each cluster's history. Without it, the bound is HistoryShare
	// of the cluster's cache, and at least 4 MiB. Default: a half.
	HistoryBytes int64
	HistoryShare float64
	// Archive is lasting history, which only package agent can set up.
	Archive *archive.Archive
	// DigestKey makes the digests that stand for Secret values. Managers that
	// exchange snapshots need the same one. Default: random.
	DigestKey []byte

	// ConfirmInterval is how often each connection is checked. Data is stale
	// after three times as long, or up to twelve over HTTP/1.1. Default: 10 s.
	ConfirmInterval time.Duration
	// ResyncInterval is the age at which a cache is built again. Default: 12 h; negative: never.
	ResyncInterval time.Duration
	// RelistInterval is how often each kind is listed again. Default: never.
	RelistInterval time.Duration
	// ListPageSize is the number of objects in a page. Default: 500.
	ListPageSize int
	// ListConcurrency bounds the lists in one cluster. Default: 8.
	ListConcurrency int
	// ListBytes bounds the buffers of the lists being read in all clusters. Default: 64 MiB.
	ListBytes int64
	// ListAttempts is how often a page is tried before its kind is reported. Default: 3.
	ListAttempts int
	// ConstantListBackoff keeps the wait between those attempts from growing.
	ConstantListBackoff bool

	// Log defaults to none.
	Log logrus.FieldLogger
	// Metrics, if set, gets the counters of events and lists.
	Metrics prometheus.Registerer
}

// Manager holds the caches of one process. It is safe for concurrent use.
type Manager struct {
	// lastHistoryQuery saves compiling one request for each of its clusters.
	lastHistoryQuery atomic.Pointer[compiledRequest]

	options Options
	shared  *mirror.Shared
	scripts *health.Folder
	packer  store.Packer
	resyncs *semaphore.Weighted
	rules   atomic.Pointer[rules]

	mu     sync.Mutex
	caches map[string]*Cache
	closed bool
}

// rules is everything that decides what a record holds, and its hash.
type rules struct {
	digester *digest.Digester
	hash     string
}

// NewManager returns a manager with no caches and the default settings.
func NewManager(options Options) (*Manager, error) {
	if min(options.ConfirmInterval, options.RelistInterval) < 0 ||
		min(options.ListPageSize, options.ListConcurrency, options.ListAttempts) < 0 {
		return nil, errors.New("livestate: an interval, page size or limit is negative; leave it at 0 for its default")
	}
	if options.Log == nil {
		options.Log = &logrus.Logger{Out: io.Discard}
	}
	if len(options.DigestKey) == 0 {
		options.DigestKey = []byte(rand.Text())
	}
	options.ArgoCDNamespace = cmp.Or(options.ArgoCDNamespace, "argocd")
	options.ResyncInterval = cmp.Or(options.ResyncInterval, 12*time.Hour)
	options.HistoryWindow, options.HistoryShare = cmp.Or(options.HistoryWindow, 24*time.Hour), cmp.Or(options.HistoryShare, 0.5)
	metrics := promauto.With(options.Metrics)
	m := &Manager{options: options, caches: map[string]*Cache{}, resyncs: semaphore.NewWeighted(concurrentResyncs), shared: &mirror.Shared{
		ConfirmInterval: cmp.Or(options.ConfirmInterval, 10*time.Second),
		RelistInterval:  options.RelistInterval,
		PageSize:        cmp.Or(options.ListPageSize, 500),
		ListConcurrency: cmp.Or(options.ListConcurrency, 8),
		ListAttempts:    cmp.Or(options.ListAttempts, 3),
		ConstantBackoff: options.ConstantListBackoff,
		ListSlots:       semaphore.NewWeighted(max(1, cmp.Or(options.ListBytes, 64<<20)/mirror.ListBytes)),
		Contacts:        semaphore.NewWeighted(mirror.ConcurrentContacts),
		FirstSyncs:      semaphore.NewWeighted(mirror.ConcurrentFirstSyncs),
		EventPace:       rate.NewLimiter(mirror.EventsPerSecond, mirror.EventsPerSecond),
		Events:          metrics.NewCounter(prometheus.CounterOpts{Name: "shoal_events_total", Help: "Watch events received."}),
		Lists: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "shoal_lists_total", Help: "Lists of one kind and namespace, by result.",
		}, []string{"result"}),
	}}
	// An agent that has only taken snapshots should show 0 lists, not none.
	m.shared.Lists.WithLabelValues("complete")
	m.shared.Lists.WithLabelValues("failed")
	if options.HealthScripts != "" {
		var err error
		m.scripts, err = health.LoadFolder(options.HealthScripts)
		if err != nil {
			return nil, err
		}
	}
	return m, m.SetSettings(nil)
}

// SetSettings applies the data of an argocd-cm ConfigMap; nil means that there
// is none. Caches that it affects are built again while the old ones answer. If
// the data does not parse, nothing changes.
func (m *Manager) SetSettings(argocdCM map[string]string) error {
	parsed := settings.Default()
	if argocdCM != nil {
		var err error
		parsed, err = settings.Parse(argocdCM)
		if err != nil {
			return err
		}
	}
	conditions := !m.options.NoConditionHealth
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rules.Store(&rules{
		digester: &digest.Digester{
			Settings: parsed, Checks: health.NewChecks(parsed.Scripts, m.scripts, conditions),
			Key: m.options.DigestKey, Packer: &m.packer, ArgoCDOnly: m.options.ArgoCDAppsOnly,
		},
		hash: hashOf(parsed.CacheHash(), m.scripts.Hash(), conditions, m.options.DigestKey, m.options.ArgoCDAppsOnly),
	})
	for _, c := range m.caches {
		c.syncer.wakeups.Send()
	}
	return nil
}

func hashOf(values ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))[:32]
}

// Cache returns a cluster's cache, and creates it if there is none. A new one
// does nothing until it is started. An existing one takes on the given
// registration. The error for a cluster that the filter refuses is a *FilteredError.
func (m *Manager) Cache(cluster Cluster) (*Cache, error) {
	if cluster.ID == "" || cluster.Config == nil {
		return nil, invalid("livestate: a cluster needs an ID and a Config")
	}
	accepted := m.options.Filter == nil || m.options.Filter(cluster.ID)
	cluster.Server = cmp.Or(cluster.Server, cluster.Config.Host)
	cluster.Namespaces = slices.Compact(slices.Sorted(slices.Values(cluster.Namespaces)))
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.caches[cluster.ID]
	switch {
	case m.closed:
		return nil, ErrStopped
	case c != nil:
		c.syncer.register(cluster)
	case !accepted:
		return nil, &FilteredError{cluster.ID}
	default:
		c = newCache(m, cluster)
		m.caches[cluster.ID] = c
	}
	return c, nil
}

// Lookup returns a cluster's cache if it has one. A cache stays until it is
// forgotten, whatever the filter says meanwhile, so that it can be handed over.
func (m *Manager) Lookup(clusterID string) (*Cache, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, found := m.caches[clusterID]
	return c, found
}

// Forget stops a cluster's cache, if there is one, and frees it.
func (m *Manager) Forget(clusterID string) {
	m.mu.Lock()
	c := m.caches[clusterID]
	delete(m.caches, clusterID)
	m.mu.Unlock()
	if c != nil {
		c.syncer.stop()
	}
}

// Close forgets every cache, and returns once all their work has ended.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	ids := slices.Collect(maps.Keys(m.caches))
	m.mu.Unlock()
	for _, id := range ids {
		m.Forget(id)
	}
}
