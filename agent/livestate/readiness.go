package livestate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

var (
	jobs       = store.GroupKind{Group: "batch", Kind: "Job"}
	cronJobs   = store.GroupKind{Group: "batch", Kind: "CronJob"}
	daemonSets = store.GroupKind{Group: "apps", Kind: "DaemonSet"}
)

// inspection finds what an app's health leaves unsaid. Health follows Argo CD, and
// looks only at roots that can be read; a release gate has to look further.
type inspection struct {
	*managed
	status *mirror.Status
	checks *health.Checks
	result protocol.Readiness
}

// readiness takes the app's whole tree as records.
func (m *managed) readiness(v store.View, c *view, records []*store.Record) *protocol.Readiness {
	in := &inspection{managed: m, status: c.status, checks: c.g.Digester().Checks}
	in.checkRoots()
	in.checkDesired()
	if slices.ContainsFunc(records, func(r *store.Record) bool { return r.Health > health.Healthy }) {
		in.checkChildren(v)
	}
	if len(c.status.Problems) > 0 || !c.status.Uniform() || c.status.Done < len(c.status.Feeds) {
		in.checkUnreadable(records)
	}
	if c.unread {
		in.result.Blockers = append(in.result.Blockers, "cannot read something that could be part of the app; see the cluster's problems")
	}
	in.result.Images = runningImages(records)
	return &in.result
}

func (in *inspection) check(kind store.GroupKind) *health.Check {
	gvk := schema.GroupVersionKind{Group: kind.Group, Kind: kind.Kind, Version: "v1"}
	if api := in.status.Catalog.Find(kind); api != nil {
		gvk.Version = api.Version
	}
	return in.checks.For(gvk)
}

func (in *inspection) block(what string, keys []store.Key) {
	if len(keys) > 0 {
		in.result.Blockers = append(in.result.Blockers, what+": "+nameSome(keys))
	}
}

func (in *inspection) checkRoots() {
	var unchecked, unready, hooks []store.Key
	hooksOnly := !slices.ContainsFunc(in.live, func(r *store.Record) bool { return r.Flags&store.Hook == 0 })
	for _, r := range in.live {
		switch {
		case hooksOnly && r.Health > health.Healthy:
			hooks = append(hooks, r.Key())
		case !in.counts(r):
		case r.Health == health.None && isCustom(r.Type.Group):
			if check := in.check(r.Type.GroupKind); check.Unchecked() || check.Judges() {
				unchecked = append(unchecked, r.Key())
			}
		case r.Health == health.Healthy && r.Type.GroupKind == daemonSets:
			// One that is updated OnDelete is Healthy whatever its Pods do.
			if counts := maps.Collect(r.FactsOn(store.Summary)); counts["ready"] != counts["desired"] {
				unready = append(unready, r.Key())
			}
		}
	}
	in.block("it has only hooks, and these have not succeeded", hooks)
	in.block("not all Pods are ready", unready)
	if len(unchecked) > 0 {
		in.result.Unjudged = append(in.result.Unjudged, "no health check could judge "+nameSome(unchecked))
	}
}

// isCustom spares the commonest roots a look at the checks.
func isCustom(group string) bool {
	return strings.Contains(group, ".") && group != "rbac.authorization.k8s.io"
}

// checkDesired leaves out Jobs and Pods that are gone, since those that have finished are often cleaned up.
func (in *inspection) checkDesired() {
	judged := func(wanted []ResourceKey, skip ...store.GroupKind) (keys []store.Key) {
		for _, w := range wanted {
			if key := w.key(); !slices.Contains(skip, key.GroupKind) && in.check(key.GroupKind).Judges() {
				keys = append(keys, key)
			}
		}
		return keys
	}
	in.block("desired, but not in the cluster", judged(in.absent, jobs, store.Pods))
	in.block("desired, but not watched", judged(in.unwatched))
	if in.application != nil && judged(in.application.hidden) != nil {
		in.result.Blockers = append(in.result.Blockers,
			"it wants objects that have health, and that you may not see; ask for a grant on the app")
	}
}

// checkChildren finds trouble below roots that do not show it. Jobs come and go, and their owners judge them.
func (in *inspection) checkChildren(v store.View) {
	lasting := func(r *store.Record) bool {
		return r.Type.GroupKind != jobs && r.Type.GroupKind != cronJobs && !r.Finished() && in.counts(r) && in.application.permits(r)
	}
	var crashing, unhealthy []store.Key
	for _, r := range v.Walk(in.rootsWith(health.Healthy), lasting) {
		if r.Pod != nil && r.Health == health.Degraded {
			crashing = append(crashing, r.Key())
		}
	}
	for _, r := range v.Walk(in.rootsWith(health.None), lasting) {
		if r.Health > health.Suspended {
			unhealthy = append(unhealthy, r.Key())
		}
	}
	in.block("Pods are Degraded", crashing)
	in.block("not Healthy, below a root that has no health", unhealthy)
}

func (in *inspection) rootsWith(status health.Status) []*store.Record {
	return slices.DeleteFunc(slices.Clone(in.live), func(r *store.Record) bool { return r.Health != status })
}

// checkUnreadable blocks on each kind that has health and could hold objects of the app.
func (in *inspection) checkUnreadable(records []*store.Record) {
	namespaces := map[string]bool{"": true, in.home(): true}
	for _, r := range records {
		namespaces[r.Namespace.String()] = true
	}
	var kinds []string
	for _, feed := range in.status.Feeds {
		// No tool deploys Nodes.
		if !feed.Broken || feed.Hidden || !namespaces[feed.Namespace] || feed.GroupKind == store.Nodes {
			continue
		}
		if in.mayHold(feed.GroupKind, namespaces) && in.check(feed.GroupKind).Judges() {
			kinds = append(kinds, feed.GroupKind.String())
		}
	}
	if len(kinds) > 0 {
		in.result.Blockers = append(in.result.Blockers,
			fmt.Sprintf("cannot read %s, which could be part of the app; see the cluster's problems",
				display.List(slices.Compact(kinds), maxNamed)))
	}
	groups := slices.DeleteFunc(slices.Sorted(maps.Keys(in.status.Catalog.Failed)), func(group string) bool {
		return strings.HasSuffix(group, "metrics.k8s.io")
	})
	if len(groups) > 0 {
		in.result.Unjudged = append(in.result.Unjudged, "the kinds of "+display.List(groups, maxNamed)+" cannot be discovered")
	}
}

// mayHold reports whether the app's project permits a kind in one of the namespaces.
func (in *inspection) mayHold(kind store.GroupKind, namespaces map[string]bool) bool {
	if api := in.status.Catalog.Find(kind); api != nil && !api.Namespaced {
		return in.application.permitsKey(store.Key{GroupKind: kind})
	}
	for namespace := range namespaces {
		if in.application.permitsKey(store.Key{GroupKind: kind, Namespace: namespace}) {
			return true
		}
	}
	return false
}

func runningImages(records []*store.Record) []*protocol.RunningImage {
	var images []*protocol.RunningImage
	for image := range podImages(records) {
		if !image.Ephemeral {
			images = append(images, &protocol.RunningImage{Image: image.Name, Digest: image.Digest})
		}
	}
	compare := func(a, b *protocol.RunningImage) int {
		return cmp.Or(strings.Compare(a.Image, b.Image), strings.Compare(a.Digest, b.Digest))
	}
	slices.SortFunc(images, compare)
	return slices.CompactFunc(images, func(a, b *protocol.RunningImage) bool { return compare(a, b) == 0 })
}
