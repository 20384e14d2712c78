package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file has the methods of Filters for the rules that count the pods of other nodes.

// domainFilter is a CountingFilter that goes by topology domains. It has one kind of refusal.
type domainFilter interface {
	CountingFilter
	// verdictAt is a quick form of Filter.
	verdictAt(node int) reason.Verdict
	// laterPodsCanSatisfy reports whether placing more pods can lift a refusal.
	laterPodsCanSatisfy() bool
	// affectsOtherNodes reports whether a replica on one node changes the result on another.
	affectsOtherNodes() bool
}

// Counts reports whether any rule but the gates counts the pods of other nodes.
func (f *Filters) Counts() bool { return len(f.counting) > 0 }

// HasGates reports whether Gate can return anything.
func (f *Filters) HasGates() bool { return len(f.gates) > 0 }

// FilterCounted applies the rules that count the pods of other nodes. The node must have passed Filter.
func (f *Filters) FilterCounted(node NodeInfo) Result { return firstRefusal(f.counting, node) }

// Counted is the outcome of FilterCounted without its reasons.
type Counted struct {
	Verdict reason.Verdict
	// RefusingFilter numbers the filter that refuses, from 1. Nodes with the same RefusingFilter have the same kind of refusal. It is 0 if that is not known.
	RefusingFilter int
	// LaterPodsCanSatisfy is set on a refusal that more pods can lift.
	LaterPodsCanSatisfy bool
}

// CountedAt is a quick form of FilterCounted.
func (f *Filters) CountedAt(node int) Counted {
	counted := Counted{Verdict: reason.Fits}
	for i, filter := range f.counting {
		byDomain, isByDomain := filter.(domainFilter)
		var verdict reason.Verdict
		if isByDomain {
			verdict = byDomain.verdictAt(node)
		} else {
			verdict = filter.Filter(f.cluster.NodeAt(node)).Verdict()
		}
		switch {
		case verdict == reason.NoFit && isByDomain:
			return Counted{Verdict: verdict, RefusingFilter: i + 1, LaterPodsCanSatisfy: byDomain.laterPodsCanSatisfy()}
		case verdict == reason.NoFit:
			return Counted{Verdict: verdict}
		case verdict == reason.MayFail:
			counted.Verdict = verdict
		}
	}
	return counted
}

// Place returns one more replica of the pod on a node, with the volumes that it would get there. It does not count that replica.
func (f *Filters) Place(node int) PlacedPod {
	placed := PlacedPod{PodOnNode: index.PodOnNode{Pod: f.pod.Pod, Node: node}, Set: f.pod}
	for _, filter := range f.counting {
		if volumes, isVolumes := filter.(*bindingFilter); isVolumes {
			placed.bindings, _ = volumes.bind(f.cluster.NodeAt(node), volumes.claims)
		}
	}
	return placed
}

// Count adds a pod to the fleet with a delta of 1, and takes it out again with -1.
func (f *Filters) Count(pod PlacedPod, delta int) {
	for _, gate := range f.gates {
		gate.Count(pod, delta)
	}
	for _, filter := range f.counting {
		filter.Count(pod, delta)
	}
	for _, s := range f.scorers {
		s.Count(pod, delta)
	}
}

// only returns the filters with only some of the counting filters, and no gates or scorers. The result shares its counts with f.
func (f *Filters) only(keep func(CountingFilter) bool) *Filters {
	some := *f
	some.gates = nil
	some.scorers = nil
	some.counting = slices.DeleteFunc(slices.Clone(f.counting), func(filter CountingFilter) bool { return !keep(filter) })
	return &some
}

// WithoutLiftable returns the filters whose refusals no later pod can lift. What they allow is an upper bound.
func (f *Filters) WithoutLiftable() *Filters {
	return f.only(func(filter CountingFilter) bool {
		byDomain, isByDomain := filter.(domainFilter)
		return !isByDomain || !byDomain.laterPodsCanSatisfy()
	})
}

// spansNodes reports whether a replica on one node changes a filter's result on another.
func spansNodes(filter CountingFilter) bool {
	spanning, tells := filter.(interface{ affectsOtherNodes() bool })
	return tells && spanning.affectsOtherNodes()
}

// OrderIndependent returns sets of the filters, each of which lets the same number of replicas start whichever
// nodes the first replicas go to. Each of those numbers is an upper bound. exact is set if one set has every filter.
//
// The number does not depend on the order when at most one filter affects other nodes.
func (f *Filters) OrderIndependent() (sets []*Filters, exact bool) {
	isLocal := func(filter CountingFilter) bool { return !spansNodes(filter) && !dependsOnOtherPodSets(filter) }
	exact = true
	for _, spanning := range f.counting {
		_, isByDomain := spanning.(domainFilter)
		switch {
		case isLocal(spanning):
		case isByDomain && !dependsOnOtherPodSets(spanning):
			sets = append(sets, f.only(func(filter CountingFilter) bool { return filter == spanning || isLocal(filter) }))
		default:
			exact = false
		}
	}
	if sets == nil {
		sets = []*Filters{f.only(isLocal)}
	}
	return sets, exact && len(sets) == 1
}

// dependsOnOtherPodSets reports whether other pods of the request can make a filter allow more.
func dependsOnOtherPodSets(filter CountingFilter) bool {
	dependent, tells := filter.(interface{ selectsOtherPodSets() bool })
	return tells && dependent.selectsOtherPodSets()
}

// DependsOnOtherPodSets reports whether the pod may fit only once other pods of the request have started.
func (f *Filters) DependsOnOtherPodSets() bool {
	return slices.ContainsFunc(f.counting, dependsOnOtherPodSets)
}

// Choice is a choice that the cluster makes once, and that keeps all of a pod's replicas to some nodes.
type Choice struct {
	// Places has the nodes that each outcome leaves.
	Places []index.Numbers
	// ByProvisioner is set when the choice is made before the scheduler sees the pod, and so without regard to where the pod fits.
	ByProvisioner bool
	// Doubt is the doubt if only some outcomes let the replicas start.
	Doubt reason.Doubt
}

// Choices returns the choices that are still open.
func (f *Filters) Choices() []Choice {
	var choices []Choice
	for _, filter := range f.counting {
		if open, hasChoices := filter.(interface{ choices() []Choice }); hasChoices {
			choices = append(choices, open.choices()...)
		}
	}
	return choices
}

// OnlyGates returns the filters without all that read a node. The result shares its counts with f.
func (f *Filters) OnlyGates() *Filters {
	return &Filters{cluster: f.cluster, pod: f.pod, gates: f.gates}
}
