package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// notifyOthers takes the store's id.
	notifyOthers = `SELECT pg_notify('headroom', $1)`
	// leaderLock is the advisory lock's key: "headlead" in ASCII.
	leaderLock = 0x686561646c656164
	// A leader gives up its work when its session has not answered for sessionPatience,
	// and Postgres ends a session that has been idle for twice that.
	sessionPatience = 3 * time.Second
	sessionCheck    = 500 * time.Millisecond
)

// Attend keeps a session of its own until that fails or ctx ends. It calls
// changed when another aggregator has committed something, and runs lead for as
// long as this is the one aggregator that has the leader's lock.
func (s *Store) Attend(ctx context.Context, changed func(), lead func(context.Context)) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("open a session: %w", err)
	}
	// The work ends before the lock is given up.
	var leading sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		leading.Wait()
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		conn.Close(closing)
	}()
	ask := func(query string, args ...any) (yes bool, _ error) {
		ctx, cancel := context.WithTimeout(ctx, sessionPatience)
		defer cancel()
		err := conn.QueryRow(ctx, query, args...).Scan(&yes)
		return yes, err
	}
	setUp, cancel := context.WithTimeout(ctx, sessionPatience)
	defer cancel()
	_, err = conn.Exec(setUp, fmt.Sprintf(`LISTEN headroom; SET idle_session_timeout = %d`, 2*sessionPatience.Milliseconds()))
	for leader := false; err == nil; {
		if leader {
			_, err = ask(`SELECT true`)
		} else {
			leader, err = ask(`SELECT pg_try_advisory_lock($1)`, leaderLock)
			if leader {
				leading.Go(func() { lead(ctx) })
			}
		}
		quiet, cancel := context.WithTimeout(ctx, sessionCheck)
		for err == nil && quiet.Err() == nil {
			if notice, failure := conn.WaitForNotification(quiet); failure == nil {
				if notice.Payload != s.id {
					changed()
				}
			} else if quiet.Err() == nil || ctx.Err() != nil {
				err = failure
			}
		}
		cancel()
	}
	return fmt.Errorf("keep a session: %w", err)
}
