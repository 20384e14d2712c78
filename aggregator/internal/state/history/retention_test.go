package history

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestCutoffDoesNotCountGaps(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	for name, c := range map[string]struct {
		gaps []Gap
		want int
	}{
		"no gap":                        {want: 970},
		"a jump just now":               {gaps: []Gap{{day(600), day(1000)}}, want: 570},
		"a gap across the cutoff":       {gaps: []Gap{{day(900), day(980)}}, want: 890},
		"a gap that has aged out":       {gaps: []Gap{{day(100), day(970)}}, want: 970},
		"one gap leads back to another": {gaps: []Gap{{day(980), day(990)}, {day(960), day(965)}}, want: 955},
	} {
		r := Retention{CheckedAt: day(1000), Gaps: c.gaps}
		if got := r.Cutoff(30 * 24 * time.Hour); !got.Equal(day(c.want)) {
			t.Errorf("%s: got %v, want %v", name, got, day(c.want))
		}
	}
}

func TestDetailIsNotWholeBeforeWhatWasDropped(t *testing.T) {
	r := Retention{CheckedAt: second(100), Detail: 30 * time.Second}
	for dropped, want := range map[int]int{0: 70, 80: 80} {
		r.DroppedBefore = second(dropped)
		if diff := cmp.Diff(second(want), r.OldestDetail()); diff != "" {
			t.Errorf("dropped before second %d: %s", dropped, diff)
		}
	}
}
