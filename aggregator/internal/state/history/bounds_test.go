package history

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model"
)

func second(n int) time.Time { return time.Date(2026, 1, 1, 0, 0, n, 0, time.UTC) }

func TestSilentFrom(t *testing.T) {
	for name, test := range map[string]struct {
		next model.Position
		end  time.Time
		want time.Time
	}{
		"the next state in sequence":  {next: model.Position{Epoch: 1, Sequence: 6}, end: second(600)},
		"a lost state":                {next: model.Position{Epoch: 1, Sequence: 7}, end: second(10), want: second(0).Add(time.Microsecond)},
		"a quick restart":             {next: model.Position{Epoch: 2, Sequence: 6}, end: second(60)},
		"a restart after a long time": {next: model.Position{Epoch: 2, Sequence: 6}, end: second(61), want: second(60)},
	} {
		got := Bounds{StaleAfter: time.Minute}.SilentFrom(model.Position{Epoch: 1, Sequence: 5}, test.next, second(0), test.end)
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestFutureLimitAllowsForClocksThatDiffer(t *testing.T) {
	limit, stale := Bounds{StaleAfter: time.Minute}.FutureLimit(second(100).Add(time.Nanosecond))
	if diff := cmp.Diff([]time.Time{second(130), second(39)}, []time.Time{limit, stale}); diff != "" {
		t.Error(diff)
	}
}
