package store

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

// reviewer accepts every token as that of the service account ns/ops, until it is revoked.
type reviewer struct{ revoked bool }

func (r reviewer) Review(context.Context, string, string) (user, node string, _ error) {
	if r.revoked {
		return "", "", nil
	}
	return "system:serviceaccount:ns:ops", "", nil
}

func openForSessions(t *testing.T) *Store {
	db, err := Open(t.Context(), pgtest.URL(t), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func replicaOn(t *testing.T, db *Store, cluster reviewer) *access.Sessions {
	guard, err := access.New(access.Config{ServiceAccounts: []string{"reader=ns/ops"}, Reviewer: cluster}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return access.NewSessions(guard, db)
}

func TestSessionOfAServiceAccountLastsWhileTheClusterAcceptsItsToken(t *testing.T) {
	const token = "header.claims.signature"
	db := openForSessions(t)
	secret, err := replicaOn(t, db, reviewer{}).Start(t.Context(), token)
	if err != nil {
		t.Fatal(err)
	}
	caller, err := replicaOn(t, db, reviewer{}).Identify(t.Context(), secret)
	if err != nil || caller.Name != "system:serviceaccount:ns:ops" {
		t.Errorf("another replica got %v, %v", caller, err)
	}
	_, err = replicaOn(t, db, reviewer{revoked: true}).Identify(t.Context(), secret)
	if !errors.Is(err, access.ErrUnknown) {
		t.Errorf("once the token is revoked: got %v", err)
	}
	stored, err := db.UISessions(t.Context())
	if err != nil || len(stored) != 1 || bytes.Contains(stored[0].SealedToken, []byte("claims")) {
		t.Errorf("stored %v, %v", stored, err)
	}
}

func TestSessionPastATokensLimitEndsItsOldest(t *testing.T) {
	db := openForSessions(t)
	sessions := replicaOn(t, db, reviewer{})
	start := func(token string) string {
		secret, err := sessions.Start(t.Context(), token)
		if err != nil {
			t.Fatal(err)
		}
		return secret
	}
	ofAnotherToken := start("a.b.other")
	oldest := start("a.b.c")
	second := start("a.b.c")
	for range access.MaxSessionsPerToken - 1 {
		start("a.b.c")
	}
	for secret, live := range map[string]bool{ofAnotherToken: true, oldest: false, second: true} {
		if _, err := sessions.Identify(t.Context(), secret); (err == nil) != live {
			t.Errorf("a session that should be live (%t) got %v", live, err)
		}
	}
}
