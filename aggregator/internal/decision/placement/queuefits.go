package placement

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file counts the copies of a queued pod. Each copy is a workload of its own.

// flavorFits is the room that the nodes of some flavors have for a pod, whatever the quota is.
type flavorFits struct {
	PodFits
	filters *rules.Filters
	// copies counts the copies that have been given these flavors.
	copies int
}

// queuedCopies counts copies as Kueue admits them.
type queuedCopies struct {
	total PodFits
	// nodes has each node's room, and admitted how many copies could go to that node by their flavors.
	nodes    map[string]NodeFits
	admitted map[string]NodeFits
}

// countQueuedFits admits copies of a pod, flavor after flavor, until one waits or has no place.
func (r *Request) countQueuedFits(ctx context.Context, pod *podInfo, member *queueMember) (PodFits, error) {
	ledger := r.newLedger()
	room := flavorRoom{}
	w := newQueuedWorkload(member, room)
	w.PodSets = []queueing.PodSet{member.podSet(1)}
	counted := &queuedCopies{total: PodFits{Pod: pod.Name}, nodes: map[string]NodeFits{}, admitted: map[string]NodeFits{}}
	byFlavors := map[string]*flavorFits{}
	for {
		next := ledger.Peek(w)
		if next.Refusal != nil {
			everywhere := r.refuseEverywhere(reason.Refusal{Cause: next.Refusal, Permanent: true})
			return counted.finish(everywhere.rejections()), nil
		}
		key := flavorsKey(next.Flavors())
		if byFlavors[key] == nil {
			fits, err := r.countInFlavors(ctx, pod, member, next)
			if err != nil {
				return PodFits{}, err
			}
			byFlavors[key] = fits
		}
		fits := byFlavors[key]
		sureRoom, possibleRoom := counted.roomIn(fits)
		switch {
		case possibleRoom > 0:
			counted.add(fits, ledger.AdmitRun(w, possibleRoom), sureRoom)
		case next.IsTopologyAware() && !next.NoPlace:
			room[key] = 0
		default:
			return counted.finish(fits.Limits), nil
		}
	}
}

// countInFlavors counts the copies of a pod on the nodes of a decision's flavors.
func (r *Request) countInFlavors(ctx context.Context, pod *podInfo, member *queueMember, decision queueing.Decision) (*flavorFits, error) {
	spec := member.specAfterAdmission(decision, 0)
	spec.Count = 1
	// A gang adds these to the spec that the query has.
	spec.Name = pod.Spec.Name
	spec.Labels = pod.Spec.Labels
	spec.UnknownLabels = pod.Spec.UnknownLabels
	spec.Affinity = pod.Spec.Affinity
	spec.AntiAffinity = pod.Spec.AntiAffinity

	scratch := r.clone()
	scratch.podCount = 0
	scratch.allPods = nil
	inFlavors, err := scratch.preparePod(spec)
	if err != nil {
		return nil, err
	}
	inFlavors.unevaluated = pod.unevaluated
	inFlavors = r.prefilter(inFlavors)
	fits, err := r.countPodFits(ctx, inFlavors, r.countCapacities)
	return &flavorFits{PodFits: fits, filters: inFlavors.filters}, err
}

// roomIn returns how many more copies are sure to have a place in some flavors, and how many may have one.
// Flavors can share nodes, and the scheduler chooses which of those the earlier copies have taken.
func (c *queuedCopies) roomIn(fits *flavorFits) (sureRoom, possibleRoom int) {
	sharedRoom := 0
	for _, node := range fits.Nodes {
		name := node.Node.Name
		c.nodes[name] = node
		if c.admitted[name].Possible > fits.copies {
			sharedRoom += node.Possible
		}
	}
	allRoom := 0
	for _, node := range c.nodes {
		allRoom += node.Possible
	}
	inOtherFlavors := c.total.Possible - fits.copies
	// A ResourceQuota counts the copies of all flavors together.
	allRoom = countCopiesIn(fits.filters.OnlyGates(), []nodeRoom{{copies: allRoom}}, possible, allRoom)
	possibleRoom = min(fits.Possible-fits.copies, allRoom-c.total.Possible)
	if fits.filters.Counts() && inOtherFlavors > 0 {
		// Affinity and spread count the copies of the other flavors too, which fits does not know of.
		return 0, possibleRoom
	}
	return max(0, fits.Sure-fits.copies-min(inOtherFlavors, sharedRoom)), possibleRoom
}

// add counts a run of copies. A copy is sure only if all copies before it are.
func (c *queuedCopies) add(fits *flavorFits, run queueing.Run, sureRoom int) {
	sureCopies := 0
	if c.total.Sure == c.total.Possible && len(run.Doubts) == 0 {
		sureCopies = min(run.Count, sureRoom)
	}
	c.total.Sure += sureCopies
	c.total.Possible += run.Count
	fits.copies += run.Count
	for _, node := range fits.Nodes {
		admitted := c.admitted[node.Node.Name]
		admitted.Sure += sureCopies
		admitted.Possible += run.Count
		if admitted.Doubts == nil {
			admitted.Doubts = run.Doubts
		}
		c.admitted[node.Node.Name] = admitted
	}
}

// finish returns the counts, with no node given more copies than have quota in its flavors.
func (c *queuedCopies) finish(limits []Rejection) PodFits {
	c.total.Limits = limits
	for _, name := range slices.Sorted(maps.Keys(c.admitted)) {
		node := c.nodes[name]
		admitted := c.admitted[name]
		if admitted.Possible < node.Possible && len(limits) > 0 {
			node.Limit = limits[0].Refusal
		}
		node.Sure = min(node.Sure, admitted.Sure)
		node.Possible = min(node.Possible, admitted.Possible)
		node.Doubts = slices.Concat(admitted.Doubts, node.Doubts)
		if node.Sure == node.Possible {
			node.Doubts = nil
		}
		c.total.Nodes = append(c.total.Nodes, node)
	}
	slices.SortFunc(c.total.Nodes, byMostCopies)
	return c.total
}
