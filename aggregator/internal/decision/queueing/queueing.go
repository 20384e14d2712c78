// Package queueing says what Kueue would do with a workload: which flavors it gets, or what it waits for.
// It reads only Kueue's objects. Whether nodes have room is for package placement to say.
//
//	queueing.go      the question and the answer
//	ledger.go        who holds which quota
//	quotatree.go     nominal quota, borrowing and lending in a tree of cohorts
//	admit.go         the checks of the queues, and the order of waiting workloads
//	flavors.go       the search for each pod set's flavors
//	flavorchoice.go  the choice among the flavors of one resource group
//	suitability.go   whether a flavor suits a pod set
//	preemption.go    whether preemption may free enough quota
//	admitted.go      workloads that have their quota already
//	copies.go        many like workloads, such as the pods of a Deployment
package queueing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// Workload is pods that Kueue admits together.
type Workload struct {
	Namespace string
	// Queue names a LocalQueue.
	Queue string
	// PriorityClass names a WorkloadPriorityClass. If it is empty, the workload has the priority of its pods.
	PriorityClass string
	PodSets       []PodSet
	// Existing is the workload's own object if that waits in the queue already. It has the workload's place in line.
	Existing *kueue.Workload
	// HasPlace reports whether the nodes of some flavors have a place for the pods. It is asked only
	// if one of the flavors is topology-aware, since Kueue looks at no node otherwise. Nil means that they have.
	HasPlace func(flavors []string) bool
}

// PodSet is some like pods of a workload.
type PodSet struct {
	// Pod has the API server's defaults. Its own Count is not read.
	Pod   *workload.PodSet
	Count int
	// WantsTopology is set when the pods ask for topology-aware scheduling. Levels has the node labels that they name.
	WantsTopology bool
	Levels        []string
	// Group is empty, or joins the pod sets that must get the same flavors.
	Group string
}

// requestsOf returns what one pod takes of a quota.
func requestsOf(pod *workload.PodSet) amount.Map {
	totals, _ := pod.Totals()
	requests := amount.Map{}
	for name, quantity := range totals {
		if !amount.IsClass(string(name)) {
			requests[string(name)] = amount.Of(string(name), quantity)
		}
	}
	return requests
}

// Decision is what Kueue would do with a workload.
type Decision struct {
	// ClusterQueue is empty if the LocalQueue is not known.
	ClusterQueue string
	// Refusal is nil unless the workload is sure to wait.
	Refusal reason.Cause
	Doubts  []reason.Doubt
	// Assignments has one entry for each pod set. It is nil if the workload waits, or if its flavors are unknown.
	Assignments []Assignment
	Borrows     bool
	// AlreadyAdmitted is set when the workload has its quota already.
	AlreadyAdmitted bool
	// NoPlace is set when the workload has quota, but HasPlace refused all flavors that have enough.
	// The assignments are then those that Kueue tries first.
	NoPlace bool
	// MayGetRoom is nil unless room may be made for the pods, by preemption or by an admission check that adds nodes.
	MayGetRoom reason.Doubt

	// usage is the quota that the workload would take.
	usage kueue.Amounts
}

// Flavors returns the names of the flavors that any pod set gets, in order.
func (d *Decision) Flavors() []string { return flavorNames(d.Assignments) }

// IsTopologyAware reports whether Kueue chooses the nodes of any of the pods.
func (d *Decision) IsTopologyAware() bool { return anyTopologyAware(d.Assignments) }

func flavorNames(assignments []Assignment) []string {
	var names []string
	for _, assignment := range assignments {
		for _, flavor := range assignment.Flavors {
			names = append(names, flavor.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func anyTopologyAware(assignments []Assignment) bool {
	return slices.ContainsFunc(assignments, func(a Assignment) bool { return a.Topology != "" })
}

// Assignment is the flavors of one pod set.
type Assignment struct {
	// Flavors has one flavor for each resource group that the pods take something from.
	Flavors []*kueue.ResourceFlavor
	// Topology is empty unless one of the flavors is topology-aware.
	Topology string
	// levelLabels has the node labels of the topology's levels. Kueue uses only the nodes that have all of them.
	levelLabels []string
}

// Apply returns a pod's spec with the node selector and the tolerations that Kueue adds when it admits the pod.
func (a Assignment) Apply(spec model.PodSpec) *model.PodSpec {
	for _, flavor := range a.Flavors {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, flavor.NodeLabels)
		spec.Tolerations = slices.Concat(spec.Tolerations, flavor.Tolerations)
	}
	if len(a.levelLabels) == 0 {
		return &spec
	}
	var hasLevels []corev1.NodeSelectorRequirement
	for _, label := range a.levelLabels {
		hasLevels = append(hasLevels, corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpExists})
	}
	if len(spec.NodeAffinity) == 0 {
		spec.NodeAffinity = []corev1.NodeSelectorTerm{{MatchExpressions: hasLevels}}
		return &spec
	}
	spec.NodeAffinity = slices.Clone(spec.NodeAffinity)
	for i, term := range spec.NodeAffinity {
		matchesNoNode := len(term.MatchExpressions)+len(term.MatchFields) == 0
		if !matchesNoNode {
			spec.NodeAffinity[i].MatchExpressions = slices.Concat(term.MatchExpressions, hasLevels)
		}
	}
	return &spec
}
