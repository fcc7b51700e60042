package agent

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/historydb"
	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/internal/registry"
)

// Config configures an agent. Its settings are flags: call RegisterFlags, which
// also sets their defaults, and parse or set them.
type Config struct {
	// Log may be nil.
	Log logrus.FieldLogger
	// OnListen, if set, is told the addresses once they are bound.
	OnListen func(gossipAddr, grpcAddr, httpAddr string)

	member                       member.Config
	policy                       registry.Policy
	cache                        livestate.Options
	copies, minAgents, transfers int
	minAgentsWait, drainTimeout  time.Duration
	zone, monitor, keep          string
	memoryLimit, listMemory      byteSize
	historyMemory, historyDB     string
	historyRetention             time.Duration
	conditionHealth, listBackoff bool
	argoCDMetrics, events        bool
	argoCDMetricsLabels          []string
}

// RegisterFlags adds the agent's settings to flags.
func (c *Config) RegisterFlags(flags *pflag.FlagSet) {
	c.member.RegisterFlags(flags, ":7947", ":7948")
	c.policy.RegisterFlags(flags)
	flags.IntVar(&c.copies, "copies", 2, "Holders for each cluster; give every agent the same number")
	flags.StringVar(&c.zone, "zone", "", "This agent's failure domain; a cluster's copies go to different ones")
	flags.StringVar(&c.monitor, "monitor", "all", "Which clusters get a cache at once: all, or with-apps (others on first use)")
	flags.StringVar(&c.keep, "keep", "all", "Whose manifests are kept: all, or roots (those of apps' top-level objects and of CRDs)")
	flags.BoolVar(&c.events, "events", true, "Watch Warning Events, and keep the latest 1,000 of each cluster for a day")
	flags.IntVar(&c.minAgents, "min-agents", 1, "Agents to wait for at start before taking clusters")
	flags.DurationVar(&c.minAgentsWait, "min-agents-wait", 30*time.Second, "The longest wait for --min-agents")
	flags.DurationVar(&c.drainTimeout, "drain-timeout", 50*time.Second, "The longest wait, after SIGTERM, for others to take over")
	flags.IntVar(&c.transfers, "transfers", 4, "Snapshots that may be fetched at once, and that may be sent at once")
	flags.Var(&c.memoryLimit, "memory-limit",
		"Memory that the agent must stay within, such as 2Gi (default: Go's limit, set from the container's)")
	flags.StringVar(&c.cache.HealthScripts, "health-scripts", "", "A folder of Lua health checks in Argo CD's layout")
	flags.BoolVar(&c.cache.ArgoCDAppsOnly, "argocd-apps-only", false,
		"Where there is an argocd-cm, do not make apps of the Helm releases and Flux objects that Argo CD does not claim")
	flags.BoolVar(&c.conditionHealth, "condition-health", true, "Use the health checks that Shoal has beyond those of Argo CD")
	flags.DurationVar(&c.cache.ConfirmInterval, "confirm-interval", 10*time.Second,
		"How often each cluster's connection is checked; data is stale after three times as long, or up to twelve over HTTP/1.1")
	flags.DurationVar(&c.cache.ResyncInterval, "resync-interval", 12*time.Hour, "The age at which a cache is built again; 0 is never")
	flags.DurationVar(&c.cache.RelistInterval, "relist-interval", 0, "How often each kind is listed again; 0 is never")
	flags.IntVar(&c.cache.ListPageSize, "list-page-size", 500, "Objects in a page of a list")
	flags.IntVar(&c.cache.ListConcurrency, "list-concurrency", 8, "Lists at once in one cluster")
	c.listMemory = 64 << 20
	flags.Var(&c.listMemory, "list-memory", "Buffers for the lists being read in all clusters; each takes 2Mi")
	flags.IntVar(&c.cache.ListAttempts, "list-attempts", 3, "Tries of a page before its kind is reported as a problem")
	flags.BoolVar(&c.listBackoff, "list-backoff", true, "Double the wait between those tries")
	c.cache.HistoryWindow = 24 * time.Hour
	flags.Var((*longDuration)(&c.cache.HistoryWindow), "history-window", "How long changes are kept in memory; 0 keeps no history")
	flags.StringVar(&c.historyMemory, "history-memory", "50%",
		"The most memory for one cluster's history: a size such as 16Mi, or a share of its cache, which is then at least 4Mi")
	historydb.RegisterFlag(flags, &c.historyDB)
	c.historyRetention = 30 * 24 * time.Hour
	flags.Var((*longDuration)(&c.historyRetention), "history-retention",
		"How long changes are kept in --history-db; give every agent the same")
	flags.BoolVar(&c.argoCDMetrics, "argocd-metrics", false, "Also export the argocd_cluster_* series, which have a label for each cluster")
	flags.StringSliceVar(&c.argoCDMetricsLabels, "argocd-metrics-labels", nil, "Cluster labels to export in argocd_cluster_labels")
}

func (c *Config) validate() error {
	c.monitor = strings.ToLower(strings.TrimSpace(c.monitor))
	c.keep = strings.ToLower(strings.TrimSpace(c.keep))
	for flag, value := range map[string]int{
		"copies": c.copies, "min-agents": c.minAgents, "transfers": c.transfers,
		"list-page-size": c.cache.ListPageSize, "list-concurrency": c.cache.ListConcurrency, "list-attempts": c.cache.ListAttempts,
	} {
		if value < 1 {
			return fmt.Errorf("--%s is %d; it must be at least 1", flag, value)
		}
	}
	switch {
	case c.monitor != "all" && c.monitor != "with-apps":
		return fmt.Errorf("--monitor %q is not known; use all or with-apps", c.monitor)
	case c.keep != "all" && c.keep != "roots":
		return fmt.Errorf("--keep %q is not known; use all or roots", c.keep)
	case c.cache.ConfirmInterval < 100*time.Millisecond:
		return fmt.Errorf("--confirm-interval is %s; it must be at least 100ms", c.cache.ConfirmInterval)
	case min(c.minAgentsWait, c.drainTimeout, c.cache.ResyncInterval, c.cache.RelistInterval) < 0:
		return errors.New("--min-agents-wait, --drain-timeout, --resync-interval and --relist-interval cannot be negative; use 0 for none")
	case c.historyDB != "" && c.cache.HistoryWindow == 0:
		return errors.New(
			"--history-db is written from the history in memory, which --history-window 0 turns off; give a window such as 1h")
	case c.historyDB != "" && c.historyRetention < time.Hour:
		return fmt.Errorf("--history-retention is %s; it must be at least 1h", c.historyRetention)
	case c.memoryLimit != 0 && c.memoryLimit < leastMemory:
		return fmt.Errorf("--memory-limit is %s; an agent needs at least 64Mi", &c.memoryLimit)
	}
	return cmp.Or(c.readHistoryMemory(), c.policy.Validate())
}

func (c *Config) cacheOptions() livestate.Options {
	options := c.cache
	options.NoConditionHealth, options.ConstantListBackoff = !c.conditionHealth, !c.listBackoff
	options.ListBytes, options.KeepRoots = int64(c.listMemory), c.keep == "roots"
	options.NoEvents = !c.events
	if options.ResyncInterval == 0 {
		options.ResyncInterval = -1
	}
	if options.HistoryWindow == 0 {
		options.HistoryWindow = -1
	}
	return options
}

const (
	// processMemory is what an agent takes before it holds anything.
	processMemory = 48 << 20
	leastMemory   = 64 << 20
)

// budget is the memory that caches may take, transfers and relists included, or
// 0 for no limit. The other half is the garbage collector's room to work.
func (c *Config) budget() int64 {
	limit := int64(c.memoryLimit)
	if goLimit := debug.SetMemoryLimit(-1); limit == 0 && goLimit < 1<<60 {
		limit = max(goLimit, leastMemory)
	}
	return max(limit-processMemory, 0) / 2
}

// capacity is the weight that placement may assign. The rest of the budget
// covers the rounding of weights, and clusters on their way in or out.
func (c *Config) capacity() uint64 { return uint64(c.budget()) * 7 / 10 }

type byteSize int64

func (b *byteSize) Type() string { return "bytes" }

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (b *byteSize) Set(text string) error {
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(strings.ReplaceAll(text, " ", ""), "B"))
	if err != nil || quantity.Sign() < 0 {
		return errors.New("it is not a size like 512Mi or 2Gi")
	}
	*b = byteSize(quantity.Value())
	return nil
}
