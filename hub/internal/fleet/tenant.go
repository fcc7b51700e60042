package fleet

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/tenancy"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// summaryLifetime is how long a stream keeps a summary of a cluster that has changed.
	summaryLifetime = time.Second
	// summaryCopies is a summary's memory over its encoded size.
	summaryCopies = 6
)

// Caller is someone who may see only part of some clusters.
type Caller interface {
	// Everything reports whether they may see all of every cluster.
	Everything() bool
	// Part is nil for any other cluster.
	Part(cluster string) *tenancy.Restriction
	// Narrow leaves out the Applications that they may not see.
	Narrow(*management.State) *management.State
	// Summarize asks agents for the peer.Summary of their part of each cluster.
	Summarize(clusters []string, apps bool) map[string]router.Result
	// Draw takes memory, or gives it back.
	Draw(bytes int64) error
}

// For returns the fleet as a caller sees it. Reports are about whole clusters, so
// for a part of one it asks an agent instead, once, and only if an answer needs that.
func (f *Fleet) For(caller Caller) *Fleet {
	return &Fleet{reports: f.reports, part: &part{caller: caller}}
}

type part struct {
	caller    Caller
	mu        sync.Mutex
	summaries map[string]*summary
	serial    uint64
}

// summary never changes.
type summary struct {
	*peer.Summary
	apps    appList
	hasApps bool
	refusal string
	// These say what was asked, and when.
	restriction string
	report      *peer.Holding
	at          time.Time
	bytes       int64
}

func (f *Fleet) restricted(cluster string) bool {
	return f.part != nil && f.part.caller.Part(cluster) != nil
}

// summaryOf returns nil unless there is one under the caller's present rights.
func (p *part) summaryOf(cluster string) *summary {
	restriction := p.caller.Part(cluster)
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.summaries[cluster]; s != nil && restriction != nil && s.restriction == restriction.Key() {
		return s
	}
	return nil
}

// Refresh makes a stream ask again about the clusters that have changed.
func (f *Fleet) Refresh() {
	if f.part == nil {
		return
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	f.part.mu.Lock()
	defer f.part.mu.Unlock()
	for cluster, s := range f.part.summaries {
		if h := f.best(cluster); h == nil || ((h.Holding != s.report || s.refusal != "") && time.Since(s.at) > summaryLifetime) {
			f.part.drop(cluster)
		}
	}
}

func (p *part) drop(cluster string) {
	if s := p.summaries[cluster]; s != nil {
		_ = p.caller.Draw(-s.bytes) // giving back never fails
		delete(p.summaries, cluster)
	}
}

// PrepareApps spares EachApp and AppsMark a call to an agent for each cluster. names is as in EachApp.
func (f *Fleet) PrepareApps(clusters []*registry.Cluster, names []string) {
	f.summarize(clusters, true, func(h *holding) bool {
		// Of many names, it is cheaper to ask than to look for each.
		return names == nil || len(names) > 100 || slices.ContainsFunc(names, func(name string) bool { return len(h.apps.named(name)) > 0 })
	})
}

func always(*holding) bool { return true }

func troubled(h *holding) bool { return len(h.Problems) > 0 || h.freshness().GetStale() }

// summarize gets the summaries that are lacking, of the clusters whose holders pass a test. It must be called without the fleet's lock.
func (f *Fleet) summarize(clusters []*registry.Cluster, apps bool, needed func(*holding) bool) {
	if f.seesAll() {
		return
	}
	var ids []string
	var asked []*summary
	f.mu.RLock()
	for _, c := range clusters {
		restriction := f.part.caller.Part(c.ID)
		if restriction == nil {
			continue
		}
		if h, s := f.best(c.ID), f.part.summaryOf(c.ID); h.serves() && needed(h) && (s == nil || (apps && !s.hasApps)) {
			ids, asked = append(ids, c.ID), append(asked, &summary{hasApps: apps, restriction: restriction.Key(), report: h.Holding})
		}
	}
	f.mu.RUnlock()
	if ids == nil {
		return
	}
	results := f.part.caller.Summarize(ids, apps)
	f.part.mu.Lock()
	defer f.part.mu.Unlock()
	for i, id := range ids {
		f.part.put(id, asked[i], results[id])
	}
}

func (p *part) put(cluster string, s *summary, result router.Result) {
	p.drop(cluster)
	answer, _ := result.Answer.(*peer.Summary)
	bytes := summaryCopies * int64(proto.Size(answer))
	if result.Err == nil {
		result.Err = p.caller.Draw(bytes)
	}
	s.at = time.Now()
	if result.Err != nil || answer == nil {
		s.refusal = cmp.Or(status.Convert(result.Err).Message(), "its agent did not answer")
	} else {
		s.apps.update(answer.Apps, nil, func(string, int) {})
		s.Summary, s.bytes, answer.Apps = answer, bytes, nil
	}
	p.serial++
	s.apps.revision = p.serial
	if p.summaries == nil {
		p.summaries = map[string]*summary{}
	}
	p.summaries[cluster] = s
}

// shown returns a holding as the caller may see it. It needs the fleet's lock.
func (f *Fleet) shown(h *holding) *holding {
	if h == nil || !f.restricted(h.Cluster) {
		return h
	}
	own := &holding{link: h.link, behind: h.behind, Holding: &peer.Holding{
		Cluster: h.Cluster, Rank: h.Rank, Phase: h.Phase, CaughtUp: h.CaughtUp,
		Freshness: h.Freshness, Reason: h.Reason, RootsOnly: h.RootsOnly,
	}}
	s := f.part.summaryOf(h.Cluster)
	switch {
	case h.Phase == peer.Phase_PHASE_WAITING && h.Reason != "":
		own.Reason = "no agent has room for its cache"
	case !h.serves():
	case h.link.report != nil && h.link.report.Level == 0:
		own.Phase, own.refusal = peer.Phase_PHASE_WAITING, status.Convert(router.ErrOldAgents).Message()
	case s != nil && s.refusal != "":
		own.Phase, own.refusal = peer.Phase_PHASE_WAITING, s.refusal
	case s != nil:
		own.Resources, own.Freshness, own.Problems = s.Resources, s.Freshness, s.Problems
		own.apps = s.apps
	}
	if info := h.Info; info != nil {
		own.Info = &protocol.ClusterInfo{ConnectionState: info.ConnectionState, ServerVersion: info.ServerVersion}
		if h.failed() && !h.serves() && h.Reason == "" {
			// The message may name another's namespace.
			own.Info.ConnectionState = &protocol.ConnectionState{Status: "Failed", Message: "it cannot be read; ask its operator"}
		}
	}
	return own
}

// narrow leaves in the description of a cluster only what a tenant may know. It needs the fleet's lock.
func (f *Fleet) narrow(out *protocol.Cluster) {
	out.Annotations, out.Project, out.Namespaces = nil, "", nil
	h, s := f.best(out.Id), f.part.summaryOf(out.Id)
	if !h.serves() || s == nil || s.refusal != "" {
		return
	}
	out.Namespaces = s.Namespaces
	out.Info.CacheInfo = &protocol.CacheInfo{
		ResourcesCount: s.Resources, ApisCount: s.Apis, LastCacheSyncTime: h.Info.GetCacheInfo().GetLastCacheSyncTime(),
	}
	out.Info.ApiVersions = slices.DeleteFunc(slices.Clone(h.Info.GetApiVersions()), func(served string) bool {
		group, _, _ := strings.Cut(served, "/")
		return !tenancy.IsCommon(group) && !slices.Contains(s.CustomVersions, served)
	})
}
