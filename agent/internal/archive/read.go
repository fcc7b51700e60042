package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
)

const (
	// Unwritten is the reason of a gap between what the database has and what a journal has.
	Unwritten = "no agent was watching, or the history database was away for longer than memory lasted"
	// readTimeout bounds one statement.
	readTimeout = 5 * time.Second
	maxPageRows = 2000
)

// Span is what the database has of one cluster. Through is 0 if it has nothing.
type Span struct {
	Since, Through journal.Time
	Gaps           []journal.Gap
}

// Span leaves out the gaps that end before a time.
func (a *Archive) Span(ctx context.Context, cluster string, from journal.Time) (s Span, _ error) {
	var batch pgx.Batch
	batch.Queue("SELECT max(since), max(written_through) FROM shoal_clusters WHERE id = $1", text(cluster)).
		QueryRow(func(row pgx.Row) error { return row.Scan(&s.Since, &s.Through) })
	batch.Queue("SELECT since, until, api_group, kind, namespace, reason FROM shoal_gaps WHERE cluster = $1 AND until >= $2",
		text(cluster), max(from, a.horizon()).Std()).Query(func(rows pgx.Rows) error {
		var g journal.Gap
		_, err := pgx.ForEachRow(rows, []any{&g.From, &g.To, &g.Scope.Group, &g.Scope.Kind, &g.Scope.Namespace, &g.Reason}, func() error {
			g.From = max(g.From, s.Since-1)
			s.Gaps = append(s.Gaps, g)
			return nil
		})
		return err
	})
	err := a.db.Probe(ctx, func(ctx context.Context) error { return a.db.SendBatch(ctx, &batch).Close() })
	s.Since = max(s.Since, a.horizon())
	return s, err
}

// Kinds returns every kind that a cluster has had.
func (a *Archive) Kinds(ctx context.Context, cluster string) (*mirror.Catalog, error) {
	catalog := &mirror.Catalog{}
	err := a.db.Probe(ctx, func(ctx context.Context) (err error) {
		rows, _ := a.db.Query(ctx,
			"SELECT api_group, kind, api_version, resource, namespaced, short_names FROM shoal_kinds WHERE cluster = $1",
			text(cluster))
		catalog.APIs, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*mirror.API, error) {
			api := &mirror.API{Watchable: true}
			return api, row.Scan(&api.Group, &api.Kind, &api.Version, &api.Resource, &api.Namespaced, &api.ShortNames)
		})
		return err
	})
	slices.SortFunc(catalog.APIs, func(a, b *mirror.API) int { return a.Compare(b.GroupKind) })
	return catalog, readError(err)
}

// Selection narrows what is read. A nil list takes any.
type Selection struct {
	Cluster                        string
	Apps, Kinds, Namespaces, Names []string
	// From and To are both included.
	From, To journal.Time
	Quiet    bool
}

func (s Selection) where() (string, pgx.NamedArgs) {
	conditions := []string{"cluster = @cluster AND time >= @from AND time <= @to AND (time < @to OR uid > @after)"}
	for _, c := range []struct {
		applies   bool
		condition string
	}{
		{!s.Quiet, "NOT quiet"},
		{s.Apps != nil, "((app <> '' AND app = ANY(@apps)) OR former_app = ANY(@apps))"},
		{s.Kinds != nil, "kind = ANY(@kinds)"},
		{s.Namespaces != nil, "namespace = ANY(@namespaces)"},
		{s.Names != nil, "uid IN (SELECT uid FROM shoal_objects WHERE cluster = @cluster AND name = ANY(@names))"},
	} {
		if c.applies {
			conditions = append(conditions, c.condition)
		}
	}
	return strings.Join(conditions, " AND "), pgx.NamedArgs{
		"cluster": text(s.Cluster), "from": s.From.Std(), "to": s.To.Std(), "after": "",
		"apps": texts(s.Apps), "kinds": texts(s.Kinds), "namespaces": texts(s.Namespaces), "names": texts(s.Names),
	}
}

// ReadError is a failure of the database, and not of what was done with its rows.
type ReadError struct{ error }

func (e ReadError) Unwrap() error { return e.error }

// ErrSlow is the error for a statement that takes longer than its limit.
var ErrSlow = errors.New("the history database took too long; narrow the request, as by since or by an app")

func readError(err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, context.DeadlineExceeded) {
		return ReadError{ErrSlow}
	}
	return ReadError{fmt.Errorf("the history database cannot be read: %w", err)}
}

// Changes gives visit each change, newest first and then by ID, while that wants more. About so many are expected to do.
func (a *Archive) Changes(ctx context.Context, s Selection, expected int, visit func(*Row) (more bool, _ error)) error {
	where, args := s.where()
	columns := strings.Join(changeColumns[1:], ", ")
	query := "SELECT " + columns + " FROM shoal_changes WHERE " + where + " ORDER BY time DESC, uid LIMIT @limit"
	for limit := min(expected, maxPageRows); ; limit = min(4*limit, maxPageRows) {
		args["limit"] = limit
		more, count := true, 0
		err := a.each(ctx, func(rows pgx.Rows) (err error) {
			count++
			if !more {
				return nil
			}
			row, err := scanRow(rows)
			if err != nil {
				return readError(err)
			}
			args["to"], args["after"] = row.Time.Std(), row.Object.ID
			more, err = visit(&row)
			return err
		}, query, args)
		if err != nil || !more || count < limit {
			return err
		}
	}
}

func (a *Archive) each(ctx context.Context, visit func(pgx.Rows) error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	rows, _ := a.db.Query(ctx, query, args...)
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return readError(rows.Err())
}

// Objects says which to look at: those that have ever been in some apps, those with some IDs, and those with a name.
type Objects struct {
	Cluster   string
	Apps, IDs []string
	Name      string
}

// At gives visit each of some objects that existed at a time. That is the state before its next change, or else its latest.
func (a *Archive) At(ctx context.Context, which Objects, at journal.Time, visit func(journal.Identity, Sighting) error) error {
	const query = "SELECT " + latestColumns + `, coalesce(c.type, ''), coalesce(c.previous_health, o.health),
			coalesce(c.former_app, c.app, o.app), coalesce(c.former_origin, c.app_origin, o.app_origin),
			coalesce(c.whole, o.whole), coalesce(c.whole_before, o.whole), coalesce(c.state, o.state), c.undo
		FROM shoal_objects o LEFT JOIN LATERAL (
			SELECT * FROM shoal_changes WHERE uid = o.uid AND cluster = o.cluster AND time > $2 AND o.changed_at > $2 ORDER BY time LIMIT 1
		) c ON true
		WHERE o.cluster = $1 AND (NOT o.gone OR o.changed_at > $2) AND c.type IS DISTINCT FROM 'ADDED'
			AND (o.apps && $3 OR o.uid = ANY($4) OR o.name = $5)`
	return a.each(ctx, func(rows pgx.Rows) error {
		var next, status, app, origin string
		row := Row{Entry: journal.Entry{Type: journal.Deleted}}
		stored, err := scanLatest(rows, &next, &status, &app, &origin, &row.whole, &row.wholeBefore, &row.state, &row.undo)
		if next == journal.Modified.String() {
			row.Type = journal.Modified
		}
		change, damage := row.Change()
		if err := cmp.Or(err, damage); err != nil {
			return readError(err)
		}
		return visit(stored.id, Sighting{change.Before, healthOf(status), appOf(app, origin)})
	}, query, text(which.Cluster), at.Std(), texts(which.Apps), texts(which.IDs), text(which.Name))
}
