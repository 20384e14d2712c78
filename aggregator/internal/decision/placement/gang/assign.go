package gang

// assign places count pods in a unit at the cost that the unit's table gives, and appends the leaves' shares to
// s.shares.
func (s *searcher[C]) assign(depth int, p *unitPlan[C], count int) {
	if s.steps.Exhausted() {
		return
	}
	if depth == s.leafDepth {
		s.shares = append(s.shares, Share{p.unit, count})
		return
	}
	children := p.children
	if depth == s.leafDepth-1 {
		children = s.tightestLeaves(p, count)
		if children == nil {
			s.shares = s.greedy(depth, p.unit, count, s.shares)
			return
		}
	}
	if p.single {
		s.assign(depth+1, cheapest(children, count), count)
		return
	}
	s.assignAmong(depth, children, count)
}

// cheapest returns the first child that takes count pods at the least cost.
func cheapest[C cost](children []unitPlan[C], count int) *unitPlan[C] {
	var best *unitPlan[C]
	var least C
	for i := range children {
		c, possible := children[i].at(count)
		if !possible {
			continue
		}
		if best == nil || less(c, least) {
			best = &children[i]
			least = c
		}
	}
	return best
}

// assignAmong splits count pods among the children of a unit at a depth. It walks from the last child back, so that of
// equally good splits the one that uses the first children wins.
func (s *searcher[C]) assignAmong(depth int, children []unitPlan[C], count int) {
	used := s.Rules[depth].Partitions
	step := min(1, used)
	rows := s.merge(children, count, count, used, true)
	if rows == nil {
		return
	}
	for i := len(children) - 1; i >= 0 && count > 0; i-- {
		child := &children[i]
		target, _ := rows[i+1][used].at(count)
		without, possible := rows[i][used].at(count)
		canStayUnused := possible && child.pinned == 0
		if canStayUnused && without == target {
			continue
		}
		for share := child.table.lo; share <= child.table.hi(); share++ {
			own, ownPossible := child.at(share)
			rest, restPossible := rows[i][used-step].at(count - share)
			if !ownPossible || !restPossible {
				continue
			}
			if add(rest, own) == target {
				s.assign(depth+1, child, share)
				count -= share
				used -= step
				break
			}
		}
	}
}

// maxTieSteps bounds the search for the smallest leaves among equally good sets of leaves, when one good set is
// already known.
const maxTieSteps = 200_000

// tightestLeaves returns plans for the leaves of a chosen unit, whose costs include the leaves' capacities so that
// smaller leaves win ties. It returns nil if that search would be too large.
func (s *searcher[C]) tightestLeaves(p *unitPlan[C], count int) []unitPlan[C] {
	depth := s.leafDepth - 1
	ranges, single := s.narrow(depth, countRange{unit: p.unit, lo: count, hi: count})
	p.single = single
	greedyIsOptimal := !single && s.needsNoChildTables(depth, p.unit)
	if greedyIsOptimal && len(ranges)*count*s.largestLeaf > maxTieSteps {
		return nil
	}
	leaves := make([]unitPlan[C], len(ranges))
	for i, counts := range ranges {
		leaves[i] = s.plan(s.leafDepth, counts)
		for at, c := range leaves[i].costs {
			if c[0] != infeasible {
				leaves[i].costs[at] = put(c, s.layout.capacity[s.leafDepth], int(s.Capacity[counts.unit]))
			}
		}
	}
	if s.steps.Exhausted() {
		return nil
	}
	return leaves
}
