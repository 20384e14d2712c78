package message

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
)

func TestEachProblemHasAMessageAndAFix(t *testing.T) {
	for _, test := range []struct {
		cause                   diagnosis.Cause
		kind, message, fixStart string
	}{
		{diagnosis.WatchFault{Watch: cluster.WatchState{Kind: "Pods", Fault: "forbidden", Fix: "allow it"}},
			"KUBERNETES_API", "Pods: forbidden", "allow it"},
		{diagnosis.DatabaseFault{Err: errors.New("refused")}, "DATABASE", "refused", "start Postgres"},
		{diagnosis.DatabaseWriteFault{Err: errors.New("full")}, "DATABASE", "Postgres does not take writes: full", "free space"},
		{diagnosis.LostPlace{Hold: "h", Cause: rules.Cordoned{}}, "LOST_PLACE", "hold h has lost a place, since the node is cordoned",
			"the pod is scheduled as if it had no hold; to reserve resources on another node, run 'headroom release h' and take the hold again"},
		{diagnosis.NoExporter{}, "NO_EXPORTER", "no exporter reports, so advice rests on node totals", "run headroom-exporter"},
		{diagnosis.NoExporter{HasNUMATotals: true},
			"NO_EXPORTER", "no exporter reports, so advice rests on a NodeResourceTopology", "run headroom-exporter"},
		{diagnosis.StaleReport{}, "STALE_REPORT", "the exporter has stopped reporting", "check that it runs"},
		{diagnosis.NameClash{},
			"NAME_CLASH", "more than one exporter reports under the node's name, so none of their reports is used", "give each exporter"},
		{diagnosis.UnknownNode{}, "UNKNOWN_NODE", "an exporter reports a node that the cluster lacks", "set its --node-name"},
		{diagnosis.FailedSource{Source: "pci", Message: "denied"}, "FAILED_SOURCE", "source pci fails: denied", "mount the host's /sys"},
		{diagnosis.FailedSource{Source: "new", Message: "denied"}, "FAILED_SOURCE", "source new fails: denied", "see the exporter's log"},
		{diagnosis.KubeletNotSeen{}, "FAILED_SOURCE", "the exporter sees no kubelet, though the node has one", "run the exporter as root"},
		{diagnosis.UnreadablePolicy{Doubt: reason.PolicyUnread{}},
			"UNREADABLE_POLICY", wording.Doubt(reason.PolicyUnread{}), "give the exporter --kubelet-url"},
		{diagnosis.NotModelled{Doubt: reason.UnevenCores{}}, "NOT_MODELLED", wording.Doubt(reason.UnevenCores{}), "expect MAY_FAIL"},
	} {
		problems := []diagnosis.Problem{{Cause: test.cause, Nodes: []string{"a"}}}
		got := DiagnoseResponse(diagnosis.Diagnosis{Problems: problems}).GetProblems()[0]
		worded := got.GetMessage() == test.message && strings.HasPrefix(got.GetFix(), test.fixStart)
		if !worded || got.GetKind().String() != "PROBLEM_KIND_"+test.kind || !slices.Equal(got.GetNodes(), []string{"a"}) {
			t.Errorf("%#v: got %v", test.cause, got)
		}
	}
}
