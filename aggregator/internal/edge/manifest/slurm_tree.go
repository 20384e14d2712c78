package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxSwitchChain bounds recursion, and leaves room to tell a long cycle from a tall tree.
const maxSwitchChain = 1000

// slurmLevels names the lowest tiers of switches, from the nodes up.
var slurmLevels = []string{"leaf", "spine", "core"}

type slurmSwitch struct {
	*slurmLine
	// unit stands for all switches that have the same children. It is nil until the children are read.
	unit    *slurmUnit
	reading bool
}

// A slurmUnit is one unit of the tree. It stands for all switches that have the same children.
type slurmUnit struct {
	// first is the earliest line that defines one of the unit's switches.
	first *slurmLine
	id    int
	// listed has the units that this unit's switches name. children has the listed units whose parent is this unit.
	listed, children []*slurmUnit
	parent           *slurmUnit
	// height is 1 for a leaf, and 0 when other parents have all of its children.
	height int
}

// slurmFabric turns switches, which may have several parents, into a tree.
type slurmFabric struct {
	*slurmFile
	switches map[string]*slurmSwitch
	// units is ordered so that each unit comes after the units that it lists.
	units      []*slurmUnit
	byChildren map[string]*slurmUnit
}

func (f *slurmFile) switchTree() (*headroomv1.TopologySpec, error) {
	fabric := slurmFabric{slurmFile: f, switches: map[string]*slurmSwitch{}, byChildren: map[string]*slurmUnit{}}
	for _, l := range f.lines {
		fabric.switches[l.name()] = &slurmSwitch{slurmLine: l}
	}
	for _, l := range f.lines {
		if err := fabric.read(fabric.switches[l.name()], nil); err != nil {
			return nil, err
		}
	}
	spec := &headroomv1.TopologySpec{Notes: fabric.chooseParents()}
	var roots []*slurmUnit
	height := 0
	for _, u := range fabric.units {
		for _, child := range u.children {
			if child.height > 0 {
				u.height = max(u.height, child.height+1)
			}
		}
		if u.height > network.MaxLevels {
			return nil, f.tooHigh(u.first)
		}
		if u.parent == nil && u.height > 0 {
			roots = append(roots, u)
			height = max(height, u.height)
		}
	}
	for h := height; h > 0; h-- {
		name := fmt.Sprintf("level-%d", h)
		if h <= len(slurmLevels) {
			name = slurmLevels[h-1]
		}
		spec.Levels = append(spec.Levels, &headroomv1.TopologyLevel{Name: name})
	}
	spec.Tree = branches(roots, height)
	spec.Disconnected = len(roots) > 1
	return spec, nil
}

func (f *slurmFile) tooHigh(l *slurmLine) error {
	return f.bad(l, "%s is past the limit of %d levels of switches", l.name(), network.MaxLevels)
}

// read gives a switch its unit. above has the switches that led to this one, so that an error can name a cycle.
func (f *slurmFabric) read(s *slurmSwitch, above []string) error {
	hasNodes := s.values["nodes"] != ""
	hasSwitches := s.values["switches"] != ""
	switch {
	case s.unit != nil:
		return nil
	case s.reading:
		start := slices.Index(above, s.name())
		cycle := append(slices.Clone(above[start:]), s.name())
		return f.bad(s.slurmLine, "switches form a cycle: %s", clip(strings.Join(cycle, " > ")))
	case len(above) > maxSwitchChain:
		return f.tooHigh(f.switches[above[0]].slurmLine)
	case hasNodes && hasSwitches:
		return f.bad(s.slurmLine, "%s needs either nodes or switches under it, and has both", s.name())
	case !hasNodes && !hasSwitches && !f.allowsEmptySwitches:
		return f.bad(s.slurmLine, "%s needs either Nodes or Switches", s.name())
	}
	s.reading = true
	nodes, err := f.expand(s.slurmLine, "nodes")
	if err != nil {
		return err
	}
	listed, err := f.readListed(s, append(above, s.name()))
	if err != nil {
		return err
	}
	var key strings.Builder
	key.WriteString(strings.Join(nodes, ","))
	for _, u := range listed {
		fmt.Fprintf(&key, "[%d]", u.id) // No node's name has brackets.
	}
	s.unit = f.byChildren[key.String()]
	if s.unit != nil {
		if s.number < s.unit.first.number {
			s.unit.first = s.slurmLine
		}
		return nil
	}
	s.unit = &slurmUnit{first: s.slurmLine, id: len(f.units), listed: listed, height: min(len(nodes), 1)}
	f.byChildren[key.String()] = s.unit
	f.units = append(f.units, s.unit)
	return f.addNodes(s.slurmLine, nodes)
}

// readListed returns the units under a switch, each once and in a fixed order.
func (f *slurmFabric) readListed(s *slurmSwitch, path []string) (listed []*slurmUnit, _ error) {
	names, err := f.expand(s.slurmLine, "switches")
	for _, name := range names {
		child := f.switches[name]
		if child == nil {
			return nil, f.bad(s.slurmLine, "no line defines switch %s", name)
		}
		if err := f.read(child, path); err != nil {
			return nil, err
		}
		listed = append(listed, child.unit)
	}
	slices.SortFunc(listed, func(a, b *slurmUnit) int { return a.id - b.id })
	return slices.Compact(listed), err
}

func inFileOrder(units []*slurmUnit) []*slurmUnit {
	return slices.SortedFunc(slices.Values(units), func(a, b *slurmUnit) int { return a.first.number - b.first.number })
}

// chooseParents makes the first unit that lists a unit its parent, and returns a note for each further unit that lists it.
func (f *slurmFabric) chooseParents() (notes []string) {
	choices := 0
	for _, u := range inFileOrder(f.units) {
		for _, child := range u.listed {
			if child.parent == nil {
				child.parent = u
				u.children = append(u.children, child)
				continue
			}
			choices++
			if choices <= maxNotes {
				notes = append(notes, fmt.Sprintf("%s: switch %s is under both %s and %s; it is taken to be under %[3]s",
					u.first.place, child.first.name(), child.parent.first.name(), u.first.name()))
			}
		}
	}
	if choices > maxNotes {
		notes = append(notes, fmt.Sprintf("and %d more times that a switch is under a second parent", choices-maxNotes))
	}
	return notes
}

// branches converts units into the branches at one height. A lower unit is repeated at each
// level in between, so that it never shares a branch with another unit at those levels.
func branches(units []*slurmUnit, height int) (list []*headroomv1.TopologyBranch) {
	for _, u := range inFileOrder(units) {
		branch := &headroomv1.TopologyBranch{Name: u.first.name()}
		switch {
		case u.height == 0:
			continue
		case height == 1:
			branch.Nodes = []string{u.first.values["nodes"]}
		case u.height < height:
			branch.Units = branches([]*slurmUnit{u}, height-1)
		default:
			branch.Units = branches(u.children, height-1)
		}
		list = append(list, branch)
	}
	return list
}
