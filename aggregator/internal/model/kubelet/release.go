package kubelet

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// remainingChanges is the part of a node's pending changes that has not yet happened in one state. Its slices are
// replaced and never changed.
type remainingChanges struct {
	// waiting counts, for each group of pending arrivals, the pods that are still to come.
	waiting []int
	// releases lists the releases that are still to come, sorted by key.
	releases []*release
	// pinned is the NUMA nodes that hold memory that is never released.
	pinned numa.Mask
}

// release is a heldResources whose devices are given as indexes into the pools of one PossibleStates.
type release struct {
	cpus   cpuset.Set
	blocks []memory.Block
	// slots gives the pool and kind of each released slot.
	slots []kindIndex
	// past is set when the release comes before any new pod.
	past bool
	key  string
}

type kindIndex struct{ pool, kind int }

func (ps PossibleStates) releaseOf(held heldResources) *release {
	r := &release{cpus: held.cpus, blocks: held.blocks, past: held.when == BeforeNew}
	for _, grant := range held.devices {
		pool := ps.node.pool(grant.Resource)
		for _, slot := range grant.Slots {
			kind := slices.IndexFunc(ps.pools[pool].Kinds, func(k device.Kind) bool {
				ignoresRoot := k.Root == "" && !ps.byRoot
				return k.Nodes == slot.Nodes && (ignoresRoot || k.Root == slot.Root)
			})
			r.slots = append(r.slots, kindIndex{pool, kind})
		}
	}
	key := &keyBuilder{}
	key.flags(r.past)
	key.sets(r.cpus)
	key.blocks(r.blocks)
	for _, at := range r.slots {
		numbers(key, []int{at.pool, at.kind})
	}
	r.key = string(key.bytes)
	return r
}

// startPendingChanges gives a node's first state all of the pending changes, and applies the releases that happen at
// once.
func (ps PossibleStates) startPendingChanges(state *managerState) {
	pending := ps.node.pending
	state.pinned = pending.pinned
	for _, a := range pending.arrivals {
		state.waiting = append(state.waiting, a.count)
	}
	var immediate []*release
	for _, held := range pending.leaving {
		r := ps.releaseOf(held)
		for _, at := range r.slots {
			state.devices[at.pool][at.kind].Allocated++
		}
		state.addRelease(r)
		if held.when == AtOnce {
			immediate = append(immediate, r)
		}
	}
	for _, r := range immediate {
		*state = ps.afterRelease(*state, slices.Index(state.releases, r))
	}
}

func (state *managerState) addRelease(r *release) {
	at, _ := slices.BinarySearchFunc(state.releases, r, func(a, b *release) int { return cmp.Compare(a.key, b.key) })
	state.releases = slices.Insert(slices.Clone(state.releases), at, r)
}

// afterRelease returns a copy of a state in which the release at an index has happened.
func (ps PossibleStates) afterRelease(state managerState, index int) managerState {
	r := state.releases[index]
	state.releases = slices.Delete(slices.Clone(state.releases), index, index+1)
	state.cpus.Free = state.cpus.Free.Union(r.cpus)
	if r.blocks != nil {
		emptied := nodesOf(r.blocks) &^ state.pinned
		for _, other := range state.releases {
			emptied &^= nodesOf(other.blocks)
		}
		state.memory = ps.node.memory.Release(state.memory, r.blocks, emptied)
	}
	for _, at := range r.slots {
		devices := slices.Clone(state.devices[at.pool])
		devices[at.kind].Allocated--
		state.setDevices(at.pool, devices)
	}
	return state
}

// addReleasesOfPod records what the pod that was just admitted will or may release. That is the memory of its init
// containers and, if the pod may not stay, everything else too.
func (a *admission) addReleasesOfPod(state *managerState) {
	var permanent, initOnly heldResources
	var initNodes numa.Mask
	grants := state.grants
	if a.grantsToWholePod() {
		grants = nil
		permanent.cpus = state.wholePod.CPUs
		permanent.blocks = a.blocksOf(state.wholePod)
	}
	for i, grant := range grants {
		permanent.cpus = permanent.cpus.Union(grant.CPUs)
		if a.pod.containers[i].Role == Init {
			initNodes |= grant.MemoryNodes
		} else {
			permanent.blocks = append(permanent.blocks, a.blocksOf(grant)...)
		}
		for _, granted := range grant.Devices {
			for _, slot := range granted.Slots {
				// An init container passes its slots on to later containers, so a slot may appear twice.
				own := DeviceGrant{granted.Resource, []device.Slot{slot}}
				isSameSlot := func(d DeviceGrant) bool { return d.Resource == own.Resource && d.Slots[0] == slot }
				if !slices.ContainsFunc(permanent.devices, isSameSlot) {
					permanent.devices = append(permanent.devices, own)
				}
			}
		}
	}
	for _, reusable := range state.memory.Reusable {
		emptiesNodes := reusable.Nodes&initNodes&^nodesOf(permanent.blocks) != 0
		if reusable.Bytes > 0 || emptiesNodes {
			initOnly.blocks = append(initOnly.blocks, reusable)
		}
	}
	state.memory = memory.State{Free: state.memory.Free, Groups: state.memory.Groups}
	if a.arrival.Past && a.arrival.MayNotStay {
		permanent.when = BeforeNew
		initOnly.when = BeforeNew
	}
	if !initOnly.isEmpty() {
		state.addRelease(a.releaseOf(initOnly))
	}
	if a.arrival.MayNotStay {
		state.addRelease(a.releaseOf(permanent))
	} else {
		state.pinned |= nodesOf(permanent.blocks)
	}
}

func (a *admission) blocksOf(grant Grant) (blocks []memory.Block) {
	for _, r := range grant.Memory {
		if resource := slices.Index(a.node.memory.Resources, r.Resource); resource >= 0 {
			blocks = append(blocks, memory.Block{Nodes: grant.MemoryNodes, Resource: resource, Bytes: r.Bytes})
		}
	}
	return blocks
}
