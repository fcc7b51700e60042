package livestate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/archive"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/protocol"
)

// orArchive takes some objects' states from the database instead, if the journal falls short and the database does not.
func (p *past) orArchive(ctx context.Context, which archive.Objects) error {
	lasting, inMemory := p.manager.options.Archive, p.at >= p.span.since
	trimmed := slices.ContainsFunc(slices.Collect(maps.Values(p.states)), func(s pastState) bool { return s.unknownUntil != 0 })
	if lasting == nil || (inMemory && !trimmed && !p.onlyArchived) {
		return nil
	}
	stored, err := p.archivedSpan(ctx, p.at)
	switch covered := err == nil && stored.Since <= p.at && p.at <= stored.Through; {
	case p.onlyArchived && err == nil && p.at > stored.Through:
		return invalid("the history of cluster %s ends at %s, which is the latest time that can be had",
			p.id, stored.Through.Std().Format(time.RFC3339))
	case !covered && inMemory && !p.onlyArchived, err == nil && stored.Through == 0:
		return nil
	case err != nil:
		return fmt.Errorf("the history in memory begins at %s, and %w", timeText(p.span.since), p.archiveFailure(err))
	case !covered:
		p.extendSpan(&p.span, stored)
		return nil
	}
	p.archived, p.states, p.span = true, map[string]pastState{}, historySpan{since: stored.Since, gaps: stored.Gaps}
	which.Cluster = p.id
	err = lasting.At(ctx, which, p.at, func(id journal.Identity, s archive.Sighting) error {
		if !p.showsPast(id.Key(), s.App) {
			return nil
		}
		p.states[id.ID] = pastState{id: id, state: s.State, health: s.Health}
		return budget.Draw(ctx, int64(len(s.State.Data)))
	})
	if _, failed := errors.AsType[archive.ReadError](err); failed {
		return p.archiveFailure(err)
	}
	return err
}

// findPastKey also knows the kinds that are served no longer, as when a CRD has been deleted with its objects.
func (p *past) findPastKey(ctx context.Context, r *protocol.ObjectRequest) (store.Key, error) {
	api, key, err := p.findKey(r.Group, r.Kind, r.Namespace, r.Name)
	if err == nil && !p.onlyArchived && (p.g.checkScope(key) != nil || !p.g.Watches(api)) {
		return key, p.notWatched(key)
	} else if !errors.Is(err, ErrNotFound) || p.onlyArchived {
		return key, err
	}
	former := &mirror.Catalog{}
	if p.manager.options.Archive != nil && p.at < p.span.since {
		former, err = p.archivedKinds(ctx)
		if err != nil {
			return key, p.archiveFailure(err)
		}
	}
	for _, o := range p.changedObjects(nil, p.at) {
		if !slices.ContainsFunc(former.APIs, func(api *mirror.API) bool { return api.GroupKind == o.Last.Type.GroupKind }) {
			former.APIs = append(former.APIs, &mirror.API{Type: *o.Last.Type})
		}
	}
	then := *p.view
	then.status = &mirror.Status{Catalog: former}
	_, key, err = then.findKey(r.Group, r.Kind, r.Namespace, r.Name)
	return key, err
}
