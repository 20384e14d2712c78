package gang

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// twoRacks has the leaves 0 and 1 in one rack, and 2 and 3 in another. Each two workers must share a rack.
func twoRacks(leaves ...int32) (Problem, Ranks) {
	p := inRacks([][]int32{{2, 2}, {2, 2}}, len(leaves), Rule{Slice: 2}, Rule{})
	return p, Ranks{Tree: p.Tree, Leaves: leaves, Slices: []Slice{{Depth: 1, Size: 2}}}
}

func TestPinKeepsTheRestOfASliceInItsRack(t *testing.T) {
	p, ranks := twoRacks(0, 2, Unplaced, Unplaced, Unplaced)
	ranks.HasLeader = true
	if !ranks.Pin(&p) {
		t.Fatal("the members were refused")
	}
	if diff := cmp.Diff([]Share{{0, 1}, {2, 1}}, p.Pinned); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[Place]int{{Depth: 1, Unit: 1}: 2}, p.RequiredWorkers); diff != "" {
		t.Error(diff)
	}
	if p.Leader == nil || *p.Leader != 0 {
		t.Errorf("the leader is at %v, want leaf 0", p.Leader)
	}
}

func TestPinRefusesASliceThatIsAlreadySplit(t *testing.T) {
	p, ranks := twoRacks(0, 2, Unplaced, Unplaced)
	if ranks.Pin(&p) {
		t.Error("a slice in two racks was accepted")
	}
}

func TestFillFinishesABegunSliceFirst(t *testing.T) {
	_, ranks := twoRacks(Unplaced, Unplaced, 0, Unplaced)
	got := ranks.Fill([]Share{{0, 1}, {1, 1}, {3, 2}})
	if diff := cmp.Diff([]int32{3, 3, 0, 1}, got); diff != "" {
		t.Error(diff)
	}
}
