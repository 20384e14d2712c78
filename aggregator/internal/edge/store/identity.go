package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// selectIdentity gives a number that changes with every event that can take back a commit:
//
//   - Another server answers, or the same one after a restart: its start time differs.
//   - The server recovers from a crash of one backend: it resets its statistics.
//   - The database is swapped for another: its OID differs.
//   - A dump is restored: a row that no aggregator writes gets a new xmin.
//   - A table is truncated or made anew: its primary key gets a new file. A restore
//     makes the keys after the data, so this query fails while the data is incomplete.
//
// Harmless events such as REINDEX change it too, and cost one reading of the whole state.
const selectIdentity = `SELECT hashtextextended(concat_ws(' ',
		extract(epoch FROM pg_postmaster_start_time()),
		(SELECT extract(epoch FROM stats_reset) FROM pg_stat_bgwriter),
		(SELECT oid FROM pg_database WHERE datname = current_database()),
		xmin,
		pg_relation_filenode('nodes_pkey'), pg_relation_filenode('definitions_pkey'),
		pg_relation_filenode('holds_pkey'), pg_relation_filenode('generations_pkey')), 0)
	FROM schema_compatibility`

// checkIdentity fails with model.ErrRaced if a hold's advice was made from a database that has since
// been replaced. Generations cannot tell that, since the new database gives out the same numbers again.
// seen is 0 for advice that used nothing from any database.
func checkIdentity(ctx context.Context, tx pgx.Tx, seen int64) error {
	var identity int64
	if err := tx.QueryRow(ctx, selectIdentity).Scan(&identity); err != nil {
		return err
	}
	if seen != 0 && seen != identity {
		return model.ErrRaced
	}
	return nil
}
