// Package rules holds the rules for which nodes a pod may go to, and which it prefers, one rule in each file.
// What a node has free is not a rule: package nodefit decides that, after every rule has passed.
//
// To add a rule, write its file and its test, and add one line to the list in this file.
package rules

import (
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// all is the rules in the order in which they run. A node is refused for the first rule that it breaks.
var all = []Rule{
	Admitted{},
	Queue{},
	ResourceQuota{},
	VolumeObjects{},
	NodeExists{}, // This rule must come before all that read a node, because those take the node to exist.
	NodeName{},
	NeedsKubelet{},
	NodeUnschedulable{},
	TaintToleration{},
	WatchCurrent{},
	NodeConditions{},
	NodeAffinity{},
	NodePorts{},
	NodeDeclaredFeatures{},
	GPUSharing{},
	VGPUCards{},
	CardAmounts{},
	NominatedPods{},
	NodeVolumeLimits{},
	VolumeBinding{},
	VolumeRestrictions{},
	PodTopologySpread{},
	PodAffinity{},
	PodAntiAffinity{},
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

// CountingFilter is a Filter whose result on one node depends on the pods of other nodes.
// It is asked about a node only once that node has room for the pod.
type CountingFilter interface {
	Filter
	// Count adds a pod to the fleet with a delta of 1, and takes it out again with -1.
	Count(pod PlacedPod, delta int)
}

// Gate is a CountingFilter whose result is the same on every node. It does not read its NodeInfo.
type Gate interface {
	CountingFilter
	isGate()
}

// filterList lets one rule return several filters. Each of them is then asked on its own.
type filterList []Filter

// Filter returns the first refusal, or else all doubts.
func (list filterList) Filter(node NodeInfo) Result { return firstRefusal(list, node) }

// asFilter returns nil for an empty list.
func (list filterList) asFilter() Filter {
	if len(list) == 0 {
		return nil
	}
	return list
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

// Verdict returns the best verdict that a pod can have with this result.
func (r Result) Verdict() reason.Verdict {
	switch {
	case r.Refusal != nil:
		return reason.NoFit
	case r.Doubts != nil:
		return reason.MayFail
	}
	return reason.Fits
}

// Ineligible reports whether the node would refuse the pod even if all of the node's pods ended.
func (r Result) Ineligible() bool { return r.Refusal != nil && r.Refusal.Permanent }

// ineligible returns a refusal that holds however empty the node is, for a rule that only the scheduler applies.
func ineligible(cause reason.Cause) Result {
	return Result{Refusal: &reason.Refusal{Cause: cause, Permanent: true}}
}

// refused returns a refusal that other pods are the cause of.
func refused(cause reason.Cause) Result { return Result{Refusal: &reason.Refusal{Cause: cause}} }

func doubted(doubt reason.Doubt) Result { return Result{Doubts: []reason.Doubt{doubt}} }

// namesNode reports whether a pod has spec.nodeName. No scheduler sees such a pod, so only the kubelet's rules apply to it.
func namesNode(pod *workload.PodSet) bool { return pod.Spec.NodeName != "" }
