package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestRefusingGate(t *testing.T) {
	// The node has 30 CPUs to give, and at most 16 on one NUMA node.
	for name, test := range map[string]struct {
		policy, object, request string
		want                    placement.Gate
	}{
		"a pod that fits":                 {request: pod(16, 0, "")},
		"too wide for a NUMA node":        {request: pod(20, 0, ""), want: placement.GateKubelet},
		"too large for the node":          {request: pod(40, 0, ""), want: placement.GateScheduler},
		"too large for a node it names":   {request: pod(40, 0, `node_name: "a"`), want: placement.GateKubelet},
		"a selector that matches nothing": {request: pod(2, 0, `node_selector {key: "a" value: "b"}`), want: placement.GateScheduler},
		"the third pod has no NUMA node":  {request: pod(10, 0, "count: 3"), want: placement.GateKubelet},
		"the fourth pod has no room":      {request: pod(10, 0, "count: 4"), want: placement.GateScheduler},
		"past a quota":                    {object: scenario.Quota("pods: 0"), request: pod(2, 0, ""), want: placement.GateAPIServer},
		"only a demanded alignment":       {policy: "best-effort", request: pod(20, 0, "") + "options {alignment: ALIGNMENT_SINGLE_NUMA}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleetOf(t, node("a", test.policy))
			if test.object != "" {
				scenario.AddObjects(f, test.object)
			}
			r := request(t, placement.Fleet{Snapshot: f.Snapshot()}, test.request)
			advice := must(placement.Advise(t.Context(), r))
			if got := must(placement.RefusingGate(t.Context(), r, advice)); got != test.want {
				t.Errorf("got gate %d, want %d, for %+v", got, test.want, advice.Rejections)
			}
		})
	}
}

func TestGrantsAreUnknownWithoutTheKubeletsState(t *testing.T) {
	unknownPolicy := node("a", "")
	unknownPolicy.Kubelet.Policy = &headroomv1.KubeletPolicy{}
	totalsOnly := scenario.Fleet(scenario.Node("a"))
	for name, test := range map[string]struct {
		advice *headroomv1.Advice
		want   bool
	}{
		"a modelled kubelet": {advise(t, fleetOf(t, node("a", "")), pod(2, 0, "")), false},
		"an unknown policy":  {advise(t, fleetOf(t, unknownPolicy), pod(2, 0, "")), true},
		"no exporter":        {advise(t, totalsOnly, pod(2, 0, "")), true},
	} {
		if got := test.advice.GetPlacements()[0].GetGrantsUnknown(); got != test.want {
			t.Errorf("%s: got %t in %v", name, got, test.advice)
		}
	}
}
