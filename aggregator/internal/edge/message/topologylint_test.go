package message

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

func findingGroup(topology *network.Topology, causes ...topologyinfo.Cause) topologyinfo.FindingGroup {
	group := topologyinfo.FindingGroup{Topology: topology}
	for _, cause := range causes {
		group.Findings = append(group.Findings, topologyinfo.Finding{Cause: cause})
	}
	return group
}

func TestTopologyFindingsAreWorded(t *testing.T) {
	const annotation = "the annotation network.qos.kubernetes.io/switches"
	rack := topologyinfo.Tier{Level: "rack", Switch: "r1", Latency: 5 * time.Microsecond}
	block := topologyinfo.Tier{Level: "block", Switch: "b1", Latency: time.Microsecond}
	for _, c := range []struct {
		cause   topologyinfo.Cause
		code    string
		warning bool
		want    string
	}{
		{topologyinfo.UnreadableAnnotation{ParseError: "bad"}, "UNREADABLE_ANNOTATION", false, annotation + " is passed over: bad"},
		{
			topologyinfo.LevelLatencyFalls{Lower: rack, Upper: topologyinfo.Tier{Latency: time.Microsecond}}, "LATENCY_FALLS", false,
			"a higher level has a lower latency: it falls from 5us at level rack to 1us at the whole cluster",
		},
		{
			topologyinfo.SwitchLatencyFalls{Lower: rack, Upper: block}, "LATENCY_FALLS", false,
			"in " + annotation + ", a higher level has a lower latency: it falls from 5us at rack r1 to 1us at block b1",
		},
		{
			topologyinfo.SeveralParents{Level: "rack", Unit: "r1", Parents: strings.Fields("a b c d e f")}, "SEVERAL_PARENTS", true,
			"rack r1 is under 6 parents (a, b, c, d, e, ...), and counts as a different unit under each",
		},
		{topologyinfo.ImportNote{Note: "a note"}, "IMPORT_NOTE", true, "a note"},
		{
			topologyinfo.MissingLabel{Level: "rack", Label: "x/rack"}, "MISSING_LABEL", true,
			"a node without the label x/rack is in no rack, and near no other",
		},
		{topologyinfo.NotInFleet{}, "NOT_IN_FLEET", true, "the tree names nodes that the fleet lacks"},
		{topologyinfo.NotInTree{}, "NOT_IN_TREE", true, "the tree leaves out nodes of the fleet, so its gangs cannot use them"},
	} {
		got := topologyFindingOf(c.cause)
		if got.GetCause().String() != "FINDING_CAUSE_"+c.code || got.GetWarning() != c.warning || got.GetMessage() != c.want {
			t.Errorf("%T: got %v", c.cause, got)
		}
	}
}

func TestOnlyDetectedTopologiesLeaveOutARepeatedFinding(t *testing.T) {
	zone := topologyinfo.MissingLabel{Level: "zone", Label: "zone"}
	rack := topologyinfo.MissingLabel{Level: "rack", Label: "rack"}
	response := TopologyLint(topologyinfo.LintResult{Groups: []topologyinfo.FindingGroup{
		findingGroup(&network.Topology{Name: "defined"}, zone),
		findingGroup(&network.Topology{Name: "first", Detected: true}, zone, rack),
		findingGroup(&network.Topology{Name: "second", Detected: true}, zone),
	}})
	var got []string
	for _, finding := range response.GetFindings() {
		label := strings.Fields(finding.GetMessage())[5]
		got = append(got, finding.GetTopology()+" "+label)
	}
	if diff := cmp.Diff([]string{"defined zone", "first rack", "first zone"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTopologyFindingsAndTheirNodesAreLimited(t *testing.T) {
	finding := topologyinfo.Finding{Cause: topologyinfo.ImportNote{}, Nodes: strings.Fields("a b c d e f")}
	group := topologyinfo.FindingGroup{Findings: slices.Repeat([]topologyinfo.Finding{finding}, maxLintFindings+2)}
	findings := TopologyLint(topologyinfo.LintResult{Groups: []topologyinfo.FindingGroup{group}}).GetFindings()
	first := findings[0]
	last := findings[len(findings)-1]
	got := fmt.Sprintln(len(findings), first.GetNodeCount(), first.GetNodes(), last.GetWarning(), last.GetMessage())
	if diff := cmp.Diff("101 6 [a b c d e] true 2 more like these are left out\n", got); diff != "" {
		t.Error(diff)
	}
}
