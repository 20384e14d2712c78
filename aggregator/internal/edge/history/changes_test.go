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

func TestChangesOfAReportedNode(t *testing.T) {
	nodeOf := func(snapshot *headroomv1.NodeSnapshot) *model.Node {
		fleet, err := replay(t, intervals(snapshot), history.Replay{Start: minute(0), End: minute(0)})
		if err != nil {
			t.Fatal(err)
		}
		return fleet.Get("n")
	}
	changed := machine.Snapshot("n")
	sample.Start(changed, train)
	changed.Kubelet.Policy.TopologyManagerPolicy = "restricted"
	got := edgehistory.Changes(nodeOf(machine.Snapshot("n")), minute(-1), nodeOf(changed), minute(1))
	want := []*headroomv1.Change{
		{Node: "n", Kind: headroomv1.ChangeKind_CHANGE_KIND_HEALTH, Subject: "exporter", Before: "reporting", After: "silent"},
		{Node: "n", Kind: headroomv1.ChangeKind_CHANGE_KIND_POLICY, Subject: "topologyManagerPolicy", Before: "single-numa-node", After: "restricted"},
		{Node: "n", Kind: headroomv1.ChangeKind_CHANGE_KIND_POD, Subject: "ml/train", After: "running on CPUs 1,5 with gpu0"},
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}
