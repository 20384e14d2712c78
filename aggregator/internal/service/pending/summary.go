package pending

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// Users choose the names of namespaces and resources, so these limits bound the number of series.
const (
	maxNamespaces = 500
	maxResources  = 50
)

// OtherNamespaces stands for the namespaces past the limit. No namespace can have this name.
const OtherNamespaces = "(other)"

// Summary is the sums of a List that metrics and history keep.
type Summary struct {
	Workloads map[Cause]int
	// Oldest lacks a cause for which no work of a known age waits.
	Oldest map[Cause]time.Time
	// Demand has the scopes fleet, namespace and cause. It always has the fleet's pods, even if none waits.
	Demand map[capacity.Key]float64
	// OmittedResources counts the resources past the limit, which Demand leaves out.
	OmittedResources int
}

// Summarize sums up the list. The namespaces and resources with the most workloads keep their names.
func (l *List) Summarize() Summary {
	byNamespace := map[string]int{}
	byResource := map[string]int{}
	for _, work := range l.Work {
		byNamespace[work.Namespace]++
		for resource := range work.Demand {
			byResource[resource]++
		}
	}
	namespaces := mostFrequent(byNamespace, maxNamespaces)
	resources := mostFrequent(byResource, maxResources)
	// Every workload has pods, but so many other resources may be as frequent.
	resources[amount.Pods] = true
	summary := Summary{
		Workloads:        map[Cause]int{},
		Oldest:           map[Cause]time.Time{},
		Demand:           map[capacity.Key]float64{{Scope: capacity.ScopeFleet, Resource: amount.Pods}: 0},
		OmittedResources: max(0, len(byResource)-len(resources)),
	}
	for _, work := range l.Work {
		if summary.Workloads[work.Cause] == 0 && !work.Since.IsZero() {
			summary.Oldest[work.Cause] = work.Since
		}
		summary.Workloads[work.Cause]++
		namespace := work.Namespace
		if !namespaces[namespace] {
			namespace = OtherNamespaces
		}
		for resource, n := range work.Demand {
			if !resources[resource] {
				continue
			}
			summary.Demand[capacity.Key{Scope: capacity.ScopeFleet, Resource: resource}] += n
			summary.Demand[capacity.Key{Scope: capacity.ScopeNamespace, Resource: resource, Name: namespace}] += n
			summary.Demand[capacity.Key{Scope: capacity.ScopeCause, Resource: resource, Name: CauseNames[work.Cause]}] += n
		}
	}
	return summary
}

// mostFrequent returns the set of at most limit names that have the highest counts.
func mostFrequent(counts map[string]int, limit int) map[string]bool {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	kept := map[string]bool{}
	for _, name := range names[:min(limit, len(names))] {
		kept[name] = true
	}
	return kept
}
