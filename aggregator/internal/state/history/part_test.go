package history

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestIntervalCoversItsStartButNotItsEnd(t *testing.T) {
	ended := Interval{Start: second(1), End: second(3)}
	open := Interval{Start: second(1)}
	for at, want := range [][2]bool{{false, false}, {true, true}, {true, true}, {false, true}} {
		if diff := cmp.Diff(want, [2]bool{ended.Covers(second(at)), open.Covers(second(at))}); diff != "" {
			t.Errorf("second %d: %s", at, diff)
		}
	}
}
