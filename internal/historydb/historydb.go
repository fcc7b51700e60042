// Package historydb is a member's connection to the PostgreSQL database that keeps lasting history.
// It migrates the tables, and knows whether the database answers, so that nobody waits for one that does not.
package historydb

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	// format is the latest version of the stored format that this release can read and write.
	format = 1
	// probeTimeout is how long the database gets to answer a question that costs it nothing.
	probeTimeout = 3 * time.Second
	// It is probed this often while it answers, and while it does not.
	probeInterval, retryInterval = 10 * time.Second, time.Second
	migrationTimeout             = 10 * time.Minute
)

//go:embed migrations/*.sql
var migrations embed.FS

// RegisterFlag adds the flag that names the database.
func RegisterFlag(flags *pflag.FlagSet, url *string) {
	flags.StringVar(url, "history-db", "", "A PostgreSQL URL for lasting history; give its password in the variable PGPASSWORD")
}

// DB is safe for concurrent use.
type DB struct {
	*pgxpool.Pool
	log logrus.FieldLogger
	// problem holds nil while the database answers.
	problem atomic.Pointer[error]
	failed  wake.Signal
}

// Open does no network I/O. It returns nil for an empty URL.
func Open(url string, log logrus.FieldLogger, metrics prometheus.Registerer) (*DB, error) {
	url = strings.TrimSpace(url)
	if url == "" {
		return nil, nil
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's error may quote the password.
		return nil,
			errors.New("--history-db cannot be understood; write it like postgres://shoal@db.example.com:5432/shoal?sslmode=require, " +
				"and check the files that it names")
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, probeTimeout)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("--history-db: %w", err)
	}
	db := &DB{Pool: pool, log: log, failed: wake.New()}
	db.problem.Store(new(errors.New("the history database has not been reached yet")))
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "shoal_history_db_up", Help: "Whether the history database answers."},
		func() float64 {
			if db.Problem() != nil {
				return 0
			}
			return 1
		})
	return db, nil
}

// Problem says why the database should not be asked, or is nil.
func (db *DB) Problem() error { return *db.problem.Load() }

// Run migrates the database and keeps Problem current, until ctx ends.
func (db *DB) Run(ctx context.Context) {
	for {
		err, wait := db.check(ctx), probeInterval
		if ctx.Err() != nil {
			return
		} else if db.note(err) != nil {
			wait = retryInterval
		}
		select {
		case <-time.After(wait):
		case <-db.failed:
			time.Sleep(retryInterval)
		case <-ctx.Done():
			return
		}
	}
}

func (db *DB) note(err error) error {
	if err != nil {
		err = fmt.Errorf("the history database cannot be used: %s; see --history-db", strings.Join(strings.Fields(err.Error()), " "))
	}
	if was := *db.problem.Swap(&err); err != nil && (was == nil || was.Error() != err.Error()) {
		db.log.WithError(err).Warn("only the history in memory is available")
	} else if err == nil && was != nil {
		db.log.Info("the history database answers")
	}
	return err
}

// Probe runs a query that costs next to nothing. If that fails, no other is tried until the database answers again.
func (db *DB) Probe(ctx context.Context, query func(context.Context) error) error {
	if err := db.Problem(); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := query(limited)
	if err == nil || ctx.Err() != nil {
		return err
	}
	db.failed.Send()
	return db.note(err)
}

// check migrates whenever the database comes back, since it may have been replaced by an empty one.
func (db *DB) check(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if db.Problem() == nil {
		return db.checkFormat(limited)
	}
	err := db.checkFormat(limited)
	if refusal, is := errors.AsType[*pgconn.PgError](err); err != nil && (!is || refusal.Code != "42P01") { // undefined_table
		return err
	}
	return db.migrate(ctx)
}

func (db *DB) checkFormat(ctx context.Context) error {
	var version int
	if err := db.QueryRow(ctx, "SELECT max(version) FROM shoal_format").Scan(&version); err != nil {
		return err
	} else if version > format {
		return fmt.Errorf("it has format %d, and this release knows only format %d, so upgrade this member", version, format)
	}
	return nil
}

func (db *DB) migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	files, errFiles := fs.Sub(migrations, "migrations")
	locker, errLocker := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, uint64(migrationTimeout.Seconds())))
	if err := cmp.Or(errFiles, errLocker); err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(db.Pool), files,
		goose.WithSessionLocker(locker), goose.WithTableName("shoal_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return cmp.Or(err, provider.Close())
}
