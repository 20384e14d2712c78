package aggregator_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

var (
	nodeIsStale = exchange{"GET /v1/nodes/n", "", 200, `"stale":true`}
	nodeIsFresh = exchange{"GET /v1/nodes/n", "", 200, `"stale":false`}
)

// setClockBack leaves in the database what a clock that was an hour ahead would have stored.
func setClockBack(t *testing.T, url string) {
	execute(t, url, `UPDATE nodes SET last_seen = last_seen + interval '1 hour', since = since + interval '1 hour';
		UPDATE history SET started_at = started_at + interval '1 hour' WHERE ended_at = 'infinity'`)
}

func TestDeadNodeGoesStaleAfterTheClockWasSetBack(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	running := serve(t, withShortStaleAfter(), config)
	running.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	setClockBack(t, config.DatabaseURL)

	serve(t, quiet(), config).expect(nodeIsStale, exchange{advising, asks(2), 200, `"verdict":"VERDICT_MAY_FAIL"`})
	time.Sleep(2 * shortStaleAfter)
	running.expect(nodeIsStale)
}

func TestDeadNodeStaysStaleWhenTheClockReachesItsLastSeenTime(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	before := serve(t, quiet(), config)
	before.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	before.stop()
	execute(t, config.DatabaseURL, `UPDATE nodes SET last_seen = now() + interval '4 seconds'`)
	reached := time.After(4 * time.Second)

	s := serve(t, withShortStaleAfter(), config)
	<-reached
	s.expect(nodeIsStale)
	serve(t, withShortStaleAfter(), config).expect(nodeIsStale)
}

func TestReportsCountAfterTheClockWasSetBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sequence int64
		label    string
		want     string
	}{
		"a heartbeat": {sequence: 1, want: "a"},
		"a new state": {sequence: 2, label: "b", want: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
			first := serve(t, quiet(), config)
			first.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
			setClockBack(t, config.DatabaseURL)
			second := serve(t, quiet(), config)

			first.wantOutcome(state(1, c.sequence, c.label), "CURRENT", c.want)

			first.expect(nodeIsFresh)
			second.await(nodeIsFresh)
			execute(t, config.DatabaseURL, `ALTER TABLE nodes ADD CHECK (last_seen <= now());
				ALTER TABLE history ADD CHECK (started_at < ended_at)`)
		})
	}
}

func TestEpochFromBeforeTheClockWasSetBackHasALaterOne(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	ahead := time.Now().Add(time.Hour).UnixNano()
	s.wantOutcome(state(ahead, 1, "a"), "CURRENT", "a")
	s.wantOutcome(state(ahead, 1, ""), "CURRENT", "a")
	s.wantOutcome(state(ahead+1, 1, "b"), "CURRENT", "b")
}
