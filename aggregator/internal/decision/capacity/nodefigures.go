package capacity

import "github.com/headroom/headroom/aggregator/internal/model/class"

// figureKey names a resource of a whole node or, if namespace is set, that namespace's part of the resource.
type figureKey struct {
	resource, namespace string
	// classes is set in place of resource for the devices that are in some classes. Their figures
	// go to each of those classes only once they have been summed, since there can be a great many classes.
	classes *class.Membership
}

// resources returns the names under which a key's figures appear in reports.
func (k figureKey) resources() []string {
	if k.classes == nil {
		return []string{k.resource}
	}
	var resources []string
	for _, member := range k.classes.Classes {
		if member.Match == class.Yes {
			resources = append(resources, ResourceOf(member.Class))
		}
	}
	return resources
}

// nodeFigures has the figures of one node. The zero value is empty.
type nodeFigures struct {
	entries []figureEntry
	// positions has the index of each entry.
	positions map[figureKey]int
}

type figureEntry struct {
	key figureKey
	Figures
}

// reset empties the figures, and keeps their memory for the next node.
func (figures *nodeFigures) reset() {
	figures.entries = figures.entries[:0]
	clear(figures.positions)
}

// at returns the figures of a key, which it adds if they are missing. The result is valid until another key is added.
func (figures *nodeFigures) at(key figureKey) *Figures {
	position, found := figures.positions[key]
	if !found {
		if figures.positions == nil {
			figures.positions = map[figureKey]int{}
		}
		position = len(figures.entries)
		figures.positions[key] = position
		figures.entries = append(figures.entries, figureEntry{key: key})
	}
	return &figures.entries[position].Figures
}

// of is like at, for a resource of the whole node.
func (figures *nodeFigures) of(resource string) *Figures {
	return figures.at(figureKey{resource: resource})
}

// addTo adds to a figure of the whole node, and to the same figure of a namespace if one is given.
func (figures *nodeFigures) addTo(resource, namespace string, figure Figure, n float64) {
	figures.addAt(figureKey{resource: resource, namespace: namespace}, figure, n)
}

// addToDevice is like addTo, for a device's resource and for each of the device's classes.
func (figures *nodeFigures) addToDevice(item *class.Item, namespace string, figure Figure, n float64) {
	figures.addTo(item.Resource, namespace, figure, n)
	if len(item.Classes) > 0 {
		figures.addAt(figureKey{classes: item.Membership, namespace: namespace}, figure, n)
	}
}

func (figures *nodeFigures) addAt(key figureKey, figure Figure, n float64) {
	figures.at(key)[figure] += n
	if key.namespace != "" {
		key.namespace = ""
		figures.at(key)[figure] += n
	}
}
