package network

import (
	"cmp"
	"slices"
	"strings"
)

// Member is what a topology reads of a node.
type Member struct {
	Name   string
	Labels map[string]string
	// Switches is the value of the node's SwitchesAnnotation.
	Switches string
}

// Tree is a topology with a fleet's nodes in it. It is immutable.
type Tree struct {
	*Topology
	// Units lists the units at each depth. Units[0] is the root alone, Units[d] is the units of Levels[d-1], and the
	// last entry is the nodes, which are called leaves. The children of each unit lie side by side.
	Units [][]Unit
	// Leaves gives the leaf of each member, in the members' order, or -1 for a member outside the topology.
	Leaves []int32
	// switches holds each leaf's own link to each switch above it. It is nil if no leaf has any.
	switches []map[string]Link
	byName   map[string]int32
}

// Unit is one unit of a level, such as a rack. Units with the same name under different parents are different units.
type Unit struct {
	Name string
	// Unknown is set for a unit that stands in for a missing label, or lies under such a unit. An unknown unit has one
	// node.
	Unknown bool
	Parent  int32
	// The unit's children are the units from First up to End at the next depth, and its leaves are those from
	// FirstLeaf up to EndLeaf. Neither range includes its end.
	First, End, FirstLeaf, EndLeaf int32
	// Across is the worst Link between two nodes whose lowest common unit is this one. Uneven is set when the nodes'
	// own links affect Across, so that some pairs of nodes may have a better link.
	Across Link
	Uneven bool
}

// NewTree sorts members into a topology.
func NewTree(t *Topology, members []Member) *Tree {
	type placed struct {
		member int
		path   []string
	}
	tree := &Tree{
		Topology: t,
		Units:    make([][]Unit, len(t.Levels)+1),
		Leaves:   make([]int32, len(members)),
		byName:   make(map[string]int32, len(members)),
	}
	sorted := make([]placed, 0, len(members))
	for i, m := range members {
		path, included := t.Path(m)
		tree.Leaves[i] = -1
		if included {
			sorted = append(sorted, placed{i, append(slices.Clip(path), m.Name)})
		}
	}
	slices.SortFunc(sorted, func(a, b placed) int { return slices.CompareFunc(a.path, b.path, compareNames) })
	tree.Units[0] = []Unit{{Parent: -1}}
	tree.Units[len(t.Levels)] = slices.Grow(tree.Units[len(t.Levels)], len(sorted))
	var previous []string
	for leaf, p := range sorted {
		shared := commonUnits(p.path, previous)
		for depth := shared + 1; depth <= len(p.path); depth++ {
			tree.add(depth, p.path[depth-1], int32(leaf))
		}
		for _, units := range tree.Units {
			units[len(units)-1].EndLeaf = int32(leaf) + 1
		}
		m := members[p.member]
		previous = p.path
		tree.Leaves[p.member] = int32(leaf)
		tree.byName[m.Name] = int32(leaf)
		links, _ := ParseSwitches(m.Switches) // The topology's lint reports an annotation that cannot be read.
		if links != nil {
			if tree.switches == nil {
				tree.switches = make([]map[string]Link, len(sorted))
			}
			tree.switches[leaf] = links
		}
	}
	tree.computeAcrossLinks()
	return tree
}

// compareNames puts rack2 before rack10, because racks with neighbouring numbers tend to stand side by side.
func compareNames(a, b string) int {
	if a == b {
		return 0
	}
	return cmp.Or(strings.Compare(stemOf(a), stemOf(b)), cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// stemOf returns a name without the digits at its end. It is several times as quick as strings.TrimRight.
func stemOf(name string) string {
	end := len(name)
	for end > 0 && '0' <= name[end-1] && name[end-1] <= '9' {
		end--
	}
	return name[:end]
}

// add appends a unit at a depth as the next child of the last unit above it. leaf is the new unit's first leaf.
func (t *Tree) add(depth int, name string, leaf int32) {
	parents := t.Units[depth-1]
	index := int32(len(t.Units[depth]))
	parent := &parents[len(parents)-1]
	if parent.First == parent.End {
		parent.First = index
	}
	parent.End = index + 1
	unknown := (parent.Unknown || name == "") && depth < len(t.Levels)
	t.Units[depth] = append(t.Units[depth], Unit{
		Name:      name,
		Unknown:   unknown,
		Parent:    int32(len(parents) - 1),
		FirstLeaf: leaf,
	})
}

// Nodes returns the leaves.
func (t *Tree) Nodes() []Unit { return t.Units[len(t.Levels)] }

// Leaf returns a node's leaf, and whether it has one.
func (t *Tree) Leaf(node string) (int32, bool) {
	leaf, found := t.byName[node]
	return leaf, found
}

// Meet returns the lowest unit that holds two leaves. Depth 0 is the root.
func (t *Tree) Meet(a, b int32) (depth int, unit int32) {
	for depth = len(t.Levels); a != b; depth-- {
		a = t.Units[depth][a].Parent
		b = t.Units[depth][b].Parent
	}
	return depth, a
}

// MayMeetLower reports whether a missing label hides how near two different leaves are.
func (t *Tree) MayMeetLower(a, b int32) bool {
	for depth := len(t.Levels); ; depth-- {
		ownA := &t.Units[depth][a]
		ownB := &t.Units[depth][b]
		a = ownA.Parent
		b = ownB.Parent
		if a == b {
			return ownA.Unknown || ownB.Unknown
		}
	}
}

// PathOf names a unit by its whole path, with "?" for a missing label.
func (t *Tree) PathOf(depth int, unit int32) string {
	names := make([]string, depth)
	for ; depth > 0; depth-- {
		names[depth-1] = cmp.Or(t.Units[depth][unit].Name, "?")
		unit = t.Units[depth][unit].Parent
	}
	return strings.Join(names, "/")
}

// commonUnits returns how many units above the node a path shares with the previous path, which may be nil. A unit
// with a missing label is never shared.
func commonUnits(path, previous []string) int {
	if previous == nil {
		return 0
	}
	units := path[:len(path)-1]
	for i, name := range units {
		if name == "" || name != previous[i] {
			return i
		}
	}
	return len(units)
}
