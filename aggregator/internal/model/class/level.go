package class

import "slices"

// Level is the size and use of an inventory's devices that have one resource and the same classes.
// It leaves out the devices of plugins, which a node's totals count.
type Level struct {
	membership *Membership
	resource   string
	size, used float64
}

// Levels is all levels of one classified inventory.
type Levels []Level

// Levels returns the inventory's levels.
func (s Inventory) Levels() (levels Levels) {
	for i := range s {
		item := &s[i]
		if item.Origin == Plugin {
			continue
		}
		at := slices.IndexFunc(levels, func(l Level) bool { return l.membership == item.Membership && l.resource == item.Resource })
		if at < 0 {
			at = len(levels)
			levels = append(levels, Level{membership: item.Membership, resource: item.Resource})
		}
		levels[at].size += float64(item.Size())
		levels[at].used += float64(item.Share(item.Used))
	}
	return levels
}

// Of returns the size and use of a class, or of the whole inventory if c is nil.
func (l Levels) Of(c *Class) (size, used float64) {
	for i := range l {
		if l[i].isIn(c) {
			size += l[i].size
			used += l[i].used
		}
	}
	return size, used
}

func (l *Level) isIn(c *Class) bool {
	switch {
	case c == nil:
		return true
	case c.Kind == Resource:
		return l.resource == c.Name
	}
	return l.membership.MatchOf(c) == Yes
}
