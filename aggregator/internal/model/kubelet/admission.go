package kubelet

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// These limits bound one decision. maxSteps counts steps of the search among sets of NUMA nodes, and maxStates counts
// the states that random picks of devices lead to.
const (
	maxSteps  = 1_000_000
	maxStates = 4096
)

// admission runs one pod through the resource managers in all possible states at once.
type admission struct {
	PossibleStates
	Options
	pod *Pod
	// arrival is set if the pod is one of the node's pending arrivals, and is zero for a new pod.
	arrival Arrival
	steps   *budget.Steps

	// spans holds, for each container, the most NUMA nodes that it needs in any state.
	spans []int
	// varies is set when the kubelet has more than one way to pick devices.
	varies        bool
	tooManyStates bool
	// cpuManagerFault is set when a bug in the real CPU Manager would make it fail or hang.
	cpuManagerFault bool
	// randomResources lists the resources whose random pick of devices affects what follows.
	randomResources []string

	// refusals has one refusal for each reason, and refusedSteps explains the first.
	refusals     []reason.Refusal
	refusedSteps []reason.Step
	// refusedUnder marks each set of assumptions under which some state refused the pod.
	refusedUnder [assumptionsLimit]bool
}

func newAdmission(ps PossibleStates, p *Pod, opts Options) *admission {
	return &admission{
		PossibleStates: ps,
		Options:        opts,
		pod:            ps.node.podForManagers(p),
		steps:          budget.Of(maxSteps),
		spans:          make([]int, len(p.containers)),
	}
}

// run admits the containers in order, and drops each state that refuses one of them.
func (a *admission) run() Decision {
	states := slices.Clone(a.states)
	for i := range states {
		states[i].commonNodes = a.node.topology.Nodes
	}
	if a.grantsToWholePod() {
		states = a.filter(states, a.admitWholePod)
	} else {
		states = a.admitContainers(states)
	}

	if a.tooManyStates || a.steps.Exhausted() {
		return a.unpredictable(reason.TooManyKubeletChoices{})
	}
	if a.cpuManagerFault {
		return a.unpredictable(reason.CPUManagerFault{})
	}
	if len(states) == 0 {
		return noFit(a.refusals, a.refusedSteps)
	}
	return a.admitted(states)
}

func (a *admission) admitContainers(states []managerState) []managerState {
	if a.node.podScope {
		states = a.filter(states, func(state *managerState) *reason.Refusal { return a.align(state, a.pod.peak) })
	}
	for i, c := range a.pod.containers {
		states = a.filter(states, func(state *managerState) *reason.Refusal {
			state.grants = append(slices.Clip(state.grants), Grant{Container: c.Name})
			if a.node.podScope {
				return nil
			}
			return a.align(state, c)
		})
		states = a.grant(states, i)
	}
	return states
}

// filter applies a step to each state, and returns the states in which the step does not refuse the pod.
func (a *admission) filter(states []managerState, step func(*managerState) *reason.Refusal) []managerState {
	kept := states[:0]
	for i := range states {
		refusal := step(&states[i])
		if refusal != nil {
			a.refuse(&states[i], *refusal)
			continue
		}
		kept = append(kept, states[i])
	}
	return kept
}

// refuse records that a state refuses the pod.
func (a *admission) refuse(state *managerState, r reason.Refusal) {
	if len(a.refusals) == 0 {
		a.refusedSteps = state.steps
	}
	a.refusedUnder[state.assumptions] = true
	if !slices.ContainsFunc(a.refusals, func(other reason.Refusal) bool { return other.KubeletReason == r.KubeletReason }) {
		a.refusals = append(a.refusals, r)
	}
}

// admitted returns the decision for a pod that was admitted in the given states.
func (a *admission) admitted(states []managerState) Decision {
	first := states[0]
	decision := Decision{
		Grants:   slices.Clone(first.grants),
		Varies:   a.varies,
		Refusals: a.refusals,
		Steps:    first.steps,
		Next:     a.PossibleStates,
	}
	for i := range decision.Grants {
		decision.Grants[i].Span = max(1, a.spans[i])
	}
	if len(a.refusals) > 0 {
		decision.Doubts = append(decision.Doubts, a.explainUncertainty(states))
	}
	unlocated := slices.IndexFunc(states, func(state managerState) bool { return state.unlocatedResource != "" })
	if unlocated >= 0 {
		decision.Doubts = append(decision.Doubts, reason.SlotLocationUnknown{Resource: states[unlocated].unlocatedResource})
	}
	for i := range states {
		if !decision.Varies {
			decision.Varies = !slices.EqualFunc(first.grants, states[i].grants, samePlace)
		}
		if a.MorePodsFollow {
			a.finishPod(&states[i])
		}
		states[i].podProgress = podProgress{}
	}
	decision.Next.states = distinctStates(states)
	return decision
}

func samePlace(a, b Grant) bool {
	return a.CPUs.Equal(b.CPUs) && a.MemoryNodes == b.MemoryNodes && a.Nodes == b.Nodes
}

// finishPod moves a state on to the time when the pod's init containers have ended.
func (a *admission) finishPod(state *managerState) {
	state.cpus = cpu.State{Free: state.cpus.Free}
	if a.node.HasPendingChanges() {
		a.addReleasesOfPod(state)
	} else if a.node.memory != nil {
		state.memory = a.node.memory.Started(state.memory)
	}
	state.devices = slices.Clone(state.devices)
	for i := range state.devices {
		state.devices[i] = state.devices[i].Started()
	}
}

// explainUncertainty returns the doubt that says why some states admit the pod and others do not.
func (a *admission) explainUncertainty(admitted []managerState) reason.Doubt {
	refusal := a.refusals[0]
	if a.node.HasPendingChanges() {
		return reason.DependsOnPendingPods{Refusal: refusal}
	}
	if slices.ContainsFunc(admitted, func(state managerState) bool { return a.refusedUnder[state.assumptions] }) {
		return reason.RandomDevicePick{Resources: reason.ListOf(a.randomResources...), Refusal: refusal}
	}
	refused := assumptions(slices.Index(a.refusedUnder[:], true))
	differing := refused ^ admitted[0].assumptions
	return reason.DependsOnUnreported{
		KubeletVersion:   differing&versionDependent != 0,
		UnhealthyDevices: differing&hiddenDevicesAreLocal != 0,
		Refusal:          refusal,
	}
}

// cpuManager returns the node's CPU Manager under a state's assumptions.
func (a *admission) cpuManager(state *managerState) cpu.Manager {
	m := *a.node.cpu
	m.EvenCacheShares = state.assumptions&evenCacheShares != 0
	return m
}

// memoryManager returns the node's Memory Manager under a state's assumptions.
func (a *admission) memoryManager(state *managerState) memory.Manager {
	m := *a.node.memory
	m.MixesGroups = state.assumptions&mixesGroups != 0
	return m
}
