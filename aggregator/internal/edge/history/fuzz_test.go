package history_test

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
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
	for _, part := range edgehistory.Split(s, model.Position{Epoch: 1}) {
		all = append(all, &history.Interval{Node: s.Name, Part: part})
	}
	return all
}

// canonical has owners in an order of its own, since Join keeps none.
func canonical(s *headroomv1.NodeSnapshot) *headroomv1.NodeSnapshot {
	slices.SortFunc(s.Pods, func(a, b *headroomv1.Pod) int { return cmp.Compare(a.String(), b.String()) })
	slices.SortFunc(s.Containers, func(a, b *headroomv1.Container) int { return cmp.Compare(a.String(), b.String()) })
	return s
}

func FuzzSplitAndJoin(f *testing.F) {
	text, _ := protojson.Marshal(busyNode())
	example := strings.ReplaceAll(string(text), " ", "") // protojson varies its spaces.
	markers := strings.NewReplacer(`"enforcedCpus":"0,2-8,10-15"`, `"enforcedCpus":"g"`).Replace(example)
	seeded.Fuzz(f, 600, []string{example, markers}, func(t *testing.T, text string) {
		s := &headroomv1.NodeSnapshot{}
		if protojson.Unmarshal([]byte(text), s) != nil {
			return
		}
		_, s, err := nodereport.Check(s, nil)
		if err != nil {
			return
		}
		want := canonical(proto.CloneOf(s))
		parts := intervals(s)
		digests := map[int64]bool{}
		for _, part := range parts {
			digests[part.Digest] = true
		}
		if got, err := edgehistory.Join(parts); err != nil || len(digests) != len(parts) || !proto.Equal(canonical(got), want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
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

func TestOwnersThatAreAllAlikeKeepAPartEach(t *testing.T) {
	s := busyNode()
	s.Pods = slices.Repeat([]*headroomv1.Pod{{Name: "same"}}, model.MaxPods)
	digests := map[int64]bool{}
	for _, part := range intervals(s) {
		digests[part.Digest] = true
	}
	if want := model.MaxPods + 3; len(digests) != want {
		t.Errorf("got %d digests, want %d", len(digests), want)
	}
}
