package message

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestChangeListIsInOrderOfNodeWithPodsLast(t *testing.T) {
	before := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
	after := scenario.Fleet(
		scenario.Node("a").Cordoned().Running(scenario.Pod("web")),
		scenario.Node("b").Label(model.SampleLabel, "true"),
	)
	response := ChangeList(&past.Comparison{
		Before: placement.Fleet{Snapshot: before.Snapshot()},
		After:  placement.Fleet{Snapshot: after.Snapshot()},
		Names:  []string{"a", "b"},
	})
	want := []*headroomv1.Change{
		{Node: "a", Kind: headroomv1.ChangeKind_CHANGE_KIND_HEALTH, Subject: "scheduling", After: "cordoned"},
		{Node: "a", Kind: headroomv1.ChangeKind_CHANGE_KIND_POD, Subject: "default/web", After: "running"},
		{Node: "b", Kind: headroomv1.ChangeKind_CHANGE_KIND_LABEL, Subject: model.SampleLabel, After: "true"},
	}
	diff := cmp.Diff(want, response.GetChanges(), protocmp.Transform()) +
		cmp.Diff([]string{"this has sample data, which describes no real machine"}, response.GetWarnings())
	if diff != "" {
		t.Error(diff)
	}
}
