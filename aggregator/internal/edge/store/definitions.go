package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/model"
)

const (
	// definitionsLock is the advisory lock's key: "headdefs" in ASCII.
	definitionsLock   = 0x6865616464656673
	definitionColumns = `kind, name, revision, source, created_at, manifest FROM definitions`
	latestDefinitions = `SELECT DISTINCT ON (kind, name) ` + definitionColumns + `
		WHERE created_at <= coalesce($1::timestamptz, 'infinity') ORDER BY kind, name, revision DESC`
)

func collectDefinitions(rows pgx.Rows, err error) ([]*model.Definition, error) {
	if err != nil {
		return nil, fmt.Errorf("read definitions: %w", err)
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*model.Definition, error) {
		d := &model.Definition{}
		return d, row.Scan(&d.Kind, &d.Name, &d.Revision, &d.Source, &d.Created, &d.Manifest)
	})
}

// Revise passes the latest revision of every definition to next, and commits the revisions that next returns in one
// transaction. Only one Revise runs at a time, across all aggregators. An error from next is returned unwrapped.
func (s *Store) Revise(ctx context.Context, next func(latest []*model.Definition) ([]*model.Definition, error)) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, definitionsLock); err != nil {
			return fmt.Errorf("lock definitions: %w", err)
		}
		latest, err := collectDefinitions(tx.Query(ctx, latestDefinitions, nil))
		if err != nil {
			return err
		}
		revisions, err := next(latest)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		for _, d := range revisions {
			batch.Queue(`INSERT INTO definitions (kind, name, revision, source, created_at, manifest) VALUES ($1, $2, $3, $4, $5, $6)`,
				d.Kind, d.Name, d.Revision, d.Source, d.Created, d.Manifest)
		}
		if revisions != nil {
			batch.Queue(notifyOthers, s.id)
		}
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return fmt.Errorf("save definitions: %w", err)
		}
		return nil
	})
}

// Revisions returns all revisions of a definition, the oldest first. Their manifests are not parsed.
func (s *Store) Revisions(ctx context.Context, ref model.Ref) ([]*model.Definition, error) {
	return collectDefinitions(s.pool.Query(ctx, `SELECT `+definitionColumns+` WHERE kind = $1 AND name = $2 ORDER BY revision`, ref.Kind, ref.Name))
}

// LoadDefinitions calls each with the revision that every definition had at a time, or with the latest if the time is zero.
// each also gets the error of a manifest that cannot be parsed, as can happen after a rollback.
func (s *Store) LoadDefinitions(ctx context.Context, at time.Time, each func(*model.Definition, error)) error {
	latest, err := collectDefinitions(s.pool.Query(ctx, latestDefinitions, orNull(at)))
	for _, stored := range latest {
		if stored.Manifest == nil {
			each(stored, nil)
			continue
		}
		read, err := manifest.Definitions(stored.Manifest, "the database")
		if err == nil && len(read) != 1 {
			err = errors.New("it is not one object")
		}
		if err == nil {
			read[0].Source = stored.Source
			stored = read[0].Stored(stored.Revision, stored.Created)
		}
		each(stored, err)
	}
	return err
}
