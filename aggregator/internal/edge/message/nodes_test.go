package message

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/nodes"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestNodeListHasATokenForTheNextPageAndNoSnapshots(t *testing.T) {
	node := scenario.Fleet(scenario.Node("a").Stale()).Snapshot().Get("a")
	list := NodeList(nodes.Page{Nodes: []*model.Node{node}, StaleBefore: scenario.StaleBefore, Next: "b"})
	query, err := NodeQuery(&headroomv1.ListNodesRequest{PageToken: list.GetNextPageToken()})
	if err != nil || query.From != "b" {
		t.Errorf("the next page begins at %q, %v", query.From, err)
	}
	listed := list.GetNodes()[0]
	if !listed.GetStale() || listed.GetSnapshot() != nil {
		t.Errorf("listed %v", listed)
	}
	shown, err := NodeWithSnapshot(node, true)
	if err != nil || shown.GetSnapshot().GetName() != "a" {
		t.Errorf("showed %v, %v", shown, err)
	}
}

func TestDeletedNodeWarnsOfAnExporterThatStillRuns(t *testing.T) {
	want := []string{"the exporter of a was heard 3s ago; unless it has been stopped, the node comes back with its next report"}
	got := DeletedNode("a", &nodes.RecentlyHeard{Ago: 2600 * time.Millisecond}).GetWarnings()
	if diff := cmp.Diff(want, got) + cmp.Diff([]string(nil), DeletedNode("a", nil).GetWarnings()); diff != "" {
		t.Error(diff)
	}
}
