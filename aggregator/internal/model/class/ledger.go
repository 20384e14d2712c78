package class

// Ledger tracks what the devices in use keep others from: shared counters,
// and the parents and parts of declared resources.
type Ledger struct {
	drawn map[pooledCounter]int64
	// busy is the devices in use, and holding those with a part in use.
	busy, holding map[*Device]bool
}

type pooledCounter struct {
	pool *Counters
	Counter
}

// NewLedger enters the use that a stock already has.
func NewLedger(s Inventory) *Ledger {
	l := &Ledger{}
	nested := false
	for i := range s {
		nested = nested || s[i].Parent != nil
	}
	if nested {
		l.busy = map[*Device]bool{}
		l.holding = map[*Device]bool{}
	}
	for i := range s {
		it := &s[i]
		if it.Used.Units == 0 {
			continue
		}
		l.Draw(it, 1)
		if nested {
			l.busy[it.Device] = true
			for parent := it.Parent; parent != nil; parent = parent.Parent {
				l.holding[parent] = true
			}
		}
	}
	return l
}

// Draw enters an item's first use or, with -1, takes it back.
func (l *Ledger) Draw(it *Item, times int64) {
	for _, draw := range it.Draws {
		if l.drawn == nil {
			l.drawn = map[pooledCounter]int64{}
		}
		l.drawn[pooledCounter{it.Counters, draw.Counter}] += times * draw.Amount
	}
}

// Left returns what remains of one of the counters that an item draws on.
func (l *Ledger) Left(it *Item, c Counter) int64 {
	return it.Counters.Totals[c] - l.drawn[pooledCounter{it.Counters, c}]
}

// Blocks reports whether other devices keep an item from a first use, or a parent in use from any.
func (l *Ledger) Blocks(it *Item, used Use) bool {
	for parent := it.Parent; parent != nil; parent = parent.Parent {
		if l.busy[parent] {
			return true
		}
	}
	if used.Units > 0 {
		return false
	}
	for _, draw := range it.Draws {
		if draw.Amount > l.Left(it, draw.Counter) {
			return true
		}
	}
	return l.holding[it.Device]
}
