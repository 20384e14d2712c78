package class

// Ledger tracks how devices in use block other devices: through shared counters, and as parents or parts of declared
// resources.
type Ledger struct {
	drawn map[pooledCounter]int64
	// inUse is the set of devices in use, and partInUse is the set of devices that have a part in use.
	inUse, partInUse map[*Device]bool
}

type pooledCounter struct {
	pool *Counters
	Counter
}

// NewLedger returns a ledger with the use that an inventory already has.
func NewLedger(inventory Inventory) *Ledger {
	l := &Ledger{}
	nested := false
	for i := range inventory {
		if inventory[i].Parent != nil {
			nested = true
			break
		}
	}
	if nested {
		l.inUse = map[*Device]bool{}
		l.partInUse = map[*Device]bool{}
	}
	for i := range inventory {
		item := &inventory[i]
		if item.Used.Units == 0 {
			continue
		}
		l.Draw(item, 1)
		if nested {
			l.inUse[item.Device] = true
			for parent := item.Parent; parent != nil; parent = parent.Parent {
				l.partInUse[parent] = true
			}
		}
	}
	return l
}

// Draw consumes an item's shared counters if times is 1, and gives them back if times is -1.
func (l *Ledger) Draw(item *Item, times int64) {
	for _, draw := range item.Draws {
		if l.drawn == nil {
			l.drawn = map[pooledCounter]int64{}
		}
		l.drawn[pooledCounter{item.Counters, draw.Counter}] += times * draw.Amount
	}
}

// Left returns what remains of a shared counter in an item's pool.
func (l *Ledger) Left(item *Item, c Counter) int64 {
	return item.Counters.Totals[c] - l.drawn[pooledCounter{item.Counters, c}]
}

// Blocks reports whether other devices keep an item from being used. A parent in use always blocks it. Exhausted
// counters and parts in use block only its first use.
func (l *Ledger) Blocks(item *Item, used Use) bool {
	for parent := item.Parent; parent != nil; parent = parent.Parent {
		if l.inUse[parent] {
			return true
		}
	}
	if used.Units > 0 {
		return false
	}
	for _, draw := range item.Draws {
		if draw.Amount > l.Left(item, draw.Counter) {
			return true
		}
	}
	return l.partInUse[item.Device]
}
