package fragment

import "math/bits"

// Supply is how much a fleet has free of each resource of devices, and of CPUs. The zero value is empty.
type Supply struct{ of map[string]*free }

// free is the free amount of one resource on all nodes, and on the nodes that each selector selects.
type free struct {
	all    int64
	within [MaxSelectors]int64
}

// Add adds what a node has free if times is 1, and removes it if times is -1. selectors is the selectors that select
// the node.
func (s *Supply) Add(node *NodeFree, selectors SelectorSet, times int64) {
	s.add("", selectors, times*node.cpu)
	for i := range node.groups {
		s.add(node.groups[i].resource, selectors, times*node.groups[i].free())
	}
}

func (s *Supply) add(resource string, selectors SelectorSet, n int64) {
	if s.of == nil {
		s.of = map[string]*free{}
	}
	if s.of[resource] == nil {
		s.of[resource] = &free{}
	}
	own := s.of[resource]
	own.all += n
	for ; selectors != 0; selectors &= selectors - 1 {
		own.within[bits.TrailingZeros64(uint64(selectors))] += n
	}
}
