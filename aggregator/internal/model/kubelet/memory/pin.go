package memory

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
)

func (s State) clone() State {
	s.Free = slices.Clone(s.Free)
	s.Groups = slices.Clone(s.Groups)
	s.Spare = slices.Clone(s.Spare)
	for i := range s.Free {
		s.Free[i] = slices.Clone(s.Free[i])
	}
	return s
}

// Pin returns the state after the requests are pinned to nodes, the lowest of
// which fills first.
func (m Manager) Pin(s State, requests []Request, nodes numa.Mask, init bool) State {
	s = s.clone()
	if init {
		s.Fleeting |= nodes &^ s.Grouped()
	} else {
		s.Fleeting &^= nodes
	}
	for node := range nodes.All() {
		s.Groups[node] = nodes
	}
	for _, r := range requests {
		resource := slices.Index(m.Resources, r.Resource)
		if resource < 0 {
			continue // Only a request of no bytes gets this far.
		}
		at := s.spareAt(nodes, resource)
		if at < 0 {
			at = len(s.Spare)
			s.Spare = append(s.Spare, Block{Nodes: nodes, Resource: resource})
		}
		spare := &s.Spare[at].Bytes
		fresh := max(0, r.Bytes-*spare)
		if init {
			*spare += fresh
		} else {
			*spare -= r.Bytes - fresh
		}
		for node := range nodes.All() {
			part := min(fresh, s.Free[resource][node])
			s.Free[resource][node] -= part
			fresh -= part
		}
	}
	return s
}

// Started returns the state once the admitted pod runs. Unlike CPUs and
// devices, memory that init containers did not pass on is then given back.
func (m Manager) Started(s State) State {
	return m.Release(State{Free: s.Free, Groups: s.Groups}, s.Spare, s.Fleeting)
}

// Release gives blocks back, each to its lowest node first, and dissolves the
// groups of the NUMA nodes that this empties.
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
