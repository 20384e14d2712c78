package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// ErrSchemaTooNew means that a later release changed the schema in a way that
// this program cannot work with.
var ErrSchemaTooNew = errors.New("the database schema is too new for this program")

//go:embed migrations
var embedded embed.FS

const (
	// migrationLock is the advisory lock's key: "headroom" in ASCII.
	migrationLock = 0x68656164726f6f6d
	// migrationWaitSeconds is how long a start waits for another's migrations.
	migrationWaitSeconds = 3600
)

// migrate applies what the database lacks, then checks that the schema suits
// a program with these migrations. A newer schema lacks none, so a program
// that is refused has written nothing.
func migrate(ctx context.Context, pool *pgxpool.Pool, migrations fs.FS, log *slog.Logger) error {
	provider, err := newMigrator(pool, migrations)
	if err != nil {
		return fmt.Errorf("read migrations: %w", err)
	}
	defer provider.Close()

	applied, err := provider.Up(ctx)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == insufficientPrivilege {
		return fmt.Errorf("migrate the database: %w (let the user in --database-url own the database, or a schema in it)", refusal)
	}
	if err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	for _, result := range applied {
		log.Info("migrated the database", "migration", result.Source.Path, "took", result.Duration)
	}

	sources := provider.ListSources()
	program := sources[len(sources)-1].Version
	var oldest int64
	if err := pool.QueryRow(ctx, `SELECT oldest_program FROM schema_compatibility`).Scan(&oldest); err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	if program < oldest {
		return fmt.Errorf("%w: it needs a release with migration %d, and this one ends at %d. "+
			"The data is untouched: run the newer release, or restore a backup from before the upgrade",
			ErrSchemaTooNew, oldest, program)
	}
	return nil
}

func newMigrator(pool *pgxpool.Pool, migrations fs.FS) (*goose.Provider, error) {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockID(migrationLock), lock.WithLockTimeout(1, migrationWaitSeconds))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), migrations,
		goose.WithTableName("headroom_migrations"), goose.WithSessionLocker(locker), goose.WithDisableGlobalRegistry(true))
}
