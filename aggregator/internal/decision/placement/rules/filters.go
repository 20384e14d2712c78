package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Filters is every rule that applies to one pod. It is not safe for concurrent use.
type Filters struct {
	cluster *Cluster
	list    []Filter
	// indexed has those filters of list that are indexed.
	indexed []IndexedFilter
	// suspects is the nodes that some filter may refuse or doubt. It is nil until a pass over all nodes needs it.
	suspects *index.NodeSet
}

// PreFilter prepares every rule for one pod.
func PreFilter(cluster *Cluster, pod *workload.PodSet) *Filters {
	filters := &Filters{cluster: cluster}
	for _, rule := range all {
		filter := rule.PreFilter(cluster, pod)
		if filter == nil {
			continue
		}
		filters.list = append(filters.list, filter)
		if indexed, isIndexed := filter.(IndexedFilter); isIndexed {
			filters.indexed = append(filters.indexed, indexed)
		}
	}
	return filters
}

// AllIndexed reports whether every filter is an IndexedFilter. A node's result then holds for any number of copies of the pod.
func (f *Filters) AllIndexed() bool { return len(f.indexed) == len(f.list) }

// Filter applies the rules to one node. It returns the first refusal, or else all doubts.
func (f *Filters) Filter(node NodeInfo) Result {
	var combined Result
	for _, filter := range f.list {
		result := filter.Filter(node)
		if result.Refusal != nil {
			return Result{Refusal: result.Refusal}
		}
		combined.Doubts = append(combined.Doubts, result.Doubts...)
	}
	return combined
}

// Suspects returns every node with no pods assumed on it that some rule may refuse or doubt. It must not be called
// unless AllIndexed. The caller must not change the set.
func (f *Filters) Suspects() *index.NodeSet {
	if f.suspects != nil {
		return f.suspects
	}
	nodes := f.cluster.Index
	f.suspects = nodes.EmptySet()
	for _, filter := range f.indexed {
		f.suspects.InPlaceUnion(filter.Suspects(nodes))
	}
	return f.suspects
}
