package push

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestOutageIsReplayedAfterTheNewestStateEvenAcrossARestart(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		dir := t.TempDir()
		e := startExporter(t, a, dir, "a")
		a.expect("1.1 snapshot a")
		a.down()
		for _, state := range []string{"b", "c"} {
			time.Sleep(time.Minute)
			e.offer(state)
		}
		if got := e.Stats().Spool.States; got != 2 {
			t.Errorf("%d states would outlive a kill", got)
		}
		e.stop()
		time.Sleep(time.Minute)
		e = startExporter(t, a, dir, "d")
		time.Sleep(time.Minute)
		e.offer("e")
		a.up()
		time.Sleep(longestBackoff + replayWithin + time.Second)
		if seen := a.take(); seen[0] != "2.2 snapshot e" || e.Stats().Spool.States != 0 || e.Stats().Replayed != 3 {
			t.Errorf("got %v, %+v", seen, e.Stats())
		}
		if diff := cmp.Diff([]string{"2.1 snapshot d at 3m0s", "1.3 snapshot c at 2m0s", "1.2 snapshot b at 1m0s"}, a.replayed); diff != "" {
			t.Error(diff)
		}
	})
}

func TestOldStateThatIsRefusedHoldsNoOtherUp(t *testing.T) {
	scenario(t, func(t *testing.T, a *aggregator) {
		a.down()
		e := startExporter(t, a, t.TempDir(), "a")
		e.offer("b")
		e.offer("c")
		a.with(func() { a.replayFault = status.Error(codes.InvalidArgument, "nonsense") })
		a.up()
		time.Sleep(time.Minute)
		if stats := e.Stats(); !slices.Contains(a.take(), "1.3 heartbeat") || len(a.replayed) != 2 || stats.Spool.Dropped != 2 || !stats.Connected {
			t.Errorf("got %v, %+v", a.replayed, stats)
		}
	})
}
