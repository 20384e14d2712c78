package rules

import "github.com/headroom/headroom/aggregator/internal/model/workload"

// Admitted refuses a pod that the API server refuses for its LimitRanges, classes or namespace.
type Admitted struct{}

// PreFilter applies to such a pod.
func (Admitted) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if pod.Refusal == nil {
		return nil
	}
	return fixedGate{result: ineligible(pod.Refusal)}
}

// fixedGate has the same result however many pods are placed.
type fixedGate struct{ result Result }

func (g fixedGate) Filter(NodeInfo) Result { return g.result }
func (fixedGate) Count(PlacedPod, int)     {}
func (fixedGate) isGate()                  {}
