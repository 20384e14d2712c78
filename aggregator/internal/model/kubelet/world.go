package kubelet

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/device"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
)

// guess is one way to fill in the facts that a node has not told.
type guess uint8

const (
	// mixesGroups and evenCacheShares are behaviours of older kubelets.
	mixesGroups guess = 1 << iota
	evenCacheShares
	// hiddenNear puts the unhealthy devices of unknown locality beside the others.
	hiddenNear

	guessLimit
)

// The minor versions from which the older behaviours are gone.
const (
	groupsKeptApartSince = 32
	oddCacheSharesSince  = 34
)

// guesses lists what may be true of a node, the newest kubelet first.
func (n *Node) guesses(minor int) (guesses []guess) {
	var known, open guess
	for behaviour, since := range map[guess]int{mixesGroups: groupsKeptApartSince, evenCacheShares: oddCacheSharesSince} {
		switch {
		case behaviour == mixesGroups && n.memory == nil, behaviour == evenCacheShares && (n.cpu == nil || !n.cpu.ByCache):
		case minor == 0:
			open |= behaviour
		case minor < since:
			known |= behaviour
		}
	}
	if len(n.hidden) > 0 && n.topology.Policy != topology.None {
		open |= hiddenNear
	}
	for g := range guessLimit {
		if g&^open == 0 {
			guesses = append(guesses, known|g)
		}
	}
	return guesses
}

// unknownFacts names the facts in which guesses differ.
func unknownFacts(differing guess) string {
	var facts []string
	if differing&(mixesGroups|evenCacheShares) != 0 {
		facts = append(facts, "the kubelet's version")
	}
	if differing&hiddenNear != 0 {
		facts = append(facts, "the NUMA nodes of unhealthy devices")
	}
	return strings.Join(facts, " and ")
}

// world is one state that the resource managers may be in. It is copied by
// value, so its slices are replaced and never changed.
type world struct {
	guess   guess
	cpus    cpu.State
	memory  memory.State
	devices []device.State
	flow
	progress
}

// progress is how the pod being admitted has fared in a world.
type progress struct {
	affinity topology.Affinity
	// home is the NUMA nodes, and root the PCIe root, that all of its grants
	// have in common. They are kept only when demanded.
	home numa.Mask
	root string
	// unlocated is a granted resource whose place is unknown and demanded.
	unlocated string

	grants []Grant
	steps  []string
}

func (w *world) setDevices(pool int, s device.State) {
	w.devices = slices.Clone(w.devices)
	w.devices[pool] = s
}

// distinct drops each world whose future is that of an earlier one.
func distinct(worlds []world) []world {
	if len(worlds) < 2 {
		return worlds
	}
	seen := make(map[string]bool, len(worlds))
	return slices.DeleteFunc(worlds, func(w world) bool {
		key := w.key()
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// key is equal for worlds with the same future.
func (w *world) key() string {
	s := &signature{make([]byte, 0, 256)}
	numbers(s, []numa.Mask{numa.Mask(w.guess), w.affinity.Nodes, w.home, w.memory.Fleeting, w.pinned})
	s.flags(w.affinity.Preferred)
	s.text(w.root)
	s.text(w.unlocated)
	s.sets(w.cpus.Free, w.cpus.Spare)
	for _, free := range w.memory.Free {
		numbers(s, free)
	}
	numbers(s, w.memory.Groups)
	s.blocks(w.memory.Spare)
	for _, state := range w.devices {
		for _, use := range state {
			numbers(s, []int{use.Kept, use.Spare})
		}
	}
	numbers(s, w.waiting)
	for _, r := range w.releases {
		s.text(r.key)
	}
	return string(s.bytes)
}
