package gang

// merge combines the children's tables, one child at a time, into tables for lo to hi pods. It makes a row after each
// child. A row has a table for each number of used children or, without partitions, one table for any number. merge
// returns only the last row unless keepAll is set, and returns nil if the steps run out.
func (s *searcher[C]) merge(children []unitPlan[C], lo, hi, partitions int, keepAll bool) (rows [][]table[C]) {
	if len(children) == 0 || partitions > len(children) {
		return nil
	}
	// These are the fewest and the most pods that the merged children, and the remaining children, can have.
	var mergedLeast, mergedMost, restLeast, restMost int
	for i := range children {
		restLeast += children[i].pinned
		restMost += children[i].countRange.hi
	}
	row := make([]table[C], partitions+1)
	row[0].costs = make([]C, 1)
	for i := range children {
		child := &children[i]
		if keepAll {
			rows = append(rows, row)
		}
		mergedLeast += child.pinned
		mergedMost += child.countRange.hi
		restLeast -= child.pinned
		restMost -= child.countRange.hi
		first := max(mergedLeast, lo-restMost)
		last := min(mergedMost, hi-restLeast)
		if i == len(children)-1 {
			first = lo
			last = hi
		}
		kept := len(row) * max(1, last-first+1)
		if !s.spend(kept, kept*len(child.costs)) {
			return nil
		}
		row = nextRow(row, child, first, last, partitions)
	}
	return append(rows, row)
}

// nextRow returns the tables for first to last pods once one more child has been added to a row.
func nextRow[C cost](row []table[C], child *unitPlan[C], first, last, partitions int) []table[C] {
	next := make([]table[C], len(row))
	for used := range next {
		next[used] = newTable[C](first, last)
		if child.pinned == 0 {
			// The child may stay unused.
			var none C
			next[used].keepCheaper(row[used], 0, none)
		}
		usedBefore := used - min(1, partitions)
		if usedBefore < 0 {
			continue
		}
		for i, c := range child.costs {
			if c[0] != infeasible {
				next[used].keepCheaper(row[usedBefore], child.table.lo+i, c)
			}
		}
	}
	return next
}
