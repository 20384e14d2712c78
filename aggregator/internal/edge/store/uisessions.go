package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
)

// AddUISession stores a session. It also removes those that have expired, and the oldest of the token's own past access.MaxSessionsPerToken.
func (s *Store) AddUISession(ctx context.Context, session access.Session) error {
	var batch pgx.Batch
	batch.Queue(`DELETE FROM ui_sessions WHERE expires_at <= now()
		OR digest IN (SELECT digest FROM ui_sessions WHERE token_digest = $1 ORDER BY expires_at DESC OFFSET $2)`,
		session.TokenDigest[:], access.MaxSessionsPerToken-1)
	batch.Queue(`INSERT INTO ui_sessions (digest, token_digest, sealed_token, expires_at, database_identity)
		VALUES ($1, $2, $3, now() + $4::interval, (`+selectIdentity+`))`,
		session.Digest[:], session.TokenDigest[:], session.SealedToken, time.Until(session.Expires))
	err := s.pool.SendBatch(ctx, &batch).Close()
	if err != nil {
		return fmt.Errorf("store a session: %w", err)
	}
	return nil
}

// DeleteUISession removes a session, if it is there.
func (s *Store) DeleteUISession(ctx context.Context, digest access.Digest) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM ui_sessions WHERE digest = $1`, digest[:])
	if err != nil {
		return fmt.Errorf("delete a session: %w", err)
	}
	return nil
}

// liveUISessions leaves out the sessions from before a restore, a failover or a restart of Postgres.
// The database may have lost their sign-outs. A restart counts because it looks the same as a restored data folder.
const liveUISessions = `SELECT digest, token_digest, sealed_token, expires_at - now() FROM ui_sessions
	WHERE expires_at > now() AND database_identity = (` + selectIdentity + `)`

// UISessions returns every session that has not expired.
func (s *Store) UISessions(ctx context.Context) ([]access.Session, error) {
	return s.queryUISessions(ctx, liveUISessions)
}

// UISession returns one session, or nil if it is unknown or has expired.
func (s *Store) UISession(ctx context.Context, digest access.Digest) (*access.Session, error) {
	sessions, err := s.queryUISessions(ctx, liveUISessions+` AND digest = $1`, digest[:])
	if len(sessions) == 0 {
		return nil, err
	}
	return &sessions[0], nil
}

func (s *Store) queryUISessions(ctx context.Context, query string, args ...any) ([]access.Session, error) {
	rows, _ := s.pool.Query(ctx, query, args...) // CollectRows returns the query's error.
	sessions, err := pgx.CollectRows(rows, scanUISession)
	if err != nil {
		return nil, fmt.Errorf("read sessions: %w", err)
	}
	return sessions, nil
}

// scanUISession takes the time that is left from Postgres, so that replicas whose clocks differ agree on it.
func scanUISession(row pgx.CollectableRow) (access.Session, error) {
	var session access.Session
	var digest, tokenDigest []byte
	var left time.Duration
	err := row.Scan(&digest, &tokenDigest, &session.SealedToken, &left)
	copy(session.Digest[:], digest)
	copy(session.TokenDigest[:], tokenDigest)
	session.Expires = time.Now().Add(left)
	return session, err
}
