package archive

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/delta"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

const (
	// maxTextBytes keeps a name, which may come from an annotation, within what an index takes.
	maxTextBytes  = 1000
	maxStateBytes = 64 << 20
)

var (
	errDamaged error = ReadError{errors.New("a row of the history database is damaged")}
	// These fail only on options that are wrong.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(concurrentWrites),
			zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(1<<20))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(maxStateBytes))
		return d
	})
)

// text makes a string one that PostgreSQL takes.
func text(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s[:min(len(s), maxTextBytes)], "\x00", "\uFFFD"), "\uFFFD")
}

func texts(list []string) (safe []string) {
	for _, s := range list {
		safe = append(safe, text(s))
	}
	return safe
}

func versionColumn(version uint64) int64 { return int64(min(version, math.MaxInt64)) }

func pack(state journal.State) []byte { return slices.Clone(encoder().EncodeAll(state.Data, nil)) }

func unpack(packed []byte, whole bool) (journal.State, error) {
	data, err := decoder().DecodeAll(packed, nil)
	if err != nil || len(data) == 0 {
		return journal.State{}, errDamaged
	}
	return stateOf(data, whole), nil
}

func stateOf(data []byte, whole bool) journal.State {
	if whole {
		return journal.State{Encoding: store.JSON, Data: data}
	}
	return journal.State{Encoding: journal.MetadataOnly, Data: data}
}

func appColumns(app journal.App) (name, origin string) {
	name, namespace, source := app.Parts()
	if name == "" {
		return "", ""
	}
	return text(name), text(source.String() + "/" + namespace)
}

func appOf(name, origin string) journal.App {
	tool, namespace, _ := strings.Cut(origin, "/")
	for source := range settings.SourceArgoCD + 1 {
		if source.String() == tool {
			return journal.NewApp(name, namespace, source)
		}
	}
	return journal.App{}
}

func healthOf(name string) health.Status {
	status, _ := health.ParseStatus(name)
	return status
}

const (
	identityColumns = "uid, api_group, api_version, kind, namespace, name"
	latestColumns   = "o.uid, o.api_group, o.api_version, o.kind, o.namespace, o.name, " +
		"o.changed_at, o.resource_version, o.health, o.app, o.app_origin, o.apps, o.gone"
	entryColumns = "time, resource_version, type, manager, health, previous_health, app, app_origin, former_app, former_origin, " +
		"secret_keys, found, quiet, whole, whole_before"
)

var changeColumns = strings.Split("cluster, "+identityColumns+", "+entryColumns+", state, undo", ", ")

func scanIdentity(row pgx.Row, rest ...any) (journal.Identity, error) {
	id := journal.Identity{Type: &store.Type{}}
	err := row.Scan(append([]any{&id.ID, &id.Type.Group, &id.Type.Version, &id.Type.Kind, &id.Namespace, &id.Name}, rest...)...)
	id.Type.Namespaced = id.Namespace != ""
	return id, err
}

func scanLatest(row pgx.Row, rest ...any) (l *latest, err error) {
	l = &latest{}
	var status, app, origin string
	l.id, err = scanIdentity(row, append([]any{&l.at, &l.version, &status, &app, &origin, &l.apps, &l.gone}, rest...)...)
	l.health, l.app = healthOf(status), appOf(app, origin)
	return l, err
}

// changeRow takes a change whose states are JSON, and gives the values of changeColumns.
func changeRow(cluster string, c journal.Change, packed []byte) []any {
	var undo []byte
	if c.Type == journal.Modified {
		undo = delta.Append(nil, c.After.Data, c.Before.Data)
	}
	var former, formerOrigin any
	if c.Moved {
		former, formerOrigin = appColumns(c.Former)
	}
	id := c.Object
	app, origin := appColumns(c.App)
	return []any{
		cluster, text(id.ID), id.Type.Group, id.Type.Version, id.Type.Kind, text(id.Namespace), text(id.Name),
		c.Time.Std(), versionColumn(c.Version), c.Type.String(), text(c.Manager.String()), c.Health.String(), c.Previous.String(),
		app, origin, former, formerOrigin, texts(slices.Collect(c.SecretKeys.All())), c.Found, c.Noise,
		c.Latest().Encoding != journal.MetadataOnly, c.Before.Encoding != journal.MetadataOnly, packed, undo,
	}
}

// Row is a change whose states are still packed.
type Row struct {
	journal.Entry
	Object             journal.Identity
	state, undo        []byte
	whole, wholeBefore bool
}

// scanRow reads changeColumns, without the cluster.
func scanRow(row pgx.Row) (r Row, err error) {
	var typ, manager, status, previous, app, origin string
	var former, formerOrigin *string
	var keys []string
	r.Object, err = scanIdentity(row, &r.Time, &r.Version, &typ, &manager, &status, &previous, &app, &origin, &former, &formerOrigin,
		&keys, &r.Found, &r.Noise, &r.whole, &r.wholeBefore, &r.state, &r.undo)
	if err != nil {
		return r, err
	}
	for r.Type.String() != typ {
		r.Type++
		if r.Type > journal.Deleted {
			return r, errDamaged
		}
	}
	var list store.ListBuilder
	list.Add(keys...)
	r.Manager, r.Health, r.Previous = store.Intern(manager), healthOf(status), healthOf(previous)
	r.App, r.SecretKeys = appOf(app, origin), list.Take()
	if former != nil && formerOrigin != nil {
		r.Moved, r.Former = true, appOf(*former, *formerOrigin)
	}
	return r, nil
}

// Change unpacks the row.
func (r *Row) Change() (c journal.Change, err error) {
	c = journal.Change{Entry: r.Entry, Object: r.Object}
	c.After, err = unpack(r.state, r.whole)
	if err != nil {
		return c, err
	}
	switch r.Type {
	case journal.Deleted:
		c.Before, c.After = c.After, journal.State{}
	case journal.Modified:
		before, err := delta.Apply(nil, c.After.Data, r.undo)
		if err != nil {
			return c, errDamaged
		}
		c.Before = stateOf(before, r.wholeBefore)
	}
	return c, nil
}
