package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// notifyOthers tells the other aggregators of a commit. Its argument is the store's id.
	notifyOthers = `SELECT pg_notify('headroom', $1)`
	// leaderLock is the advisory lock's key: "headlead" in ASCII.
	leaderLock = 0x686561646c656164
	// A leader gives up its work when its session has not answered for sessionTimeout,
	// and Postgres ends a session that has been idle for twice that.
	sessionTimeout = 3 * time.Second
	// sessionCheck is the time between two queries that try the lock or keep the session alive.
	sessionCheck = 500 * time.Millisecond
)

// Attend keeps a session of its own until that fails or ctx ends. It calls
// changed when another aggregator has committed something, and runs lead for as
// long as this is the one aggregator that has the leader's lock.
func (s *Store) Attend(ctx context.Context, changed func(), lead func(context.Context)) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("open a session: %w", err)
	}
	// The leader's work must end before the connection is closed, which gives up the lock.
	var leading sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		leading.Wait()
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		conn.Close(closing)
	}()
	err = listen(ctx, conn)
	if err == nil {
		startLeading := func() { leading.Go(func() { lead(ctx) }) }
		err = s.keepSession(ctx, conn, changed, startLeading)
	}
	return fmt.Errorf("keep a session: %w", err)
}

// listen subscribes to the aggregators' notifications, and makes Postgres end the session if it falls silent.
func listen(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	_, err := conn.Exec(ctx, fmt.Sprintf(`LISTEN headroom; SET idle_session_timeout = %d`, 2*sessionTimeout.Milliseconds()))
	return err
}

// keepSession tries the leader's lock and receives notifications, until the session fails or ctx ends.
func (s *Store) keepSession(ctx context.Context, conn *pgx.Conn, changed, startLeading func()) error {
	isLeader := false
	for {
		var err error
		if isLeader {
			_, err = queryBool(ctx, conn, `SELECT true`)
		} else {
			isLeader, err = queryBool(ctx, conn, `SELECT pg_try_advisory_lock($1)`, leaderLock)
			if isLeader {
				startLeading()
			}
		}
		if err != nil {
			return err
		}
		if err := s.receiveNotifications(ctx, conn, changed); err != nil {
			return err
		}
	}
}

func queryBool(ctx context.Context, conn *pgx.Conn, query string, args ...any) (result bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	err := conn.QueryRow(ctx, query, args...).Scan(&result)
	return result, err
}

// receiveNotifications calls changed for each notification from another aggregator, until sessionCheck has passed.
func (s *Store) receiveNotifications(ctx context.Context, conn *pgx.Conn, changed func()) error {
	period, cancel := context.WithTimeout(ctx, sessionCheck)
	defer cancel()
	for period.Err() == nil {
		notification, err := conn.WaitForNotification(period)
		if err != nil && period.Err() == nil {
			return err
		}
		if err == nil && notification.Payload != s.id {
			changed()
		}
	}
	return ctx.Err()
}
