package class

// Level is the size and use of an inventory's devices of one class or resource. It leaves out the devices of plugins,
// which a node's totals count.
type Level struct {
	// Either Class or Resource is set. Neither is set in the level of the whole inventory.
	Class      *Class
	Resource   string
	Size, Used float64
}

// Levels is all levels of one classified inventory.
type Levels []Level

// Levels returns a level for each class and each resource in the inventory, and one for the whole inventory.
func (s Inventory) Levels() (levels Levels) {
	var indexes map[Level]int
	add := func(key Level, item *Item) {
		index, known := indexes[key]
		if !known {
			index = len(levels)
			levels = append(levels, key)
			if indexes == nil {
				indexes = map[Level]int{}
			}
			indexes[key] = index
		}
		levels[index].Size += float64(item.Size())
		levels[index].Used += float64(item.Share(item.Used))
	}
	for i := range s {
		item := &s[i]
		if item.Origin == Plugin {
			continue
		}
		for _, member := range item.Classes {
			if member.Match == Yes {
				add(Level{Class: member.Class}, item)
			}
		}
		add(Level{Resource: item.Resource}, item)
		add(Level{}, item)
	}
	return levels
}

// Of returns the size and use of a class, or of the whole inventory if c is nil.
func (l Levels) Of(c *Class) (size, used float64) {
	resource := ""
	if c != nil && c.Kind == Resource {
		resource = c.Name
		c = nil
	}
	for i := range l {
		if l[i].Class == c && l[i].Resource == resource {
			return l[i].Size, l[i].Used
		}
	}
	return 0, 0
}
