package queueing

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
)

// maxAttempts bounds how often a workload is tried with later flavors. A resource group has at most 64 flavors.
const maxAttempts = 128

// demand is what some pod sets that get the same flavors take of one resource group.
type demand struct {
	// sets has the positions of the pod sets.
	sets    []int
	group   kueue.ResourceGroup
	amounts amount.Map
}

// quotaFit says how near a flavor is to having enough quota. A greater value is nearer.
type quotaFit int

const (
	// neverFits means that the queue could not get enough even by preempting.
	neverFits quotaFit = iota
	// heldByOthers means that the queue could claim enough, but that it may not preempt the workloads that hold the quota.
	heldByOthers
	afterPreemption
	fits
)

// offer is what one flavor has for one demand.
type offer struct {
	flavor string
	fit    quotaFit
	// lenderHeight is 0 if the queue needs only its own quota. Otherwise it is the height of the cohort that lends.
	lenderHeight int
	// shortage is zero if the flavor fits.
	shortage Shortage
}

func (o offer) isBetterThan(other offer) bool {
	if o.fit != other.fit {
		return o.fit > other.fit
	}
	return o.lenderHeight < other.lenderHeight
}

// flavorSearch looks for the flavors of one workload.
type flavorSearch struct {
	*candidate
	// demands has the demands of each group of pod sets, in the order of the pod sets.
	demands [][]*demand
	// onlyOwnLabels compares a pod's node selector only with the label keys of the flavor that is tried, as Kueue 0.19 does.
	// Otherwise the label keys of all flavors in the resource group count, as in Kueue 0.17.
	onlyOwnLabels bool
}

// assignFlavors decides on the workload by its quota alone.
func (c *candidate) assignFlavors() Decision {
	demands, uncovered := c.demands()
	if uncovered != "" {
		return Decision{Refusal: ResourceNotCovered{ClusterQueue: c.queue.Name, Resource: uncovered}}
	}
	decision := (&flavorSearch{candidate: c, demands: demands}).run()
	if !slices.ContainsFunc(c.PodSets, selectsNodes) {
		return decision
	}
	other := (&flavorSearch{candidate: c, demands: demands, onlyOwnLabels: true}).run()
	if slices.Equal(decision.Flavors(), other.Flavors()) {
		return decision
	}
	if decision.Refusal != nil {
		decision = other
	}
	decision.Doubts = append(decision.Doubts, FlavorDependsOnVersion{ClusterQueue: c.queue.Name})
	return decision
}

// podSetGroups returns the positions of the pod sets that get their flavors together.
func (c *candidate) podSetGroups() [][]int {
	var groups [][]int
	positionOf := map[string]int{}
	for i, set := range c.PodSets {
		at, isKnown := positionOf[set.Group]
		if isKnown && set.Group != "" {
			groups[at] = append(groups[at], i)
			continue
		}
		positionOf[set.Group] = len(groups)
		groups = append(groups, []int{i})
	}
	return groups
}

// demands splits the workload's requests by resource group. It also names the first resource that no group covers, if there is one.
func (c *candidate) demands() (demands [][]*demand, uncovered string) {
	for _, sets := range c.podSetGroups() {
		total := amount.Map{}
		pods := 0
		for _, i := range sets {
			pods += c.PodSets[i].Count
			for name, each := range c.requests[i] {
				total[name] += multiply(each, c.PodSets[i].Count)
			}
		}
		var ofSets []*demand
		for _, group := range c.queue.ResourceGroups {
			amounts := takeCovered(total, group, pods)
			if len(amounts) > 0 {
				ofSets = append(ofSets, &demand{sets: sets, group: group, amounts: amounts})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(total)) {
			if total[name] > 0 && !c.ledger.isIgnored(name) {
				return nil, name
			}
		}
		demands = append(demands, ofSets)
	}
	return demands, ""
}

// takeCovered removes from some requests those that a resource group covers, and returns them.
func takeCovered(requests amount.Map, group kueue.ResourceGroup, pods int) amount.Map {
	covered := amount.Map{}
	for _, name := range group.Resources {
		if name == amount.Pods {
			covered[name] = int64(pods)
		} else if requested, isRequested := requests[name]; isRequested {
			covered[name] = requested
		}
		delete(requests, name)
	}
	return covered
}

// run tries the workload until it is admitted. Kueue never goes back on an earlier pod set's flavor within one attempt.
// But it tries a failed workload again at once, and each pod set then begins after the flavor that it had.
func (s *flavorSearch) run() Decision {
	var first Decision
	var startAt map[*demand]int
	for attempt := range maxAttempts {
		var decision Decision
		decision, startAt = s.attempt(startAt)
		if decision.Refusal == nil && !decision.NoPlace {
			return decision
		}
		if attempt == 0 || decision.NoPlace && !first.NoPlace {
			first = decision
		}
		if len(startAt) == 0 {
			break
		}
	}
	return first
}

// attempt gives each demand a flavor, beginning at a position in its resource group. It returns where the next attempt begins.
func (s *flavorSearch) attempt(startAt map[*demand]int) (_ Decision, nextStartAt map[*demand]int) {
	decision := Decision{usage: kueue.Amounts{}, Assignments: make([]Assignment, len(s.PodSets))}
	nextStartAt = map[*demand]int{}
	for _, ofSets := range s.demands {
		stoppedAt := map[*demand]int{}
		for _, d := range ofSets {
			found := s.chooseFlavor(d, startAt[d], decision.usage)
			if found.best.fit < afterPreemption && decision.Refusal == nil {
				decision.Refusal = found.refusal(s.queue.Name)
			}
			if found.best.fit == neverFits {
				return decision, nextStartAt
			}
			s.accept(&decision, d, found)
			if found.next < len(d.group.Flavors) {
				stoppedAt[d] = found.next
			}
		}
		maps.Copy(nextStartAt, stoppedAt)
	}
	if decision.Refusal == nil {
		s.checkTopology(&decision)
	}
	return decision, nextStartAt
}

// accept adds the flavor that was chosen for a demand to a decision.
func (s *flavorSearch) accept(decision *Decision, d *demand, found flavorChoice) {
	flavor := s.flavors[found.best.flavor]
	for name, need := range d.amounts {
		decision.usage[kueue.FlavorResource{Flavor: flavor.Name, Resource: name}] += need
	}
	for _, i := range d.sets {
		// In a group of pod sets, each gets only the flavors of its own resources, and the flavor that places them all.
		takesPods := slices.Contains(d.group.Resources, amount.Pods)
		if takesPods || flavor.Topology != "" || s.requestsAnyOf(i, d.group) {
			decision.Assignments[i] = s.ledger.withFlavor(decision.Assignments[i], flavor)
		}
	}
	decision.Borrows = decision.Borrows || found.best.lenderHeight > 0
	if found.mayPreemptFor != nil {
		doubt := MayPreempt{ClusterQueue: s.queue.Name, Shortage: found.mayPreemptFor.shortage}
		decision.Doubts = append(decision.Doubts, doubt)
		decision.MayGetRoom = doubt
	}
}

func (c *candidate) requestsAnyOf(set int, group kueue.ResourceGroup) bool {
	return slices.ContainsFunc(group.Resources, func(name string) bool {
		_, isRequested := c.requests[set][name]
		return isRequested
	})
}

// checkTopology asks whether a workload that has quota in topology-aware flavors has a place there too.
func (s *flavorSearch) checkTopology(decision *Decision) {
	for i, assignment := range decision.Assignments {
		topologyAware := 0
		for _, flavor := range assignment.Flavors {
			if flavor.Topology != "" {
				topologyAware++
			}
		}
		if topologyAware > 1 || topologyAware == 0 && s.PodSets[i].WantsTopology {
			decision.Refusal = NeedsOneTopologyFlavor{ClusterQueue: s.queue.Name}
			return
		}
	}
	if !decision.IsTopologyAware() {
		return
	}
	decision.NoPlace = s.HasPlace != nil && !s.HasPlace(decision.Flavors())
	if decision.MayGetRoom == nil && s.mayPreemptForRoom(decision.usage) {
		decision.MayGetRoom = MayPreempt{ClusterQueue: s.queue.Name}
	}
}
