package livestate

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/protocol"
)

const maxTargets = 5000

// pairing is one object of an app: its target, its live manifest, or both.
type pairing struct {
	key     store.Key
	version string
	// target is JSON, or nil for a root that has none.
	target []byte
	// record is what the cache has, and root says that it is one of the app's roots.
	record *store.Record
	root   bool
	live   *digest.Manifest
}

func (p *pairing) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: p.key.Group, Version: p.version, Kind: p.key.Kind}
}

// pairedApp is an app in one cluster, with the pairings of its targets and roots in key order.
type pairedApp struct {
	*app
	view     *view
	pairings []*pairing
}

// pair matches a request's targets, less those that skip reports, with the cache's records.
func (c *view) pair(request *protocol.TargetsRequest, skip func(target []byte) bool) (*pairedApp, error) {
	targets, err := targetsOf(request)
	if err != nil {
		return nil, err
	}
	a := &pairedApp{view: c}
	for i, target := range targets {
		if skip != nil && skip(target) {
			continue
		}
		p, err := readTarget(target)
		if err != nil {
			return nil, invalid("target %d: %v", i+1, err)
		}
		a.pairings = append(a.pairings, p)
	}
	// The roots and the targets' records must be of one moment, or a new object would seem to have lost its mark.
	c.g.Store().Read(func(v store.View) {
		a.app, err = c.findApp(v, request.GetApp(), request.GetAppNamespace(), request.GetNamespace())
		if a.app == nil {
			a.app = &app{name: request.GetApp()}
		}
		a.findRecords(v, cmp.Or(request.GetNamespace(), a.home(), request.GetAppNamespace(), "default"))
	})
	if err != nil {
		return nil, err
	}
	if err := a.addRoots(); err != nil {
		return nil, err
	}
	slices.SortFunc(a.pairings, func(a, b *pairing) int { return a.key.Compare(b.key) })
	return a, nil
}

func (a *pairedApp) findRecords(v store.View, defaultNamespace string) {
	for _, p := range a.pairings {
		p.key.Namespace = cmp.Or(p.key.Namespace, defaultNamespace)
		// A kind that the cluster does not know counts as namespaced.
		if api := a.view.status.Catalog.Find(p.key.GroupKind); api != nil && !api.Namespaced {
			p.key.Namespace = ""
		}
		p.record = v.Get(p.key)
	}
}

// addRoots notes which targets are roots, and adds the roots that have no target.
func (a *pairedApp) addRoots() error {
	// One object may be served in two groups, so UIDs count as well as keys.
	targeted, uids := map[store.Key]*pairing{}, map[string]bool{}
	for _, p := range a.pairings {
		if targeted[p.key] != nil {
			return invalid("%s is given twice; remove one", p.key)
		}
		targeted[p.key] = p
		if p.record != nil && p.record.UID() != "" {
			uids[p.record.UID()] = true
		}
	}
	for _, r := range a.roots {
		if p := targeted[r.Key()]; p != nil {
			p.root = true
		}
	}
	for _, r := range store.OncePerUID(slices.Clone(a.roots)) {
		if targeted[r.Key()] == nil && !uids[r.UID()] && a.forbids(r.Key()) == nil {
			a.pairings = append(a.pairings, &pairing{key: r.Key(), version: r.Type.Version, record: r, root: true})
		}
	}
	return nil
}

func targetsOf(request *protocol.TargetsRequest) ([][]byte, error) {
	count := cmp.Or(len(request.GetTargetsJson()), len(request.GetTargets()))
	if count > maxTargets {
		return nil, invalid("%d targets are more than the limit of %d; send them in parts", count, maxTargets)
	}
	targets := make([][]byte, count)
	for i := range targets {
		if len(request.GetTargetsJson()) > 0 {
			targets[i] = []byte(request.TargetsJson[i])
		} else {
			targets[i], _ = request.Targets[i].MarshalJSON() // a failure leaves no valid JSON
		}
		if !json.Valid(targets[i]) {
			return nil, invalid("target %d is not valid JSON; give one Kubernetes object", i+1)
		}
	}
	return targets, nil
}

func readTarget(target []byte) (*pairing, error) {
	text := func(path string) string { return strings.TrimSpace(gjson.GetBytes(target, path).Str) }
	p := &pairing{target: target, version: text("apiVersion")}
	if group, version, found := strings.Cut(p.version, "/"); found {
		p.key.Group, p.version = group, version
	}
	p.key.Kind, p.key.Namespace, p.key.Name = text("kind"), text("metadata.namespace"), text("metadata.name")
	if p.version == "" || p.key.Kind == "" || p.key.Name == "" {
		return nil, errors.New("it needs apiVersion, kind and metadata.name")
	}
	return p, nil
}

var errNotPermitted = errors.New("the app's AppProject does not permit it")

// forbids returns why Argo CD's rules keep an object out of the app's answers, or nil.
func (a *pairedApp) forbids(key store.Key) error {
	if refusal := a.refusal(); refusal != "" {
		return errors.New(refusal)
	}
	if !a.application.permitsKey(key) {
		return errNotPermitted
	}
	return nil
}

// problems are the cluster's, and one for each kind of which an object failed. failures is in step with the pairings.
func (a *pairedApp) problems(failures []error) []*protocol.Problem {
	var problems []*protocol.Problem
	if refusal := a.refusal(); refusal != "" {
		problems = append(problems, &protocol.Problem{Group: "argoproj.io", Kind: "Application", Message: refusal})
	}
	told := map[store.GroupKind]bool{}
	for i, err := range failures {
		if key := a.pairings[i].key; err != nil && !told[key.GroupKind] {
			told[key.GroupKind] = true
			scope := store.Scope{GroupKind: key.GroupKind, Namespace: key.Namespace}
			problems = append(problems, problemIn(scope, key.Name+": "+err.Error()))
		}
	}
	return append(problems, a.view.g.problems(a.view.status, nil)...)
}

func pairedFreshness(status *mirror.Status, pairings []*pairing) *protocol.Freshness {
	var trust mirror.Trust
	for _, p := range pairings {
		if f := status.Feed(p.key.GroupKind, p.key.Namespace); f != nil && f.HasData {
			trust = trust.Join(f.Trust)
		}
	}
	if trust.ConfirmedAt.IsZero() {
		trust = status.Overall()
	}
	return freshness(status, trust)
}
