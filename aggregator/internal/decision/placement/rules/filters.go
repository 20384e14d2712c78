package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Filters is every rule that applies to one pod. It is not safe for concurrent use.
type Filters struct {
	cluster *Cluster
	pod     *workload.PodSet
	gates   []Gate
	// local has the filters that read only one node, and indexed has those of them that are indexed.
	local   []Filter
	indexed []IndexedFilter
	// counting has the counting filters that are not gates.
	counting []CountingFilter
	scorers  []scorer
	// suspects is the nodes that some local filter may refuse or doubt. It is nil until a pass over all nodes needs it.
	suspects *index.NodeSet
}

// PreFilter prepares every rule for one pod, and counts the pods that the request has placed before it.
func PreFilter(cluster *Cluster, pod *workload.PodSet) *Filters {
	f := &Filters{cluster: cluster, pod: pod}
	for _, rule := range all {
		f.add(rule.PreFilter(cluster, pod))
	}
	f.scorers = preScore(cluster, pod)
	if len(f.gates)+len(f.counting)+len(f.scorers) > 0 {
		for _, placed := range cluster.Placed {
			f.Count(placed, 1)
		}
	}
	return f
}

func (f *Filters) add(filter Filter) {
	switch filter := filter.(type) {
	case nil:
	case filterList:
		for _, one := range filter {
			f.add(one)
		}
	case Gate:
		f.gates = append(f.gates, filter)
	case CountingFilter:
		f.counting = append(f.counting, filter)
	default:
		f.local = append(f.local, filter)
		if indexed, isIndexed := filter.(IndexedFilter); isIndexed {
			f.indexed = append(f.indexed, indexed)
		}
	}
}

// firstRefusal returns the first refusal of some filters, or else all of their doubts.
func firstRefusal[F Filter](filters []F, node NodeInfo) Result {
	var combined Result
	for _, filter := range filters {
		result := filter.Filter(node)
		if result.Refusal != nil {
			return Result{Refusal: result.Refusal}
		}
		combined.Doubts = append(combined.Doubts, result.Doubts...)
	}
	return combined
}

// Gate returns what keeps one more such pod from starting on any node.
func (f *Filters) Gate() Result { return firstRefusal(f.gates, NodeInfo{}) }

// Filter applies the rules that read only one node.
func (f *Filters) Filter(node NodeInfo) Result { return firstRefusal(f.local, node) }

// AllIndexed reports whether every filter that Filter applies is an IndexedFilter.
// Its result on a node then holds for any number of copies of the pod.
func (f *Filters) AllIndexed() bool { return len(f.indexed) == len(f.local) }

// Suspects returns every node that Filter may refuse or doubt, whatever pods are assumed on it, since no IndexedFilter
// reads those. It must not be called unless AllIndexed. The caller must not change the set.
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
