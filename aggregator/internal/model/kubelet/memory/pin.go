package memory

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

func (s State) clone() State {
	s.Free = slices.Clone(s.Free)
	s.Groups = slices.Clone(s.Groups)
	s.Reusable = slices.Clone(s.Reusable)
	for i := range s.Free {
		s.Free[i] = slices.Clone(s.Free[i])
	}
	return s
}

// Pin returns the state after the requests are pinned to nodes. The lowest NUMA node fills first.
func (m Manager) Pin(s State, requests []Request, nodes numa.Mask, isInit bool) State {
	s = s.clone()
	if isInit {
		s.InitOnly |= nodes &^ s.Grouped()
	} else {
		s.InitOnly &^= nodes
	}
	for node := range nodes.All() {
		s.Groups[node] = nodes
	}
	for _, r := range requests {
		resource := slices.Index(m.Resources, r.Resource)
		if resource < 0 {
			continue // Only a request of no bytes gets this far.
		}
		at := s.reusableIndex(nodes, resource)
		if at < 0 {
			at = len(s.Reusable)
			s.Reusable = append(s.Reusable, Block{Nodes: nodes, Resource: resource})
		}
		reusable := &s.Reusable[at].Bytes
		newlyPinned := max(0, r.Bytes-*reusable)
		if isInit {
			*reusable += newlyPinned
		} else {
			*reusable -= r.Bytes - newlyPinned
		}
		for node := range nodes.All() {
			part := min(newlyPinned, s.Free[resource][node])
			s.Free[resource][node] -= part
			newlyPinned -= part
		}
	}
	return s
}

// Started returns the state once the admitted pod runs. Unlike CPUs and
// devices, memory that init containers did not pass on is then given back.
func (m Manager) Started(s State) State {
	return m.Release(State{Free: s.Free, Groups: s.Groups}, s.Reusable, s.InitOnly)
}

// Release returns the state after blocks are freed, each on its lowest NUMA node first. emptied is the NUMA nodes that
// then have no pinned memory, and so leave their groups.
func (m Manager) Release(s State, blocks []Block, emptied numa.Mask) State {
	s = s.clone()
	for _, b := range blocks {
		for node := range b.Nodes.All() {
			part := min(b.Bytes, m.Allocatable[b.Resource][node]-s.Free[b.Resource][node])
			s.Free[b.Resource][node] += part
			b.Bytes -= part
		}
	}
	for node := range emptied.All() {
		s.Groups[node] = 0
	}
	return s
}
