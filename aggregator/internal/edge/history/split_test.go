package history_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestJoinIsTheInverseOfSplit(t *testing.T) {
	host := busyNode()
	host.Kubelet = nil
	host.Pods = nil
	for _, snapshot := range append(sample.Fleet(), busyNode(), host, &headroomv1.NodeSnapshot{Name: "blank"}) {
		want := canonical(proto.CloneOf(snapshot))
		got, err := edgehistory.Join(intervals(snapshot))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, canonical(got), protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", want.Name, diff)
		}
	}
}

func TestStartingAPodAddsOnlyItsOwnPart(t *testing.T) {
	busy := machine.Snapshot("n")
	sample.Start(busy, train)
	known := map[int64]bool{}
	for _, part := range intervals(machine.Snapshot("n")) {
		known[part.Digest] = true
	}
	var added []*history.Owner
	for _, part := range intervals(busy) {
		if !known[part.Digest] {
			added = append(added, part.Owner)
		}
	}
	want := []*history.Owner{{
		Namespace:   "ml",
		Name:        "train",
		CPUs:        "1,5",
		NUMANodes:   []int32{0},
		Devices:     []string{"gpu0"},
		MilliCPUs:   2000,
		MemoryBytes: 1 << 30,
	}}
	if diff := cmp.Diff(want, added); diff != "" {
		t.Error(diff)
	}
}

func TestDigestCoversTheSnapshotAndThePosition(t *testing.T) {
	entry := func(snapshot *headroomv1.NodeSnapshot, sequence int64) *history.Entry {
		at := model.Position{Epoch: 1, Sequence: sequence}
		return &history.Entry{Record: model.Record{Position: at}, Parts: edgehistory.Split(snapshot, at)}
	}
	first := entry(busyNode(), 1)
	second := entry(busyNode(), 2)
	other := entry(machine.Snapshot("n"), 1)
	digest := edgehistory.Digest(first)
	if digest == edgehistory.Digest(second) || digest == edgehistory.Digest(other) {
		t.Error("different entries have the same digest")
	}
	if digest != edgehistory.DigestAt(second, first.Position) {
		t.Error("the same snapshot has another digest at the same position")
	}
}
