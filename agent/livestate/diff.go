package livestate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/manifest"
	"github.com/shoal-fleet/shoal/internal/settings"
	"github.com/shoal-fleet/shoal/protocol"
)

// The statuses of an ObjectDiff.
const (
	diffUnchanged   = "Unchanged"
	diffChanged     = "Changed"
	diffMissing     = "Missing"
	diffExtra       = "Extra"
	diffNotCompared = "NotCompared"
)

const (
	// decodedAtOnce bounds the memory of the objects that one diff compares side by side.
	decodedAtOnce = 24 << 20
	// itemCopies covers an item as a message and as it is sent.
	itemCopies = 3
)

// differ compares the objects of one request. It is safe for concurrent use.
type differ struct {
	*pairedApp
	lookups  *lookups
	decoding *semaphore.Weighted
	ignored  settings.Differences
	// strongest is the best mark among the app's roots, which all that the tool deploys should have.
	strongest markStrength
	// rounded says that the targets' numbers have been through a float64.
	rounded        bool
	compareSecrets bool
}

// Diff compares an app's live objects with their targets. With compareSecrets
// it also says whether each Secret value is the target's, which lets a caller
// test guesses; without, only a Secret's keys are compared.
func (c *Cache) Diff(ctx context.Context, request *protocol.TargetsRequest, compareSecrets bool) (*protocol.DiffResponse, error) {
	v, err := c.view()
	if err != nil {
		return nil, err
	}
	a, err := v.pair(request, manifest.IsHook)
	if err != nil {
		return nil, err
	}
	d := &differ{pairedApp: a, compareSecrets: compareSecrets, rounded: len(request.GetTargetsJson()) == 0}
	for _, r := range a.roots {
		d.strongest = max(d.strongest, d.strength(r))
	}
	// A cache keeps its settings for as long as new ones would give the same records, so the manager's may be newer.
	d.ignored = v.manager.rules.Load().digester.Settings.Differences
	if a.application != nil {
		d.ignored, err = d.ignored.With([]byte(a.application.IgnoreDifferences))
		if err != nil {
			return nil, invalid("spec.ignoreDifferences of Application %s: %v", a.name, err)
		}
	}
	d.lookups, d.decoding = newLookups(ctx, v), semaphore.NewWeighted(decodedAtOnce)
	defer d.lookups.stop(nil)

	items, failures := make([]*protocol.ObjectDiff, len(a.pairings)), make([]error, len(a.pairings))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentLiveReads)
	for i, p := range a.pairings {
		group.Go(func() (err error) {
			if groupCtx.Err() != nil {
				return groupCtx.Err()
			}
			items[i] = &protocol.ObjectDiff{
				Group: p.key.Group, Version: p.version, Kind: p.key.Kind, Namespace: p.key.Namespace, Name: p.key.Name,
			}
			failures[i], err = d.judge(groupCtx, p, items[i])
			p.live = nil
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	answer := &protocol.DiffResponse{Cluster: v.id, Freshness: pairedFreshness(v.status, a.pairings), Problems: a.problems(failures)}
	answer.Items = slices.DeleteFunc(items, func(item *protocol.ObjectDiff) bool { return item.Status == "" })
	if !answer.Freshness.Stale {
		answer.Problems = append(answer.Problems, d.laggingKinds()...)
	}
	return answer, nil
}

// judge gives an item its status, or none if it is not to be shown. failure is why
// this object could not be compared, and err is why the whole diff cannot go on.
func (d *differ) judge(ctx context.Context, p *pairing, item *protocol.ObjectDiff) (failure, err error) {
	if p.target == nil {
		if d.isExtra(p) {
			item.Status = diffExtra
		}
		return nil, nil
	}
	api := d.view.status.Catalog.Find(p.key.GroupKind)
	if api != nil && !d.view.g.Watches(api) {
		item.Status, item.Reason = diffNotCompared, "its kind is not watched; see the resource exclusions"
		return nil, nil
	}
	if failure := d.fetch(p); failure != nil {
		item.Status, item.Reason = diffNotCompared, store.Text(failure.Error())
		return failure, nil
	}
	if p.live == nil {
		item.Status = diffMissing
		switch {
		case !d.view.tenant.hasKey(p.key):
			item.Reason = "it does not exist, or is in none of your apps"
		case api == nil && d.view.tenant == nil:
			item.Reason = "the cluster does not serve this kind"
		}
		return nil, nil
	}
	return d.compare(ctx, p, item)
}

// compare is judge for an object that has both a target and a live manifest.
func (d *differ) compare(ctx context.Context, p *pairing, item *protocol.ObjectDiff) (failure, err error) {
	// Large objects take turns to be decoded, so that many of them cost no more than one.
	cost := budget.JSONCost(p.target) + budget.JSONCost(p.live.JSON)
	share := min(cost, decodedAtOnce)
	if err := d.decoding.Acquire(ctx, share); err != nil {
		return nil, err
	}
	defer d.decoding.Release(share)
	decoded, release := budget.Part(ctx)
	defer release()
	if err := budget.Draw(decoded, cost); err != nil {
		return nil, err
	}
	fields, err := d.compareFields(ctx, p)
	if err != nil {
		return nil, invalid("%s: %v", p.key, err)
	}
	failure = d.describe(p, fields, item)
	return failure, budget.Draw(ctx, itemCopies*int64(proto.Size(item)))
}

// fetch fills p.live if the object may be shown, and can be had in the target's version.
func (d *differ) fetch(p *pairing) error {
	if err := d.forbids(p.key); err != nil {
		return err
	}
	if !d.view.tenant.mayHaveKey(p.key) {
		return errors.New("it is outside the namespaces whose manifests you may read")
	}
	if err := d.view.g.checkScope(p.key); err != nil {
		return err
	}
	apiVersion := p.gvk().GroupVersion().String()
	if _, served := slices.BinarySearch(d.view.status.Catalog.Versions, apiVersion+"/"+p.key.Kind); !served && p.record != nil {
		return fmt.Errorf("the cluster does not serve %s; write it as %s", apiVersion, p.record.Type.APIVersion())
	}
	return d.lookups.fetch(p)
}

// isExtra reports whether a root that has no target should have one.
func (d *differ) isExtra(p *pairing) bool {
	owned := false
	d.view.g.Store().Read(func(v store.View) {
		for range v.Owners(p.record) {
			owned = true
		}
	})
	if p.record.Flags&(store.Hook|store.Skipped) != 0 || owned && !p.record.Tracked() {
		return false
	}
	if d.lookups.fetch(p) != nil {
		return true // the cache still knows that it is there
	}
	if p.live == nil {
		return false
	}
	options, _ := manifest.Annotation(p.live.JSON, "argocd.argoproj.io/compare-options")
	return !slices.Contains(filter.Split(options), "IgnoreExtraneous")
}

// describe fills in the item of an object that has both a target and a live manifest. It returns why that was not compared, or nil.
func (d *differ) describe(p *pairing, fields fieldComparison, item *protocol.ObjectDiff) error {
	for _, f := range fields.differences {
		item.Differences = append(item.Differences,
			&protocol.FieldDiff{Path: f.Path, Change: f.Change, Target: f.Target, Live: f.Live, Manager: f.Manager})
	}
	var faults []string
	if lost := d.lostMark(p); lost != "" {
		faults = append(faults, lost)
	}
	if gjson.GetBytes(p.live.JSON, "metadata.deletionTimestamp").Str != "" {
		faults = append(faults, "it is being deleted")
	}
	item.Reason = store.Text(strings.Join(append(faults, fields.notes()...), "; "))
	item.ValuesSkipped = p.key.GroupKind == store.Secrets && !d.compareSecrets
	switch {
	case len(item.Differences)+len(faults) > 0:
		item.Status = diffChanged
	case fields.noSchema != nil:
		item.Status = diffNotCompared
		return fields.noSchema
	default:
		item.Status = diffUnchanged
	}
	return nil
}

// laggingKinds names the kinds that are not current and have no problem to say so, since an Extra may be among them.
func (d *differ) laggingKinds() []*protocol.Problem {
	explained := map[store.Scope]bool{}
	for _, problem := range d.view.status.Problems {
		explained[problem.Scope] = true
	}
	var problems []*protocol.Problem
	for _, f := range d.view.status.Feeds {
		if !f.Hidden && !explained[f.Scope] && d.view.status.Stale(f.Trust) && len(problems) < maxNamed {
			problems = append(problems, problemIn(f.Scope, "its data is not current"))
		}
	}
	return problems
}
