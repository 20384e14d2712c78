package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestNominatedPods(t *testing.T) {
	nominatedTo := func(node string) Cluster {
		return Cluster{NominatedPodsNotOnNodes: []*model.Pod{scenario.Pod("waiting").Priority(10).Nominated(node).Bound()}}
	}
	kept := KeptForNominee{Pod: "default/waiting"}
	checkRule(t, NominatedPods{}, map[string]ruleCase{
		"a pod of a lower priority must leave room":  {node: plainNode, pod: plainPod.Priority(9), cluster: nominatedTo("n"), want: kept},
		"a pod of the same priority must leave room": {node: plainNode, pod: plainPod.Priority(10), cluster: nominatedTo("n"), want: kept},
		"a pod of a higher priority need not":        {node: plainNode, pod: plainPod.Priority(11), cluster: nominatedTo("n"), want: nil},
		"another node is nominated":                  {node: plainNode, cluster: nominatedTo("other"), want: nil},
		"the kubelet knows of no nomination":         {node: plainNode, pod: plainPod.With(`node_name: "n"`), cluster: nominatedTo("n"), want: nil},
	})
}
