package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
)

const day = 24 * time.Hour

func countRows(db *database.Server, from string) (count int) {
	db.Scan(`SELECT count(*) FROM `+from, &count)
	return count
}

// serveAndPrune starts a server, and returns once it has dropped whatever it takes for too old.
func serveAndPrune(t *testing.T, db *database.Server, flags ...string) *programs.Server {
	t.Helper()
	db.Scan(`INSERT INTO usage VALUES ('1990-01-01Z', 'ancient', '', 1, 0, 0, 0)`)
	db.Scan(`INSERT INTO incidents VALUES (DEFAULT, 'rejection', '1990-01-01Z', '', '', 'ancient', '', '', '', '')`)
	server := programs.Serve(t, append([]string{"--database-url", db.URL()}, flags...)...)
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	programs.Eventually(t, func() error {
		if countRows(db, `usage WHERE node = 'ancient'`)+countRows(db, `incidents WHERE uid = 'ancient'`) > 0 {
			return errors.New("nothing has been pruned")
		}
		return nil
	})
	return server
}

// storeEndedState stores a state of a node that ended some time ago, having lasted for a day.
func storeEndedState(t *testing.T, db *database.Server, ago time.Duration, flags ...string) {
	t.Helper()
	server := programs.Serve(t, append([]string{"--database-url", db.URL()}, flags...)...)
	node := synthetic.New(0, 0)
	tell(t, server, synthetic.New(1, 0), 1, ago+2*day) // This node never changes.
	tell(t, server, node, 1, ago+day)
	tell(t, server, node, 2, ago)
	server.Stop(syscall.SIGTERM)
	wantStateKept(t, db, "at first")
}

const endedStates = `history WHERE kind = 1 AND ended_at < 'infinity'`

func wantStateKept(t *testing.T, db *database.Server, when string) {
	t.Helper()
	if got := countRows(db, endedStates); got != 1 {
		t.Fatalf("%s, history has %d ended states, want 1", when, got)
	}
}

// awaitStateDropped may take a minute, since a partition that is being read is left for the next time.
func awaitStateDropped(t *testing.T, db *database.Server, when string) {
	t.Helper()
	programs.Eventually(t, func() error {
		if countRows(db, endedStates) > 0 {
			return fmt.Errorf("%s, history still has the ended state", when)
		}
		return nil
	})
}

func TestRetentionIsShortenedOnlyByAFlag(t *testing.T) {
	db := database.Start(t, "")
	storeEndedState(t, db, 60*day, "--keep-detail", "90d", "--group-label", "example.com/team")

	server := serveAndPrune(t, db)
	wantStateKept(t, db, "after a start without flags")
	awaitCLI(t, "nodes --at 1452h", 0, "node-00000") // That is 60.5 days ago.
	awaitCLI(t, "series cpu --group-by example.com/team -o json", 0, "{")
	server.Stop(syscall.SIGTERM)

	refused := programs.Run(t, nil, "headroom", "serve", "--in-cluster=false", "--database-url", db.URL(),
		"--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0", "--keep-rollups", "40d")
	if refused.Code != 2 || !strings.Contains(refused.Stderr, "as long as detail, 90 days") {
		t.Errorf("rollups that would end before the stored detail: got %+v", refused)
	}

	server = serveAndPrune(t, db, "--keep-detail", "40d")
	awaitStateDropped(t, db, "after a start with a shorter retention")
	server.Stop(syscall.SIGTERM)

	// A longer retention brings nothing back, so the days that were dropped must not pass for known.
	serveAndPrune(t, db, "--keep-detail", "90d")
	awaitCLI(t, "nodes --at 1452h", 2, "detail is kept only from")
}

// The dump is of a release that stored no retention, and its history ended in January 2026.
func TestUpgradeKeepsHistoryThatIsOlderThanTheDefault(t *testing.T) {
	db := database.Start(t, "")
	dump := filepath.Join(programs.Root(), "aggregator", "internal", "edge", "store", "testdata", "format-5.sql")
	runPostgresTool(t, "psql", "--set", "ON_ERROR_STOP=1", "--file", dump, db.URL())
	db.Scan(`UPDATE history_progress SET rolled_until = now()`) // That release ran until a moment ago.

	serveAndPrune(t, db).Stop(syscall.SIGTERM)
	wantStateKept(t, db, "after the first start without flags")

	serveAndPrune(t, db, "--keep-detail", "30d")
	awaitStateDropped(t, db, "after a start with the flag")
}

func TestClockJumpsDropNoHistory(t *testing.T) {
	// Postgres has the true time. The aggregator's clock is 100 days ahead of it, and the state ended five days ago.
	db := database.StartWithFaults(t, database.Faults{ClockJumps: true, ClockOffset: -100 * day})
	storeEndedState(t, db, 105*day, "--keep-detail", "200d")

	serveAndPrune(t, db, "--keep-detail", "30d").Stop(syscall.SIGTERM)
	wantStateKept(t, db, "with the aggregator's clock ahead")

	// This is also how 100 days of downtime look.
	db.SetClock(0)
	serveAndPrune(t, db, "--keep-detail", "30d").Stop(syscall.SIGTERM)
	wantStateKept(t, db, "with both clocks ahead")

	serveAndPrune(t, db, "--keep-detail", "3d")
	awaitStateDropped(t, db, "once the state is too old even without the jump")
}

func TestJumpOfPostgresClockDropsNoHoldOrIncident(t *testing.T) {
	db := database.StartWithFaults(t, database.Faults{ClockJumps: true})
	server := programs.Serve(t, "--database-url", db.URL())
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	tell(t, server, synthetic.New(0, 0), 1, 0)
	awaitCLI(t, "hold --cpus 2 --memory 1Gi --id ended", 0, "is active")
	awaitCLI(t, "release ended", 0, "ended")
	db.Scan(`INSERT INTO incidents VALUES (DEFAULT, 'rejection', now(), '', '', 'recent', '', '', '', '')`)
	server.Stop(syscall.SIGTERM)

	db.SetClock(400 * day)
	serveAndPrune(t, db)
	holds := countRows(db, `holds`)
	incidents := countRows(db, `incidents`)
	if holds != 1 || incidents != 1 {
		t.Errorf("%d holds and %d incidents are left, want one of each", holds, incidents)
	}
	var ahead time.Duration
	db.Scan(fmt.Sprintf(`SELECT rolled_until - to_timestamp(%d) FROM history_progress`, time.Now().Unix()), &ahead)
	if ahead > time.Minute {
		t.Errorf("rollups would stand still for %v once the clock is put right", ahead)
	}
}
