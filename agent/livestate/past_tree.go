package livestate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/archive"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// getPastTree puts an app's objects, as they were, into a store of their own, and reads the tree from that.
func getPastTree(ctx context.Context, c *view, r *protocol.GetTreeRequest) (tree *protocol.Tree, err error) {
	p, err := c.pastAt(r.At)
	if err != nil {
		return nil, err
	}
	qualifier, name, qualified := strings.Cut(r.App, "/")
	if !qualified {
		qualifier, name = r.AppNamespace, r.App
	}
	names := []string{name, qualifier + "_" + name}
	unchanged := p.undoApps(names)
	if err := p.orArchive(ctx, archive.Objects{Apps: names, IDs: slices.Collect(maps.Keys(unchanged))}); err != nil {
		return nil, err
	} else if p.archived {
		unchanged = nil
	}
	then, problems, err := p.restore(ctx, unchanged)
	if err != nil {
		return nil, err
	}
	if c.tenant != nil {
		// It has only what may be seen, but its records still name their hidden owners.
		then = then.Only(&store.Filter{
			Record: func(store.View, *store.Record) bool { return true }, Namespace: func(string) store.Extent { return store.All },
		})
	}
	then.Read(func(v store.View) {
		var found *app
		found, err = c.findApp(v, r.App, r.AppNamespace, "")
		if found != nil {
			tree, err = p.buildTree(ctx, v, found)
		}
	})
	if err != nil {
		return nil, err
	}
	gaps, err := p.checkSpan(func(scope store.Scope) bool {
		return len(tree.GetNodes()) == 0 || scope.GroupKind == store.Pods ||
			slices.ContainsFunc(tree.Nodes, func(n *protocol.ResourceNode) bool { return n.Group == scope.Group && n.Kind == scope.Kind })
	})
	switch {
	case err != nil:
		return nil, err
	case len(tree.GetNodes()) > 0:
		tree.Problems = slices.Concat(problems, gaps)
		if !p.archived {
			tree.Problems = append(tree.Problems, c.problems()...)
		}
		return tree, nil
	case p.freshness().Stale:
		return nil, c.cannotTell("app " + strconv.Quote(name))
	}
	return nil, notFound("app %q had no objects in cluster %s at %s; `shoal history` shows when it did",
		name, c.id, p.at.Std().Format(time.RFC3339))
}

// undoApps notes the states of all that may have been in some apps. It returns those that have no history.
func (p *past) undoApps(names []string) map[string]*store.Record {
	unchanged := map[string]*store.Record{}
	p.g.Store().Read(func(v store.View) {
		var tops []*store.Record
		for _, name := range names {
			for _, a := range p.appsNamed(v, name).apps {
				tops = append(tops, findManaged(v, p.status, a).live...)
			}
			tops = append(tops, v.Releases(name)...)
		}
		for _, o := range p.journal.Objects(names, p.at) {
			if now := v.Get(o.Last.Key()); now != nil {
				tops = append(tops, now)
			}
		}
		for _, r := range v.Walk(tops, nil) {
			unchanged[journal.ID(r)] = r
		}
	})
	// The journal is written first, so it is read last.
	moved := false
	for _, o := range p.journal.Objects(names, p.at) {
		moved = p.undo(o) || moved
	}
	if moved {
		// What was below it has since been journalled under another app, or none.
		for _, o := range p.journal.Objects(nil, p.at) {
			p.undo(o)
		}
	}
	for id := range unchanged {
		if _, undone := p.states[id]; undone {
			continue
		} else if o, changed := p.journal.Object(id); changed {
			p.undo(o)
		}
	}
	return unchanged
}

func (p *past) restore(ctx context.Context, unchanged map[string]*store.Record) (_ *store.Store, problems []*protocol.Problem, err error) {
	if err := budget.Draw(ctx, int64(len(unchanged)+len(p.states))*nodeBytes); err != nil {
		return nil, nil, err
	}
	then, unkept := store.New(), 0
	// The store only indexes the records, and is not to be charged for their manifests.
	put := func(r store.Record) {
		r.Manifest = store.Manifest{}
		then.Put(store.Scope{GroupKind: r.Type.GroupKind}, &r)
	}
	for id, r := range unchanged {
		if _, changed := p.states[id]; !changed {
			put(*r)
		}
	}
	for _, s := range p.states {
		if s.state.Data == nil {
			continue
		}
		if s.unknownUntil != 0 {
			s.health = health.Unknown
			problems = append(problems,
				&protocol.Problem{Group: s.id.Type.Group, Kind: s.id.Type.Kind, Namespace: s.id.Namespace, Message: fmt.Sprintf(
					"%s changes so often that it is shown as it was at %s", s.id.Name, timeText(s.unknownUntil))})
		}
		if s.record == nil && s.state.Encoding == journal.MetadataOnly {
			unkept++
		}
		if s.record == nil {
			s.record, err = p.pastRecord(s.id, s.state, s.health, false)
			if err != nil {
				return nil, nil, err
			}
		}
		put(*s.record)
	}
	problems = problems[:min(len(problems), maxProblems)]
	if unkept > 0 {
		problems = append(problems, &protocol.Problem{
			Message: fmt.Sprintf("only the names and health of %d objects are known, since their manifests were not kept", unkept),
		})
	}
	return then, problems, nil
}

func (p *past) buildTree(ctx context.Context, v store.View, a *app) (*protocol.Tree, error) {
	if a.application != nil {
		// What the Application wanted at that time is not known, so nothing is Missing.
		then := *a.application
		then.Resources = slices.DeleteFunc(slices.Clone(then.Resources), func(wanted ResourceKey) bool {
			clusterWide := store.Key{GroupKind: wanted.key().GroupKind, Name: wanted.Name}
			return v.Get(wanted.key()) == nil && v.Get(clusterWide) == nil
		})
		a.application = &then
	}
	m := findManaged(v, p.status, a)
	records := m.walk(v)
	slices.SortFunc(records, compareAsArgoCD)
	nodes, err := buildWithin(ctx, v, records)
	return &protocol.Tree{
		App: a.name, AppNamespace: a.namespace, Source: a.source.String(), Cluster: p.id,
		Health: m.health(), Nodes: nodes, At: timestamppb.New(p.at.Std()), Freshness: p.freshness(),
	}, err
}
