package kubelet

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

// flow is how far one world has got through its node's flux. Its slices are replaced and never changed.
type flow struct {
	// waiting counts, for each of the flux's arrivals, those still to come.
	waiting []int
	// releases is in order of key.
	releases []*release
	// pinned is the NUMA nodes with memory that no release gives back.
	pinned numa.Mask
}

// release is a holding in the terms of one Outlook's pools.
type release struct {
	cpus   cpuset.Set
	blocks []memory.Block
	// slots has an entry for each slot.
	slots []kindAt
	// past is set when it comes before any new pod.
	past bool
	key  string
}

type kindAt struct{ pool, kind int }

func (o PossibleStates) releaseOf(h holding) *release {
	r := &release{cpus: h.cpus, blocks: h.blocks, past: h.when == BeforeNew}
	for _, g := range h.devices {
		pool := o.node.pool(g.Resource)
		for _, slot := range g.Slots {
			r.slots = append(r.slots, kindAt{pool, slices.IndexFunc(o.pools[pool].Kinds, func(k device.Kind) bool {
				return k.Nodes == slot.Nodes && (k.Root == "" && !o.byRoot || k.Root == slot.Root)
			})})
		}
	}
	s := &signature{}
	s.flags(r.past)
	s.sets(r.cpus)
	s.blocks(r.blocks)
	for _, at := range r.slots {
		numbers(s, []int{at.pool, at.kind})
	}
	r.key = string(s.bytes)
	return r
}

// startPendingChanges gives the first world of a node what is yet to happen to it.
func (o PossibleStates) startPendingChanges(w *world) {
	f := o.node.pending
	w.pinned = f.pinned
	for _, a := range f.arrivals {
		w.waiting = append(w.waiting, a.count)
	}
	var due []*release
	for _, h := range f.leaving {
		r := o.releaseOf(h)
		for _, at := range r.slots {
			w.devices[at.pool][at.kind].Kept++
		}
		w.owe(r)
		if h.when == AtOnce {
			due = append(due, r)
		}
	}
	for _, r := range due {
		*w = o.released(*w, slices.Index(w.releases, r))
	}
}

func (w *world) owe(r *release) {
	at, _ := slices.BinarySearchFunc(w.releases, r, func(a, b *release) int { return cmp.Compare(a.key, b.key) })
	w.releases = slices.Insert(slices.Clone(w.releases), at, r)
}

// released returns a world after its release at an index.
func (o PossibleStates) released(w world, index int) world {
	r := w.releases[index]
	w.releases = slices.Delete(slices.Clone(w.releases), index, index+1)
	w.cpus.Free = w.cpus.Free.Union(r.cpus)
	if r.blocks != nil {
		emptied := nodesOf(r.blocks) &^ w.pinned
		for _, other := range w.releases {
			emptied &^= nodesOf(other.blocks)
		}
		w.memory = o.node.memory.Release(w.memory, r.blocks, emptied)
	}
	for _, at := range r.slots {
		state := slices.Clone(w.devices[at.pool])
		state[at.kind].Kept--
		w.setDevices(at.pool, state)
	}
	return w
}

// noteReleases enters what the pod just admitted will or may give back: the
// memory of its init containers and, if it is fleeting, all the rest.
func (t *trial) noteReleases(w *world) {
	var lasting, ofInits holding
	var initNodes numa.Mask
	for i, g := range w.grants {
		lasting.cpus = lasting.cpus.Union(g.CPUs)
		if t.pod.containers[i].Role == Init {
			initNodes |= g.MemoryNodes
		} else {
			lasting.blocks = append(lasting.blocks, t.blocksOf(g)...)
		}
		for _, granted := range g.Devices {
			for _, slot := range granted.Slots {
				// An init container passes its slots on.
				own := DeviceGrant{granted.Resource, []device.Slot{slot}}
				if !slices.ContainsFunc(lasting.devices, func(d DeviceGrant) bool { return d.Resource == own.Resource && d.Slots[0] == slot }) {
					lasting.devices = append(lasting.devices, own)
				}
			}
		}
	}
	for _, spare := range w.memory.Spare {
		if spare.Bytes > 0 || spare.Nodes&initNodes&^nodesOf(lasting.blocks) != 0 {
			ofInits.blocks = append(ofInits.blocks, spare)
		}
	}
	w.memory = memory.State{Free: w.memory.Free, Groups: w.memory.Groups}
	if t.arrival.Past && t.arrival.MayNotStay {
		lasting.when, ofInits.when = BeforeNew, BeforeNew
	}
	if !ofInits.isEmpty() {
		w.owe(t.releaseOf(ofInits))
	}
	if t.arrival.MayNotStay {
		w.owe(t.releaseOf(lasting))
	} else {
		w.pinned |= nodesOf(lasting.blocks)
	}
}

func (t *trial) blocksOf(g Grant) (blocks []memory.Block) {
	for _, r := range g.Memory {
		if resource := slices.Index(t.node.memory.Resources, r.Resource); resource >= 0 {
			blocks = append(blocks, memory.Block{Nodes: g.MemoryNodes, Resource: resource, Bytes: r.Bytes})
		}
	}
	return blocks
}
