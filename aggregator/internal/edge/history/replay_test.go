package history_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	machine = sample.Machine{Cores: 2, MemoryGiB: 8, GPUs: 1}
	train   = sample.Pod{Namespace: "ml", Name: "train", CPUs: 2, MemoryGiB: 1, GPUs: 1}
)

// oneNode is a store with the intervals of the node "n". Without intervals it fails.
type oneNode []*history.Interval

func (n oneNode) Intervals(_ context.Context, _, _ time.Time, _ string, _ time.Duration, each func(string, []*history.Interval) error) error {
	if n == nil {
		return errors.New("away")
	}
	return each("n", n)
}

func replay(t *testing.T, stored oneNode, request history.Replay) (cache.Snapshot, error) {
	fleet := cache.New().Batch()
	err := edgehistory.NewReplayer(stored, nil).Replay(t.Context(), request, time.Minute, fleet)
	return fleet.Publish(), err
}

func minute(n int) time.Time { return scenario.Now.Add(time.Duration(n) * time.Minute) }

func TestReplayGivesASegmentForEachChange(t *testing.T) {
	busy := machine.Snapshot("n")
	sample.Start(busy, train)
	var stored oneNode
	for _, interval := range intervals(machine.Snapshot("n")) {
		interval.End = minute(10)
		stored = append(stored, interval)
	}
	for _, interval := range intervals(busy) {
		interval.Start = minute(10)
		if interval.Kind == history.State {
			interval.Silent = minute(40)
		}
		stored = append(stored, interval)
	}
	type segment struct {
		Start, End, Silent time.Time
		Pods               int
	}
	want := []segment{
		{Start: minute(0), End: minute(10)},
		{Start: minute(10), End: minute(40), Pods: 1},
		{Start: minute(40), End: minute(60), Silent: minute(40), Pods: 1},
	}
	for segmentsOnly, wantNodes := range map[bool]int{false: 1, true: 0} {
		var got []segment
		each := func(s history.Segment) { got = append(got, segment{s.Start, s.End, s.Silent, len(s.Node.Pods)}) }
		fleet, err := replay(t, stored, history.Replay{Start: minute(0), End: minute(60), Each: each, SegmentsOnly: segmentsOnly})
		if diff := cmp.Diff(want, got) + cmp.Diff(wantNodes, fleet.Len()); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
}

func TestWatchedNodeComesBackAsItWasRecorded(t *testing.T) {
	node := scenario.Node("n").Watched().Cordoned().Label("pool", "gpu").Running(scenario.Pod("web"))
	recorded := scenario.Fleet(node).Snapshot().Get("n")
	var stored oneNode
	for _, part := range edgehistory.SplitWatched(history.WatchedNode{Sources: recorded.Sources}) {
		stored = append(stored, &history.Interval{Node: "n", Part: part})
	}
	fleet, err := replay(t, stored, history.Replay{Start: minute(0), End: minute(0)})
	if err != nil {
		t.Fatal(err)
	}
	got := fleet.Get("n")
	if diff := cmp.Diff(recorded.NodeObject, got.NodeObject); diff != "" {
		t.Error(diff)
	}
	if len(got.BoundPods) != 1 || got.BoundPods[0].Name != "default/web" {
		t.Errorf("got the pods %v", got.BoundPods)
	}
}

// An earlier release recorded no labels, and no selector for a term that selects every pod.
func TestPodThatAnEarlierReleaseRecordedStillRepelsEveryPod(t *testing.T) {
	var stored oneNode
	node := scenario.Fleet(scenario.Node("n").Watched()).Snapshot().Get("n")
	for _, part := range edgehistory.SplitWatched(history.WatchedNode{Sources: node.Sources}) {
		stored = append(stored, &history.Interval{Node: "n", Part: part})
	}
	body, err := proto.Marshal(&headroomv1.BoundPod{Name: "default/alone", Admitted: true, Spec: &headroomv1.PodSpec{
		Containers:   []*headroomv1.ContainerSpec{{Name: "c"}},
		AntiAffinity: []*headroomv1.PodAffinityTerm{{TopologyKey: "zone"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	stored = append(stored, &history.Interval{Node: "n", Part: history.Part{Kind: history.BoundPod, Body: body}})
	fleet, err := replay(t, stored, history.Replay{Start: minute(0), End: minute(0)})
	if err != nil {
		t.Fatal(err)
	}
	pod := fleet.Get("n").BoundPods[0]
	selector := pod.Spec.Decode().AntiAffinity[0].LabelSelector
	if pod.LabelsKnown || selector == nil || *selector != "" {
		t.Errorf("the labels are known: %t; the selector is %v", pod.LabelsKnown, selector)
	}
}

func TestOnlyAFailureOfTheStoreIsUnavailable(t *testing.T) {
	request := history.Replay{Start: minute(0), End: minute(0)}
	if _, err := replay(t, nil, request); !errors.Is(err, service.ErrUnavailable) {
		t.Errorf("a store that is away: got %v", err)
	}
	damaged := oneNode{{Part: history.Part{Kind: history.NodeObject, Body: []byte{0xff}}}}
	if _, err := replay(t, damaged, request); err == nil || errors.Is(err, service.ErrUnavailable) {
		t.Errorf("a damaged Node object: got %v", err)
	}
}
