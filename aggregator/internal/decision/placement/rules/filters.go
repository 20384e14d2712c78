package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Filters is every rule that applies to one pod. It is not safe for concurrent use.
type Filters struct {
	cluster *Cluster
	list    []Filter
	// suspects is the nodes that some filter may refuse or doubt. It is nil until a pass over all nodes needs it.
	suspects *index.NodeSet
}

// PreFilter prepares every rule for one pod.
func PreFilter(cluster *Cluster, pod *workload.PodSet) *Filters {
	filters := &Filters{cluster: cluster}
	for _, rule := range all {
		if filter := rule.PreFilter(cluster, pod); filter != nil {
			filters.list = append(filters.list, filter)
		}
	}
	return filters
}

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

// FilterRow is Filter for a node with no pods assumed on it. It uses the index to skip the nodes that no rule has anything against.
func (f *Filters) FilterRow(row *index.Row) Result {
	if row.Number != index.NoNumber {
		if f.suspects == nil {
			f.suspects = f.findSuspects()
		}
		if !f.suspects.Test(uint(row.Number)) {
			return Result{}
		}
	}
	return f.Filter(f.cluster.NodeInfo(row.Name, row.Node))
}

func (f *Filters) findSuspects() *index.NodeSet {
	nodes := f.cluster.Index
	suspects := nodes.None()
	for _, filter := range f.list {
		indexed, isIndexed := filter.(IndexedFilter)
		if !isIndexed {
			return nodes.All()
		}
		suspects.InPlaceUnion(indexed.Suspects(nodes))
	}
	return suspects
}
