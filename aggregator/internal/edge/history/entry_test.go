package history_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func busyNode() *headroomv1.NodeSnapshot {
	s := sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 1}.Snapshot("n")
	sample.Start(s, sample.Pod{Name: "a", CPUs: 2, MemoryGiB: 1, GPUs: 1})
	shared := &headroomv1.Container{Name: "app", EnforcedCpus: s.SharedPoolCpus, Cpus: &headroomv1.CpuStates{Shared: s.Cpus.Shared, Reserved: s.Cpus.Reserved}}
	s.Pods = append(s.Pods, &headroomv1.Pod{Name: "b", Containers: []*headroomv1.Container{shared}})
	s.Containers = []*headroomv1.Container{proto.CloneOf(shared)}
	s.Devices = append(s.Devices, &headroomv1.Device{Resource: "d.io", Pool: "p", Id: "dra"})
	return s
}

func intervals(s *headroomv1.NodeSnapshot) (all []*history.Interval) {
	entry := history.Entry{Record: model.Record{Position: model.Position{Epoch: 1}}}
	received, _ := nodereport.Check(proto.CloneOf(s)) // These tests have only valid snapshots.
	edgehistory.SetParts(&entry, received)
	for _, part := range entry.Parts {
		all = append(all, &history.Interval{Node: s.Name, Part: part})
	}
	return all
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

// A part that has been damaged in the store must cost no more than its own node's state.
func FuzzStoredParts(f *testing.F) {
	bodies := map[string]string{}
	for i, part := range intervals(busyNode()) {
		bodies[strconv.Itoa(i)] = string(part.Body)
	}
	seeded.FuzzFiles(f, 300, bodies, func(t *testing.T, name, body string) {
		parts := intervals(busyNode())
		now := time.Unix(1, 0)
		at, _ := strconv.Atoi(name)
		parts[at].Body = []byte(body)
		fleet, err := replay(t, parts, history.Replay{Start: now, End: now})
		if err != nil || fleet.Len() != 1 {
			t.Fatalf("got %d nodes, %v", fleet.Len(), err)
		}
	})
}

func TestDigestCoversTheSnapshotAndThePosition(t *testing.T) {
	first := model.Position{Epoch: 1, Sequence: 1}
	digests := map[int64]bool{
		edgehistory.Digest(7, first):                                 true,
		edgehistory.Digest(8, first):                                 true,
		edgehistory.Digest(7, model.Position{Epoch: 1, Sequence: 2}): true,
		edgehistory.Digest(7, model.Position{Epoch: 2, Sequence: 1}): true,
	}
	if len(digests) != 4 {
		t.Errorf("four different states have the digests %v", digests)
	}
}
