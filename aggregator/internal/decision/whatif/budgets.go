package whatif

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var budgetKind = new(kubeobject.DisruptionBudget).Kind()

// budgetsAreUnknown reports whether the cluster may have disruption budgets that the fleet lacks, or has in an old state.
func budgetsAreUnknown(fleet placement.Fleet) bool {
	coverage := fleet.Objects.Coverage(budgetKind)
	return coverage == kubeobject.Outdated || fleet.Watching && coverage != kubeobject.Complete
}

// budgetWarnings warns if a fleet was read from files that have no disruption budget.
func budgetWarnings(fleet placement.Fleet) []reason.Warning {
	if fleet.Watching || fleet.Objects.Knows(budgetKind) {
		return nil
	}
	return []reason.Warning{reason.NoBudgetsGiven{}}
}

// budgetsForEviction returns the budgets that the eviction API would ask about a pod.
// With one budget, the eviction counts against it. With several, the API refuses the eviction.
func budgetsForEviction(pod *model.Pod, objects *kubeobject.Store) []*kubeobject.DisruptionBudget {
	if !pod.Disruption.Known || pod.Disruption.NotStarted {
		return nil
	}
	budgets := pod.Budgets(objects)
	if len(budgets) == 1 && pod.NotReady && budgets[0].AllowsUnready {
		return nil
	}
	return budgets
}

// evictionCounts has the number of evictions that count against each budget.
type evictionCounts map[*kubeobject.DisruptionBudget]int

func countEvictions(pods []runningPod, objects *kubeobject.Store) evictionCounts {
	counts := evictionCounts{}
	for _, pod := range pods {
		for _, budget := range budgetsForEviction(pod.Pod, objects) {
			counts[budget]++
		}
	}
	return counts
}

func (c evictionCounts) add(more evictionCounts) {
	for budget, count := range more {
		c[budget] += count
	}
}

// areAllowed reports whether every budget allows its evictions now.
func (c evictionCounts) areAllowed() bool {
	for budget, count := range c {
		if count > budget.Allowed {
			return false
		}
	}
	return true
}

func nameOfBudget(budget *kubeobject.DisruptionBudget) string {
	return budget.Namespace + "/" + budget.Name
}
