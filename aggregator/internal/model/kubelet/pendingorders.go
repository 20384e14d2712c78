package kubelet

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// reachableStates is every state in which a new pod may find a node that has pending changes.
type reachableStates struct {
	// states has the most likely state first, in which all arrivals have come and nothing has been released.
	states []managerState
	// safe is set for each of the pending arrivals that is admitted in every order.
	safe []bool
	// doubts says why states is empty.
	doubts []reason.Doubt
}

// orderSearch applies the remaining arrivals and releases to states in every possible order.
type orderSearch struct {
	PossibleStates
	// states is every state found so far, and seen holds their keys.
	states []managerState
	seen   map[string]bool
	// safe marks the arrivals that must be admitted. The search does not continue from a state that refuses one.
	safe []bool
	// refused marks the arrivals that some state refused.
	refused []bool
	// doubts is set when the search had to give up.
	doubts []reason.Doubt
}

// tryEveryOrder finds every state that the remaining changes can lead to from the given states.
func (ps PossibleStates) tryEveryOrder(from []managerState, safe []bool) *orderSearch {
	search := &orderSearch{
		PossibleStates: ps,
		seen:           map[string]bool{},
		safe:           safe,
		refused:        make([]bool, len(safe)),
	}
	search.alignment = Alignment{} // The arrivals demand no alignment.
	for _, state := range from {
		search.add(state)
	}
	for next := 0; next < len(search.states) && search.doubts == nil; next++ {
		state := search.states[next]
		for i, r := range state.releases {
			sameAsPrevious := i > 0 && r.key == state.releases[i-1].key
			if !sameAsPrevious {
				search.add(search.afterRelease(state, i))
			}
		}
		for i, waiting := range state.waiting {
			if waiting > 0 {
				search.admitArrival(state, i)
			}
		}
	}
	return search
}

// admitArrival adds the states that follow when one pod of the pending arrivals at an index reaches the kubelet.
func (search *orderSearch) admitArrival(state managerState, index int) {
	arrival := search.node.pending.arrivals[index]
	state.waiting = slices.Clone(state.waiting)
	state.waiting[index]--
	ps := search.PossibleStates
	ps.states = []managerState{state}
	a := newAdmission(ps, arrival.Pod, Options{MorePodsFollow: true})
	a.arrival = arrival.Arrival
	decision := a.run()
	if decision.Verdict != reason.NoFit && decision.Grants == nil {
		search.doubts = decision.Doubts
		return
	}
	for _, after := range decision.Next.states {
		search.add(after)
	}
	refused := decision.Refusals != nil
	if refused {
		search.refused[index] = true
	}
	// The node may also go on without the pod.
	mustBeAdmitted := arrival.Past || search.safe[index]
	if arrival.MayNotStay || refused && !mustBeAdmitted {
		search.add(state)
	}
}

func (search *orderSearch) add(state managerState) {
	key := state.key()
	switch {
	case search.seen[key]:
	case len(search.states) == maxStates:
		search.doubts = []reason.Doubt{reason.TooManyPendingPods{}}
	default:
		search.seen[key] = true
		search.states = append(search.states, state)
	}
}

// outstandingArrivals counts the pods that have yet to arrive in a state and that will stay.
func (ps PossibleStates) outstandingArrivals(state managerState) (count int) {
	for i, waiting := range state.waiting {
		if !ps.node.pending.arrivals[i].MayNotStay {
			count += waiting
		}
	}
	return count
}

// isReadyForNewPod reports whether a state includes every change that must come before a new pod.
func (ps PossibleStates) isReadyForNewPod(state managerState) bool {
	for i, waiting := range state.waiting {
		if waiting > 0 && ps.node.pending.arrivals[i].Past {
			return false
		}
	}
	return !slices.ContainsFunc(state.releases, func(r *release) bool { return r.past })
}

// likeliestFirst sorts states so that those with the fewest outstanding arrivals come first, and among those the
// states that have released the least.
func (ps PossibleStates) likeliestFirst(states []managerState) []managerState {
	slices.SortStableFunc(states, func(a, b managerState) int {
		return cmp.Or(ps.outstandingArrivals(a)-ps.outstandingArrivals(b), len(b.releases)-len(a.releases))
	})
	return states
}

// findReachableStates returns the states in which a new pod may find the node.
func (ps PossibleStates) findReachableStates() reachableStates {
	search := ps.tryEveryOrder(ps.states, make([]bool, len(ps.node.pending.arrivals)))
	if search.doubts != nil {
		return reachableStates{doubts: search.doubts}
	}
	states := slices.DeleteFunc(search.states, func(state managerState) bool { return !ps.isReadyForNewPod(state) })
	if len(states) == 0 {
		return reachableStates{doubts: []reason.Doubt{reason.RunningPodHasNoRoom{}}}
	}
	reachable := reachableStates{states: ps.likeliestFirst(slices.Clone(states))}
	for i, arrival := range ps.node.pending.arrivals {
		reachable.safe = append(reachable.safe, !arrival.MayNotStay && !search.refused[i])
	}
	return reachable
}

// admitWithPendingChanges tries a pod at each point of each order of the pending changes. An outcome counts as a
// refusal if the pod is admitted, but an arrival that was safe without the pod is then refused.
func (ps PossibleStates) admitWithPendingChanges(pod *Pod, opts Options) Decision {
	findReachable := ps.node.pending.reachable
	if ps.byRoot {
		findReachable = ps.node.pending.reachableByRoot
	}
	reachable := findReachable()
	if reachable.doubts != nil {
		return ps.unpredictable(reachable.doubts...)
	}
	if !ps.includesPending {
		ps.states = reachable.states
		ps.includesPending = true
	}
	if !opts.MorePodsFollow {
		opts.MorePodsFollow = slices.ContainsFunc(ps.states, func(state managerState) bool { return ps.outstandingArrivals(state) > 0 })
	}
	decision := newAdmission(ps, pod, opts).run()
	if decision.Grants == nil || !opts.MorePodsFollow {
		return decision
	}

	search := ps.tryEveryOrder(decision.Next.states, reachable.safe)
	if search.doubts != nil {
		return ps.unpredictable(search.doubts...)
	}
	decision.Next.states = ps.likeliestFirst(search.states)
	if ps.outstandingArrivals(decision.Next.states[0]) > 0 {
		// No order admits both the pod and all of the arrivals.
		if decision.Refusals == nil {
			decision.Refusals = []reason.Refusal{{Cause: reason.DisplacesPendingPod{}}}
		}
		return noFit(decision.Refusals, decision.Steps)
	}
	if decision.Doubts == nil && search.refusedSafeArrival() {
		decision.Doubts = []reason.Doubt{reason.MayDisplacePendingPod{}}
	}
	return decision
}

func (search *orderSearch) refusedSafeArrival() bool {
	for i, refused := range search.refused {
		if refused && search.safe[i] {
			return true
		}
	}
	return false
}
