package push

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/exporter/internal/spool"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// aggregator is a gRPC server that follows the ingest protocol for one node.
type aggregator struct {
	headroomv1.UnimplementedIngestServiceServer
	t     *testing.T
	start time.Time

	mu             sync.Mutex
	server         *grpc.Server
	listener       *bufconn.Listener
	current        *headroomv1.Position
	holds          *headroomv1.NodeSnapshot
	seen, replayed []string
	replayFault    error
	dials          []time.Duration
	// ignoresChanges takes a change for a heartbeat, as the aggregators of earlier releases do.
	ignoresChanges bool
	// override, when set, answers in place of the protocol.
	override func(context.Context) (*headroomv1.ReportResponse, error)
}

func newAggregator(t *testing.T) *aggregator {
	a := &aggregator{t: t, start: time.Now()}
	a.up()
	t.Cleanup(a.down)
	return a
}

func (a *aggregator) with(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *aggregator) up() {
	a.with(func() {
		a.server = grpc.NewServer(grpc.MaxRecvMsgSize(2 * maxMessageBytes))
		a.listener = bufconn.Listen(1 << 20)
		headroomv1.RegisterIngestServiceServer(a.server, a)
		go a.server.Serve(a.listener) //nolint:errcheck // It ends with down.
	})
	synctest.Wait()
}

func (a *aggregator) down() { a.server.Stop() }

func (a *aggregator) dial(ctx context.Context, _ string) (net.Conn, error) {
	var listener *bufconn.Listener
	a.with(func() {
		listener = a.listener
		a.dials = append(a.dials, time.Since(a.start))
	})
	return listener.DialContext(ctx)
}

func (a *aggregator) Report(stream headroomv1.IngestService_ReportServer) error {
	for {
		report, err := stream.Recv()
		if err != nil {
			return err
		}
		reply, err := a.answer(stream.Context(), report)
		if err != nil {
			return err
		}
		if err := stream.Send(reply); err != nil {
			return err
		}
	}
}

func (a *aggregator) answer(ctx context.Context, report *headroomv1.ReportRequest) (*headroomv1.ReportResponse, error) {
	a.mu.Lock()
	at := report.Position
	what := "heartbeat"
	if report.Snapshot != nil {
		what = "snapshot " + report.Snapshot.Labels["state"]
	}
	// These tests change only a label, so the inventory of a change is the whole snapshot.
	var changed *headroomv1.NodeSnapshot
	if report.Change != nil {
		changed = &headroomv1.NodeSnapshot{}
		if err := proto.Unmarshal(report.Change.Inventory, changed); err != nil {
			a.t.Error(err)
		}
		what = "change " + changed.Labels["state"]
	}
	if report.Usage != nil {
		what += " usage"
	}
	if report.Replayed {
		defer a.mu.Unlock()
		a.replayed = append(a.replayed, fmt.Sprintf("%d.%d %s at %v", at.Epoch, at.Sequence, what, time.Since(a.start)-report.Age.AsDuration()))
		return &headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_RECORDED}, a.replayFault
	}
	a.seen = append(a.seen, fmt.Sprintf("%d.%d %.20s", at.Epoch, at.Sequence, what))
	if override := a.override; override != nil {
		a.mu.Unlock()
		return override(ctx)
	}
	defer a.mu.Unlock()

	order := at.Epoch - a.current.GetEpoch()
	if order == 0 {
		order = at.Sequence - a.current.GetSequence()
	}
	outcome := headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT
	switch {
	case changed != nil && at.Epoch == a.current.GetEpoch() && order == 1 && !a.ignoresChanges:
		a.current = at
		a.holds = changed
	case order < 0, order == 0 && report.Snapshot != nil && report.Snapshot.Labels["state"] != a.holds.Labels["state"]:
		outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED
	case order > 0 && report.Snapshot == nil:
		outcome = headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED
	case order > 0:
		a.current = at
		a.holds = report.Snapshot
	}
	return &headroomv1.ReportResponse{Outcome: outcome, Current: a.current}, nil
}

// take returns the reports since its last call.
func (a *aggregator) take() (seen []string) {
	synctest.Wait()
	a.with(func() {
		seen = a.seen
		a.seen = nil
	})
	return seen
}

func (a *aggregator) expect(want ...string) {
	a.t.Helper()
	if diff := cmp.Diff(want, a.take()); diff != "" {
		a.t.Fatalf("reports at %v (-want +got):\n%s", time.Since(a.start), diff)
	}
}

type exporter struct {
	*Pusher
	stop    func()
	logPath string
}

func startExporter(t *testing.T, a *aggregator, stateDir, state string) exporter {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	p := New(Config{Address: "aggregator:1", StateDir: stateDir, SpoolBytes: 4096}, slog.New(slog.NewTextHandler(log, nil)))
	p.dialOptions = []grpc.DialOption{grpc.WithContextDialer(a.dial)}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	e := exporter{p, sync.OnceFunc(func() { cancel(); running.Wait(); p.Close(); log.Close() }), log.Name()}
	t.Cleanup(e.stop)
	e.offer(state)
	return e
}

func (e exporter) offer(state string) {
	e.Offer(&headroomv1.NodeSnapshot{Name: "n1", Labels: map[string]string{"state": state}})
	synctest.Wait()
}

func (e exporter) logged(text string) int {
	log, _ := os.ReadFile(e.logPath)
	return strings.Count(string(log), text)
}

func scenario(t *testing.T, run func(*testing.T, *aggregator)) {
	synctest.Test(t, func(t *testing.T) { run(t, newAggregator(t)) })
}

func TestChangesGoAtOnceAndHeartbeatsFillTheGaps(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		e := startExporter(t, a, t.TempDir(), "a")
		a.expect("1.1 snapshot a")
		e.offer("a")
		time.Sleep(9 * time.Second)
		a.expect()
		time.Sleep(11 * time.Second)
		a.expect("1.1 heartbeat", "1.1 heartbeat")
		e.offer("b")
		a.expect("1.2 change b")
		if diff := cmp.Diff(Stats{Connected: true, Snapshots: 2, Heartbeats: 2, LastSuccess: time.Now(), Spool: spool.Stats{Bytes: 17}}, e.Stats()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRefusedChangeIsFollowedByTheSnapshot(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		a.ignoresChanges = true
		e := startExporter(t, a, t.TempDir(), "a")
		e.OfferUsage(&headroomv1.Usage{})
		e.offer("b")
		a.expect("1.1 snapshot a", "1.2 change b usage", "1.2 snapshot b usage")
		if stats := e.Stats(); stats.Pending || stats.Failures > 0 {
			t.Errorf("got %+v", stats)
		}
	})
}

func TestEpochRisesAtEachStart(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		dir := filepath.Join(t.TempDir(), "not", "made", "yet")
		for _, state := range []string{"a", "b", "c"} {
			startExporter(t, a, dir, state).stop()
		}
		a.expect("1.1 snapshot a", "2.1 snapshot b", "3.1 snapshot c")
		if files, _ := os.ReadDir(dir); len(files) != 2 {
			t.Errorf("the state folder holds %v", files)
		}
	})
}

func TestLostOrDamagedEpochIsLearntFromTheAggregator(t *testing.T) {
	for _, stored := range []string{"", "\x00\x00", "-4", "9223372036854775807"} {
		scenario(t, func(t *testing.T, a *aggregator) {
			a.current = &headroomv1.Position{Epoch: 7, Sequence: 40}
			dir := t.TempDir()
			if stored != "" {
				if err := os.WriteFile(filepath.Join(dir, epochFile), []byte(stored), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			e := startExporter(t, a, dir, "a")
			a.expect("1.1 snapshot a", "8.1 snapshot a")
			if e.logged("another exporter") != 0 || e.Stats().Superseded != 1 {
				t.Errorf("one lost folder looks like a rival: %+v", e.Stats())
			}
			e.stop()
			startExporter(t, a, dir, "b")
			a.expect("9.1 snapshot b")
		})
	}
}

func TestRivalsDoNotSpinAndTheSurvivorWins(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		first := startExporter(t, a, t.TempDir(), "first")
		second := startExporter(t, a, t.TempDir(), "second")
		time.Sleep(10 * time.Minute)
		// Alone, each would send 60 heartbeats.
		if reports := len(a.take()); reports > 160 {
			t.Errorf("%d reports in ten minutes", reports)
		}
		if first.logged("another exporter") == 0 || second.logged("another exporter") == 0 {
			t.Error("an exporter did not log its rival")
		}
		winner := first
		loser := second
		a.with(func() {
			if a.holds.Labels["state"] == "second" {
				winner = second
				loser = first
			}
		})
		winner.stop()
		loser.offer("survivor")
		time.Sleep(45 * time.Second)
		a.with(func() {
			if got := a.holds.Labels["state"]; got != "survivor" {
				t.Errorf("the aggregator holds %q", got)
			}
		})
	})
}

func TestRestartedAggregatorGetsASnapshotOnlyIfItLacksOne(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		startExporter(t, a, t.TempDir(), "a")
		a.expect("1.1 snapshot a")
		restart := func() { a.down(); a.up(); time.Sleep(time.Second) }
		restart()
		a.expect("1.1 heartbeat")
		a.with(func() { a.current = nil })
		restart()
		a.expect("1.1 heartbeat", "1.1 snapshot a")
	})
}

func TestOutageBacksOffAndEndsWithTheLatestState(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		a.down()
		e := startExporter(t, a, t.TempDir(), "a")
		e.offer("b")
		time.Sleep(5 * time.Minute)
		if stats := e.Stats(); stats.Connected || !stats.Pending || stats.Failures < 30 || stats.Failures > 70 {
			t.Errorf("during the outage: %+v", stats)
		}
		gaps := map[time.Duration]bool{}
		a.with(func() {
			for i := 10; i < len(a.dials); i++ {
				gaps[a.dials[i]-a.dials[i-1]] = true
			}
		})
		for gap := range gaps {
			if gap < longestBackoff/2 || gap > longestBackoff {
				t.Errorf("waited %v between attempts", gap)
			}
		}
		if len(gaps) < 10 || e.logged("cannot report") != 1 {
			t.Errorf("%d different waits and %d warnings, want jitter and one warning", len(gaps), e.logged("cannot report"))
		}
		a.up()
		time.Sleep(longestBackoff)
		if seen := a.take(); len(seen) == 0 || seen[0] != "1.2 snapshot b" || e.Stats().Pending {
			t.Errorf("after the outage: %v, %+v", seen, e.Stats())
		}
	})
}

func TestHungAggregatorBlocksNothingAndIsLeft(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		a.override = func(ctx context.Context) (*headroomv1.ReportResponse, error) { <-ctx.Done(); return nil, ctx.Err() }
		e := startExporter(t, a, t.TempDir(), "a")
		e.offer("b")
		e.offer("c")
		if !e.Stats().Pending || time.Since(a.start) != 0 {
			t.Fatalf("%+v after %v", e.Stats(), time.Since(a.start))
		}
		a.with(func() { a.override = nil })
		time.Sleep(replyTimeout + time.Second)
		a.expect("1.1 snapshot a", "1.3 snapshot c")
		if e.logged("no reply in 20s") != 1 {
			t.Error("the log does not name the timeout")
		}
	})
}

func TestBadRepliesAreRetriedSlowly(t *testing.T) {
	for logged, c := range map[string]struct {
		reply *headroomv1.ReportResponse
		err   error
	}{
		"bad CPU list":    {err: status.Error(codes.InvalidArgument, "bad CPU list")},
		"database down":   {err: errors.New("database down")},
		"UNSPECIFIED":     {reply: &headroomv1.ReportResponse{}},
		"SNAPSHOT_NEEDED": {reply: &headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED}},
		"no epoch comes after": {reply: &headroomv1.ReportResponse{
			Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED, Current: &headroomv1.Position{Epoch: 1<<63 - 1},
		}},
	} {
		t.Run(logged, func(t *testing.T) {
			scenario(t, func(t *testing.T, a *aggregator) {
				a.override = func(context.Context) (*headroomv1.ReportResponse, error) { return c.reply, c.err }
				e := startExporter(t, a, t.TempDir(), "a")
				time.Sleep(time.Minute)
				if reports := len(a.take()); reports < 5 || reports > 20 || e.logged(logged) != 1 {
					t.Errorf("%d reports in a minute, and the cause logged %d times", reports, e.logged(logged))
				}
			})
		})
	}
}

func TestMessagesMayHave16MiB(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		e := startExporter(t, a, t.TempDir(), strings.Repeat("x", 16<<20-1000))
		a.expect("1.1 snapshot xxxxxxxxxxx")
		e.offer(strings.Repeat("y", 16<<20))
		a.expect()
		if !e.Stats().Pending || e.logged("16777216") != 1 {
			t.Errorf("past the limit: %+v, and the log should name it", e.Stats())
		}
		e.offer("small")
		time.Sleep(time.Second)
		a.expect("1.3 snapshot small")
	})
}
