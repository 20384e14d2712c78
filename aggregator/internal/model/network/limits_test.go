package network

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// unevenRack has the leaves 0 to 3 in one rack. Their latencies to the rack's switch are 1us, 2us, 8us and 9us.
func unevenRack() *Tree {
	return treeOf(blocksAndRacks,
		withSwitches(member("a", "b=1 r=s"), `{"s": {"latency": "1us"}}`),
		withSwitches(member("b", "b=1 r=s"), `{"s": {"latency": "2us"}}`),
		withSwitches(member("c", "b=1 r=s"), `{"s": {"latency": "8us"}}`),
		withSwitches(member("d", "b=1 r=s"), `{"s": {"latency": "9us"}}`))
}

func latencyLimit(microseconds time.Duration) Link {
	return Link{Latency: microseconds * time.Microsecond}
}

func TestUnitIsOutsideALimitOnlyIfItsBestPairIs(t *testing.T) {
	tree := unevenRack()
	rack := &tree.Units[2][0]
	for limit, want := range map[time.Duration]bool{1: true, 2: true, 3: false} {
		got := tree.UnitsOutsideLimit(latencyLimit(limit))[rack]
		if got != want {
			t.Errorf("within %dus: got %t, want %t", limit, got, want)
		}
	}
}

func TestFindViolation(t *testing.T) {
	twoBlocks := treeOf(blocksAndRacks, member("a", "b=1 r=1"), member("b", "b=2 r=1"))
	for name, c := range map[string]struct {
		tree   *Tree
		leaves []int32
		want   *LimitViolation
	}{
		"near nodes":         {unevenRack(), []int32{0, 1}, nil},
		"a slow node":        {unevenRack(), []int32{0, 3}, &LimitViolation{A: 3, B: 0, Certain: true}},
		"an unknown latency": {twoBlocks, []int32{0, 1}, &LimitViolation{A: 1, B: 0}},
	} {
		if diff := cmp.Diff(c.want, c.tree.FindViolation(c.leaves, latencyLimit(5))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestLeavesToExcludeAreThoseAtLeastAsSlowAsTheViolation(t *testing.T) {
	violation := &LimitViolation{A: 2, B: 1, Certain: true}
	for name, c := range map[string]struct {
		canExclude func(leaf int32) bool
		want       []int32
	}{
		"any leaf":            {func(int32) bool { return true }, []int32{2, 3}},
		"not the slower leaf": {func(leaf int32) bool { return leaf != 2 }, []int32{1, 3}},
		"no leaf":             {func(int32) bool { return false }, nil},
	} {
		if diff := cmp.Diff(c.want, unevenRack().LeavesToExclude(violation, latencyLimit(9), c.canExclude)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
