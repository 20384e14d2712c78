package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestAdmitted(t *testing.T) {
	checkRule(t, Admitted{}, map[string]ruleCase{"a pod that the API server accepts": {node: plainNode, want: nil}})

	cluster := &Cluster{Snapshot: scenario.Fleet(plainNode).Snapshot()}
	pod := plainPod.PodSet()
	pod.Refusal = reason.NamespaceTerminating{Namespace: "default"}
	got := PreFilter(cluster, pod).Gate()
	if firstReason(got) != pod.Refusal || !got.Ineligible() {
		t.Errorf("got %#v, want the API server's refusal on every node", firstReason(got))
	}
}
