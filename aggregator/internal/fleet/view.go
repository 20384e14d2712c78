package fleet

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/class"
)

// rowDegree is low because rows are large, and a change copies all that lie beside one.
const rowDegree = 6

// View is the fleet at one moment.
type View struct {
	Catalog *class.Catalog
	Census  *class.Census
	// Far is the devices that several nodes reach, cluster-wide pools among them.
	Far class.Stock
	// FarHeld is set when holds keep some of those.
	FarHeld bool
	// Definitions is in order of kind and name.
	Definitions []*Definition
	Atlas       *Atlas
	// HasSlices is set once any ResourceSlice is known.
	HasSlices bool
	// Strays is how many nodes have slices but are not in the fleet.
	Strays int

	nodes       *btree.Map[string, Row]
	claims      *btree.Map[string, *Claim]
	holds       *btree.Map[string, *Hold]
	generations *btree.Map[string, int64]
	// farShelf is Far without the holds, which are those on farKeepers.
	farShelf   class.Stock
	farKeepers map[string][]kept
	// antiAffinityNodes has at least the nodes on which a pod has required anti-affinity.
	antiAffinityNodes *btree.Set[string]
	tolerationPlugin  pluginEvidence
	namespaceRules    *btree.Map[string, string]
	// journal is empty in a view that the fleet never had.
	journal journal
	// copying is held to copy nodes, which writes to it.
	copying *sync.Mutex
	mix     func() *Mix
}

// View returns the fleet as it stands.
func (f *Fleet) View() View {
	if v := f.view.Load(); v != nil {
		return *v
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if v := f.view.Load(); v != nil {
		return *v
	}
	if f.nodes == nil {
		f.nodes = btree.NewMap[string, Row](rowDegree)
	}
	v := f.last
	var census class.Changes
	redefined := f.definitions.settle(&v)
	farChanged := f.settlePools() || redefined
	if farChanged {
		far := classified(slices.Concat(f.dra.far(), pooledByDefinition(v.Definitions)), v.Catalog)
		census.Replace(v.farShelf, far)
		v.farShelf = far
	}
	if v.Catalog != f.last.Catalog {
		f.markAllChanged()
	}
	moved, keptChanged := f.settleNodes(v.Catalog, &census)
	// The trees are copied on write, a path at a time.
	v.Census, v.HasSlices, v.nodes, v.claims = census.Apply(v.Census), len(f.dra.slices) > 0, f.nodes.Copy(), f.dra.claims.Copy()
	v.holds, v.generations, v.copying = f.holds.Copy(), f.generations.Copy(), &sync.Mutex{}
	v.antiAffinityNodes = f.antiAffinityNodes.Copy()
	v.tolerationPlugin = f.tolerationPlugin
	v.namespaceRules = f.namespaceRules.Copy()
	if farChanged || keptChanged {
		v.farKeepers = maps.Clone(f.farKeepers)
		v.keepFar()
	}
	if moved || redefined || v.Atlas == nil {
		v.Atlas = newAtlas(v)
	}
	v.Strays, v.journal, v.mix = f.strays, f.journal, f.lazyMix(v.nodes)
	f.last = v
	f.view.Store(&v)
	return v
}

func (f *Fleet) markAllChanged() {
	for name := range f.sources {
		f.changed[name] = true
	}
}

// settleNodes reports whether any has come, gone or been relabelled, and
// whether any that has changed keeps or kept far devices.
func (f *Fleet) settleNodes(catalog *class.Catalog, census *class.Changes) (moved, keptChanged bool) {
	for name, factsChanged := range f.changed {
		f.journal.add(name)
		var before, after class.Stock
		old, known := f.nodes.Get(name)
		if known {
			before = old.Node.Stock
		}
		switch s := f.sources[name]; {
		case !s.Exists():
			f.nodes.Delete(name)
			// A hold outlives its node, and may still be renewed or taken up.
			_, far := (&Facts{Takers: make([]*Pod, len(s.Promises))}).keptDevices(s)
			moved, keptChanged = moved || known, f.setFarKept(name, far) || keptChanged
		case known && !factsChanged:
			f.nodes.Set(name, rowOf(&Node{Name: name, Sources: s, Facts: old.Node.Facts}))
			continue
		default:
			facts := merge(name, s, func(reported class.Stock) shelf { return shelve(s.pooled, reported, catalog, f.dra.knows) })
			keptChanged = f.setFarKept(name, facts.farKept) || keptChanged
			f.nodes.Set(name, rowOf(&Node{Name: name, Sources: s, Facts: facts}))
			after, moved = facts.Stock, moved || !known || !samePlace(old.Node.Facts, facts)
		}
		census.Replace(before, after)
		current, _ := f.nodes.Get(name)
		f.indexRules(name, old.Node, current.Node)
	}
	// Emptying a map that was once large would leave it slow to walk.
	if len(f.changed) > 0 {
		f.changed = map[string]bool{}
	}
	return moved, keptChanged
}

// indexRules updates the fleet-wide indexes of anti-affinity and of the toleration plugin after a node has
// changed. The old or the current node may be nil.
func (f *Fleet) indexRules(name string, old, current *Node) {
	f.antiAffinityNodes.Delete(name)
	if old != nil {
		f.tolerationPlugin.add(old.Facts, -1)
	}
	if current == nil {
		return
	}
	f.tolerationPlugin.add(current.Facts, 1)
	if slices.ContainsFunc(current.Residents, hasAntiAffinity) {
		f.antiAffinityNodes.Insert(name)
	}
}

func (f *Fleet) setFarKept(node string, far []kept) (changed bool) {
	changed = far != nil || f.farKeepers[node] != nil
	if f.farKeepers[node] = far; far == nil {
		delete(f.farKeepers, node)
	}
	return changed
}

// Len returns the number of nodes.
func (v View) Len() int { return v.nodes.Len() }

// Get returns a node, or nil.
func (v View) Get(name string) *Node { return v.Row(name).Node }

// From yields the nodes from a name on, in order of name.
func (v View) From(name string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		v.nodes.Ascend(name, func(_ string, row Row) bool { return yield(row.Node) })
	}
}

// Claim returns a ResourceClaim or a template by its ClaimKey, or nil.
func (v View) Claim(key string) *Claim {
	c, _ := v.claims.Get(key)
	return c
}

// Items yields every device once, with its node's name or, if it is Far, with none.
func (v View) Items() iter.Seq2[string, *class.Item] {
	return func(yield func(string, *class.Item) bool) {
		each := func(node string, stock class.Stock) bool {
			for i := range stock {
				if !yield(node, &stock[i]) {
					return false
				}
			}
			return true
		}
		if each("", v.Far) {
			v.From("")(func(node *Node) bool { return each(node.Name, node.Stock) })
		}
	}
}

// Class returns what a name stands for, trying the kinds in order, or nil.
func (v View) Class(name string, kinds ...string) *class.Class {
	for _, kind := range kinds {
		if kind == class.Resource && v.Census.Resources[name] > 0 {
			return class.Implicit(name)
		}
		if found := v.Catalog.Find(kind, name); found != nil {
			return found
		}
	}
	return nil
}

// Classes returns every class in order, those of raw resource names included.
func (v View) Classes() []*class.Class {
	classes := slices.Clone(v.Catalog.All())
	for resource := range v.Census.Resources {
		classes = append(classes, class.Implicit(resource))
	}
	slices.SortFunc(classes, class.Compare)
	return classes
}
