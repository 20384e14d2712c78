// Package rules holds the scheduler's rules for which nodes a pod may go to, one rule in each file.
// What a node has free is not a rule: package nodefit decides that, after every rule has passed.
//
// To add a rule, write its file and its test, and add one line to the list in this file.
package rules

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// all is the rules in the order in which they run. A node is refused for the first rule that it breaks.
var all = []Rule{
	NodeExists{}, // This rule must come first, because the others take the node to exist.
	NodeName{},
	NeedsKubelet{},
	NodeUnschedulable{},
	TaintToleration{},
	InterPodAffinity{},
	WatchCurrent{},
	NodeConditions{},
	NodeAffinity{},
	NodePorts{},
}

// Rule is one rule for placing pods.
type Rule interface {
	// PreFilter reads the pod and the cluster once. It returns nil if the rule does not apply to the pod.
	PreFilter(cluster *Cluster, pod *workload.PodSet) Filter
}

// Filter is one rule, prepared for one pod.
type Filter interface {
	// Filter returns what the rule has against one node.
	Filter(node NodeInfo) Result
}

// IndexedFilter is a Filter that can find nodes in the index, so that it need not be asked about each one.
// It must not read NodeInfo.Assumed. A filter that is not indexed is just as exact, and only slower on a large fleet.
type IndexedFilter interface {
	// Suspects returns every node that Filter may refuse or doubt. It may return other nodes too.
	Suspects(nodes *index.Index) *index.NodeSet
}

// Cluster is what rules read about the whole fleet.
type Cluster struct {
	cache.Snapshot
	// A node that was last heard before StaleBefore is stale.
	StaleBefore time.Time
	// Watching is set when the fleet has every Node of a cluster.
	Watching bool
	// Lost says why the cluster's objects may be out of date. It is nil while they are current.
	Lost error
}

// NodeInfo is one node as rules see it.
type NodeInfo struct {
	Name string
	// Node is nil if the fleet has no node of this name.
	Node  *model.Node
	Stale bool
	// PodsWatched is set when a current watch tells which pods the node has.
	PodsWatched bool
	// Assumed is the pods that the same request has already placed on the node.
	Assumed []*workload.PodSet
}

// NodeInfo describes a node, which may be nil, with no pods assumed on it.
func (c *Cluster) NodeInfo(name string, node *model.Node) NodeInfo {
	info := NodeInfo{Name: name, Node: node}
	if node != nil {
		info.Stale = node.StaleAt(c.StaleBefore)
		info.PodsWatched = node.Watched && c.Lost == nil
	}
	return info
}

// Result is what rules have against one node. The zero value lets the pod through.
type Result struct {
	// Refusal is nil unless the pod cannot go to the node.
	Refusal *reason.Refusal
	// Doubts is what could not be checked. Any doubt makes the verdict MAY_FAIL.
	Doubts []reason.Doubt
}

// Passed reports whether the result has neither a refusal nor a doubt.
func (r Result) Passed() bool { return r.Refusal == nil && r.Doubts == nil }

// Ineligible reports whether the node would refuse the pod even if all of the node's pods ended.
func (r Result) Ineligible() bool { return r.Refusal != nil && r.Refusal.Permanent }

// ineligible returns a refusal that holds however empty the node is, for a rule that only the scheduler applies.
func ineligible(cause reason.Cause) Result {
	return Result{Refusal: &reason.Refusal{Cause: cause, Permanent: true}}
}

func doubted(doubt reason.Doubt) Result { return Result{Doubts: []reason.Doubt{doubt}} }

// namesNode reports whether a pod has spec.nodeName. No scheduler sees such a pod, so only the kubelet's rules apply to it.
func namesNode(pod *workload.PodSet) bool { return pod.Spec.NodeName != "" }
