package placement

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// DefaultAlternatives is how many runners-up an answer has, unless the caller asks for another number.
const DefaultAlternatives = 4

// Query asks where a workload would start.
type Query struct {
	workload.Workload
	Options
	// flavorRoom has what earlier tries at the same query have found of the room in topology-aware flavors.
	flavorRoom map[queuedObject]flavorRoom
}

// Options narrows and shapes an answer.
type Options struct {
	// Candidates is the only nodes to choose from. It is empty for the whole fleet.
	Candidates []string
	Strategy   Strategy
	// Alignment is demanded whatever a node's policy is.
	Alignment kubelet.Alignment
	// Alternatives is how many runners-up to return for the first pod.
	Alternatives int
	// Explain names the node whose decision on the first pod the answer walks through, or is empty.
	Explain string
	// NoPreemption treats every pod as one that never preempts.
	NoPreemption bool
	// LargestMiss searches all nodes for the largest smaller requests that fit, and not only the closest nodes.
	// It is for an answer that someone reads. A search that asks for advice many times should leave it unset.
	LargestMiss bool
}

// Strategy is how to choose among nodes that are otherwise equally good.
type Strategy int

const (
	// Pack chooses the fullest node, which keeps whole nodes free.
	Pack Strategy = iota
	// Spread chooses the emptiest node.
	Spread
	// LeastNUMA chooses the node on which the pod takes the fewest and closest NUMA nodes.
	LeastNUMA
	// LeastFragmentation chooses the node that leaves the least capacity unusable by the fleet's typical pods.
	LeastFragmentation
)

// QueryFor returns the query for some pods with the default options.
func QueryFor(pods ...*model.PodSpec) Query {
	return Query{Workload: workload.Workload{Pods: pods}, Options: Options{Alternatives: DefaultAlternatives}}
}
