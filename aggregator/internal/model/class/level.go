package class

// Level is how full a stock is of one class, leaving out the devices of
// plugins, which a node's totals count.
type Level struct {
	// One of Class and Resource is set, or neither for the whole stock.
	Class      *Class
	Resource   string
	Size, Used float64
}

// Levels is those of a classified stock.
type Levels []Level

// Levels returns one for each class and resource of the stock, and one for all of it.
func (s Inventory) Levels() (levels Levels) {
	var places map[Level]int
	add := func(key Level, it *Item) {
		place, known := places[key]
		if !known {
			place = len(levels)
			levels = append(levels, key)
			if places == nil {
				places = map[Level]int{}
			}
			places[key] = place
		}
		levels[place].Size += float64(it.Size())
		levels[place].Used += float64(it.Share(it.Used))
	}
	for i := range s {
		it := &s[i]
		if it.Origin == Plugin {
			continue
		}
		for _, member := range it.Classes {
			if member.Match == Yes {
				add(Level{Class: member.Class}, it)
			}
		}
		add(Level{Resource: it.Resource}, it)
		add(Level{}, it)
	}
	return levels
}

// Of returns a class's level, or with nil the whole stock's.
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
