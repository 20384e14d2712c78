package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestNominatedPodKeepsItsRoom(t *testing.T) {
	nominee := podList(ranked("waiting", 12, 10).Nominated("a"))
	onlyA := nodeList(nodeA)
	checkAdvice(t, map[string]adviceCase{
		"from a pod of the same priority": {nodes: onlyA, waiting: nominee, pods: podList(ranked("p", 8, 10)), want: reason.NoFit},
		"but no more than it asks for":    {nodes: onlyA, waiting: nominee, pods: podList(ranked("p", 4, 10)), want: reason.Fits, wantPlaces: []string{"p on a"}},
		"not from a higher priority":      {nodes: onlyA, waiting: nominee, pods: podList(ranked("p", 8, 11)), want: reason.Fits, wantPlaces: []string{"p on a"}},
		"not from itself":                 {nodes: onlyA, waiting: nominee, pods: podList(ranked("waiting", 12, 10)), want: reason.Fits, wantPlaces: []string{"waiting on a"}},
		"not from a pod that names the node": {
			nodes:      onlyA,
			waiting:    nominee,
			pods:       podList(ranked("p", 8, 0).With(`node_name: "a"`)),
			want:       reason.Fits,
			wantPlaces: []string{"p on a"},
		},
		"perhaps from a pod whose class is not known": {
			nodes:      onlyA,
			waiting:    nominee,
			fromFiles:  true,
			pods:       podList(scenario.Pod("p").CPUs(8).With(`priority_class: "unknown"`)),
			want:       reason.MayFail,
			wantPlaces: []string{"p on a"},
		},
		"from only the lower of two pods": {
			nodes:      onlyA,
			waiting:    nominee,
			pods:       podList(ranked("high", 2, 11), ranked("low", 8, 1)),
			want:       reason.MayFail,
			wantPlaces: []string{"high on a", "low on a"},
			wantReason: rules.KeptForNominee{Pod: "default/waiting"},
		},
	})
}
