package capacity

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// ScopeCause groups the demand of waiting work by why it waits.
const ScopeCause = "cause"

// Demand is what some pods request, by the names and in the units of Figures.
type Demand map[string]float64

// Add adds another demand.
func (d Demand) Add(other Demand) {
	for resource, n := range other {
		d[resource] += n
	}
}

// DemandOf returns what so many copies of a pod request. Devices count under the resource or class that the pod names.
// A request with alternatives counts as its first, and a request for all matching devices has no amount.
func DemandOf(pod *workload.PodSet, count int) Demand {
	demand := Demand{amount.Pods: float64(count)}
	totals, _ := pod.Totals()
	for name, requested := range workload.Amounts(totals) {
		if requested > 0 && (amount.IsNative(name) || amount.IsExtended(name)) {
			demand[name] += toFigureUnits(name, requested) * float64(count)
		}
	}
	for _, request := range pod.Requests {
		// The request of a claim that has its devices already has no choices.
		if len(request.Choices) == 0 {
			continue
		}
		first := request.Choices[0]
		if first.Class == nil || first.All {
			continue
		}
		resource := ResourceOf(first.Class)
		isInTotals := request.Claim == nil && request.Name == resource && amount.IsExtended(resource)
		switch {
		case isInTotals:
		case request.Claim != nil && request.Claim.Shared != "":
			demand[resource] += toDevices(first.Amount)
		default:
			demand[resource] += toDevices(first.Amount) * float64(count)
		}
	}
	return demand
}

// DemandRow is the demand of waiting work for one Key over a period.
type DemandRow struct {
	Key
	Start time.Time
	// Seconds is how much of the period was sampled. Mean is over that time, and Peak is the highest sample.
	Seconds    float64
	Mean, Peak float64
}
