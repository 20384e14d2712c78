package aggregator_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

// hang runs a statement that takes a lock, and keeps the lock until resume is called.
func hang(t *testing.T, url, statement string) (resume func()) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	resume = func() { conn.Close(context.Background()) }
	t.Cleanup(resume)
	if _, err := conn.Exec(t.Context(), "BEGIN; "+statement); err != nil {
		t.Fatal(err)
	}
	return resume
}

// databaseWithClock returns a database whose clock and start time are off by the intervals in
// the table clock_error. Its own time functions come before Postgres's in the search path.
func databaseWithClock(t *testing.T) string {
	url := pgtest.URL(t)
	execute(t, url, `
		CREATE TABLE clock_error AS SELECT interval '0' AS amount, interval '0' AS of_start;
		CREATE FUNCTION public.now() RETURNS timestamptz LANGUAGE sql STABLE
			AS 'SELECT pg_catalog.now() + amount FROM clock_error';
		CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
			AS 'SELECT pg_catalog.clock_timestamp() + amount FROM clock_error';
		CREATE FUNCTION public.pg_postmaster_start_time() RETURNS timestamptz LANGUAGE sql STABLE
			AS 'SELECT pg_catalog.pg_postmaster_start_time() + of_start FROM clock_error';
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', current_database()); END $$`)
	return url
}

func TestTimeInWhichOwnersCannotRenewDoesNotCount(t *testing.T) {
	t.Parallel()
	const (
		holdRequest = "id=j&ttl=3s"
		outage      = 4 * time.Second
	)
	renewing := exchange{"POST /v1/holds/j/renew", "", 200, active}
	setClock := func(t *testing.T, url, amount string) {
		execute(t, url, fmt.Sprintf("UPDATE clock_error SET amount = '%s'", amount))
		time.Sleep(time.Second) // The aggregator looks for expired holds meanwhile.
	}
	for name, interrupt := range map[string]func(*testing.T, *server, string) *server{
		"Postgres hangs": func(t *testing.T, s *server, url string) *server {
			resume := hang(t, url, "LOCK TABLE holds")
			time.Sleep(outage)
			resume()
			return s
		},
		"Postgres fails": func(t *testing.T, s *server, url string) *server {
			execute(t, url, "ALTER TABLE holds RENAME TO away")
			time.Sleep(outage)
			execute(t, url, "ALTER TABLE away RENAME TO holds")
			return s
		},
		"no aggregator runs": func(t *testing.T, s *server, url string) *server {
			s.stop()
			time.Sleep(outage)
			return serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: url})
		},
		"the clock jumps forward": func(t *testing.T, s *server, url string) *server {
			setClock(t, url, "1 hour")
			return s
		},
		"the clock is set back and then corrected": func(t *testing.T, s *server, url string) *server {
			setClock(t, url, "-1 hour")
			s.expect(renewing)
			setClock(t, url, "0")
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := databaseWithClock(t)
			s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: url})
			s.reportNode(1, machine("n"))
			s.expect(exchange{holding(holdRequest), asks(16), 200, active})
			s = interrupt(t, s, url)
			s.expect(renewing, exchange{holding("id=rival"), asks(16), 200, noFit})
			// Once its owner stops renewing, the hold expires as ever.
			s.await(exchange{"GET /v1/holds/j", "", 200, "HOLD_STATE_EXPIRED"})
		})
	}
}

func TestRenewalThatAFailoverLostDoesNotCostTheHold(t *testing.T) {
	t.Parallel()
	url := databaseWithClock(t)
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: url})
	s.reportNode(1, machine("n"))
	s.expect(exchange{holding("id=j&ttl=1h"), asks(16), 200, active}, exchange{"POST /v1/holds/j/renew", "", 200, active})
	// Another Postgres answers, and has the expiry from before the last renewal.
	execute(t, url, `LOCK TABLE holds; UPDATE clock_error SET of_start = '1 minute'; UPDATE holds SET expires_at = now()`)
	time.Sleep(time.Second) // The aggregator looks for expired holds meanwhile.
	s.expect(exchange{"GET /v1/holds/j", "", 200, active})
}

// awaitTrue waits until a query gives true.
func awaitTrue(t *testing.T, url, query string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(50 * time.Millisecond) {
		var answer bool
		if err := conn.QueryRow(t.Context(), query).Scan(&answer); err != nil {
			t.Fatal(err)
		}
		if answer {
			return
		}
	}
	t.Fatalf("still false: %s", query)
}

func TestCountsOfHoldsArePrunedWithTheHolds(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s := serve(t, quiet(), config)
	s.reportNode(1, machine("n"))
	s.expect(
		exchange{applying, resourcePool("site", "{name: licence, scalar: 1}"), 200, "CREATED"},
		exchange{holding("id=old"), wants("licence", 1), 200, active},
		exchange{"DELETE /v1/holds/old", "", 200, "RELEASED"},
	)
	// The second replica has read the counts. It prunes them when it takes over as leader.
	second := serve(t, quiet(), config)
	execute(t, config.DatabaseURL, "UPDATE holds SET ended_at = ended_at - interval '2 days'")
	s.stop()
	awaitTrue(t, config.DatabaseURL, "SELECT NOT EXISTS (SELECT FROM generations WHERE scope LIKE 'node/%' OR scope LIKE 'pool%')")
	second.expect(
		exchange{holding("id=new"), wants("licence", 1), 200, active},
		exchange{holding("id=rival"), wants("licence", 1), 200, noFit},
	)
}
