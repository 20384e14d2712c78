package history_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func nodeOf(t *testing.T, snapshot *headroomv1.NodeSnapshot) *model.Node {
	fleet, err := replay(t, intervals(snapshot), history.Replay{Start: minute(0), End: minute(0)})
	if err != nil {
		t.Fatal(err)
	}
	return fleet.Get("n")
}

func TestWhatAFailedSourceHidesIsUnknownAndNotRemoved(t *testing.T) {
	before := machine.Snapshot("n")
	sample.Start(before, train)
	after := machine.Snapshot("n")
	after.Devices = nil
	after.Kubelet.PodsKnown = false
	after.Sources = []*headroomv1.Source{{Name: "pod_resources", State: headroomv1.SourceState_SOURCE_STATE_FAILED, Message: "no answer"}}
	got := map[string]string{}
	for _, change := range edgehistory.Changes(nodeOf(t, before), minute(-1), nodeOf(t, after), minute(-1)) {
		got[change.GetSubject()] = change.GetAfter()
	}
	for subject, want := range map[string]string{"ml/train": "unknown", "nvidia.com/gpu gpu0": "unknown", "source pod_resources": "failed"} {
		if got[subject] != want {
			t.Errorf("%s is %q, want %q; all changes: %v", subject, got[subject], want, got)
		}
	}
}

func TestChangesOfAReportedNode(t *testing.T) {
	changed := machine.Snapshot("n")
	sample.Start(changed, train)
	changed.Kubelet.Policy.TopologyManagerPolicy = "restricted"
	got := edgehistory.Changes(nodeOf(t, machine.Snapshot("n")), minute(-1), nodeOf(t, changed), minute(1))
	want := []*headroomv1.Change{
		{Node: "n", Kind: headroomv1.ChangeKind_CHANGE_KIND_HEALTH, Subject: "exporter", Before: "reporting", After: "silent"},
		{Node: "n", Kind: headroomv1.ChangeKind_CHANGE_KIND_POLICY, Subject: "topologyManagerPolicy", Before: "single-numa-node", After: "restricted"},
		{Node: "n", Kind: headroomv1.ChangeKind_CHANGE_KIND_POD, Subject: "ml/train", After: "running on CPUs 1,5 with gpu0"},
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}
