package fragment

import "math/bits"

// Supply is what is free over a fleet, of each resource of devices and of CPUs. The zero value is empty.
type Supply struct{ of map[string]*free }

// free is the whole, and the part that each selector reaches.
type free struct {
	all    int64
	within [MaxSelectors]int64
}

// Add enters a room or, with -1, takes it back.
func (s *Supply) Add(r *NodeFree, reach SelectorSet, times int64) {
	s.add("", reach, times*r.cpu)
	for i := range r.banks {
		s.add(r.banks[i].resource, reach, times*r.banks[i].free())
	}
}

func (s *Supply) add(resource string, reach SelectorSet, n int64) {
	if s.of == nil {
		s.of = map[string]*free{}
	}
	if s.of[resource] == nil {
		s.of[resource] = &free{}
	}
	own := s.of[resource]
	for own.all += n; reach != 0; reach &= reach - 1 {
		own.within[bits.TrailingZeros64(uint64(reach))] += n
	}
}
