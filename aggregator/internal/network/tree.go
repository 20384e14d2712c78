package network

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Member is what a topology reads of a node.
type Member struct {
	Name   string
	Labels map[string]string
	// Switches is its SwitchesAnnotation.
	Switches string
}

// Tree is a topology with a fleet's nodes in it. It is immutable.
type Tree struct {
	*Topology
	// Units[0] is the root alone, Units[d] the units of Levels[d-1], and the
	// last are the nodes, called leaves. Each unit's children lie side by side.
	Units [][]Unit
	// Leaves gives the leaf of each of the members in their order, or -1.
	Leaves []int32
	// switches holds each leaf's figures by switch, or is nil if none has any.
	switches []map[string]Link
	byName   map[string]int32
}

// Unit is one unit, which is its whole path.
type Unit struct {
	Name string
	// Unknown is set for a unit that stands in for a missing label, or lies under one. It has one node.
	Unknown bool
	Parent  int32
	// Its children are First to End of the next depth, without End, and its leaves FirstLeaf to EndLeaf.
	First, End, FirstLeaf, EndLeaf int32
	// No two nodes that meet in it have a worse Link than Across, or a better one than Nearest.
	Across, Nearest Link
}

// NewTree sorts members into a topology.
func NewTree(t *Topology, members []Member) *Tree {
	type placed struct {
		member int
		path   []string
	}
	tree := &Tree{Topology: t, Units: make([][]Unit, len(t.Levels)+1), Leaves: make([]int32, len(members)), byName: make(map[string]int32, len(members))}
	var sorted []placed
	for i, m := range members {
		path, included := t.Path(m)
		if tree.Leaves[i] = -1; included {
			sorted = append(sorted, placed{i, append(slices.Clip(path), m.Name)})
		}
	}
	slices.SortFunc(sorted, func(a, b placed) int { return slices.CompareFunc(a.path, b.path, compareNames) })
	tree.Units[0] = []Unit{{Parent: -1}}
	var previous []string
	for leaf, p := range sorted {
		shared := 0
		for previous != nil && shared < len(p.path)-1 && p.path[shared] != "" && p.path[shared] == previous[shared] {
			shared++
		}
		for depth := shared + 1; depth <= len(p.path); depth++ {
			tree.add(depth, p.path[depth-1], int32(leaf))
		}
		for _, units := range tree.Units {
			units[len(units)-1].EndLeaf = int32(leaf) + 1
		}
		m := members[p.member]
		previous, tree.Leaves[p.member], tree.byName[m.Name] = p.path, int32(leaf), int32(leaf)
		if links, _ := ParseSwitches(m.Switches); links != nil { // Lint reports one that cannot be read.
			if tree.switches == nil {
				tree.switches = make([]map[string]Link, len(sorted))
			}
			tree.switches[leaf] = links
		}
	}
	tree.measure()
	return tree
}

// compareNames puts rack2 before rack10, since neighbours in number tend to be neighbours in the room.
func compareNames(a, b string) int {
	const digits = "0123456789"
	stemA, stemB := strings.TrimRight(a, digits), strings.TrimRight(b, digits)
	return cmp.Or(cmp.Compare(stemA, stemB), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func (t *Tree) add(depth int, name string, leaf int32) {
	parents, index := t.Units[depth-1], int32(len(t.Units[depth]))
	parent := &parents[len(parents)-1]
	if parent.First == parent.End {
		parent.First = index
	}
	parent.End = index + 1
	unknown := (parent.Unknown || name == "") && depth < len(t.Levels)
	t.Units[depth] = append(t.Units[depth], Unit{Name: name, Unknown: unknown, Parent: int32(len(parents) - 1), FirstLeaf: leaf})
}

// levelLink returns what the levels say of nodes that meet at a depth. Their
// traffic passes the levels below too, and any of those may be narrower.
func (t *Tree) levelLink(depth int) Link {
	link := t.Cluster
	if depth > 0 {
		link = t.Levels[depth-1].Link
	}
	for _, below := range t.Levels[depth:] {
		if below.Bandwidth > 0 {
			link.Bandwidth = min(link.Bandwidth, below.Bandwidth)
		}
	}
	return link
}

func (t *Tree) measure() {
	for depth, units := range t.Units[:len(t.Levels)] {
		for i := range units {
			u := &units[i]
			u.Across, u.Nearest = t.levelLink(depth), t.levelLink(depth)
			if t.switches != nil && u.EndLeaf-u.FirstLeaf > 1 {
				t.measureThrough(u)
			}
		}
	}
}

// measureThrough joins the two worst figures that a unit's nodes give for its
// switch, and the two best.
func (t *Tree) measureThrough(u *Unit) {
	var hops []int
	var latencies []time.Duration
	var bandwidths []float64
	for _, own := range t.switches[u.FirstLeaf:u.EndLeaf] {
		link := own[u.Name]
		hops, latencies, bandwidths = append(hops, link.Hops), append(latencies, link.Latency), append(bandwidths, link.Bandwidth)
	}
	level := u.Across
	u.Nearest.Hops, u.Across.Hops = extremes(hops, level.Hops, func(a, b int) int { return a + b })
	u.Nearest.Latency, u.Across.Latency = extremes(latencies, level.Latency, func(a, b time.Duration) time.Duration { return a + b })
	u.Across.Bandwidth, u.Nearest.Bandwidth = extremes(bandwidths, level.Bandwidth, func(a, b float64) float64 { return min(a, b) })
}

// extremes returns the least and the most that join makes of two figures. Where one is 0, the level's stands for the pair.
func extremes[T int | time.Duration | float64](figures []T, level T, join func(a, b T) T) (least, most T) {
	all := len(figures)
	known := slices.Sorted(slices.Values(slices.DeleteFunc(figures, func(figure T) bool { return figure == 0 })))
	n := len(known)
	if n < 2 || n < all && level == 0 {
		return level, level
	}
	if least, most = join(known[0], known[1]), join(known[n-2], known[n-1]); n < all {
		return min(least, level), max(most, level)
	}
	return least, most
}

// Uneven reports whether any unit has some nodes that are within a limit of each other, and some that may not be.
func (t *Tree) Uneven(limit Link) bool {
	return t.switches != nil && slices.ContainsFunc(t.Units, func(units []Unit) bool {
		return slices.ContainsFunc(units, func(u Unit) bool { return u.Nearest.Meets(limit) && !u.Across.Meets(limit) })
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
		a, b = t.Units[depth][a].Parent, t.Units[depth][b].Parent
	}
	return depth, a
}

// MayMeetLower reports whether a missing label hides how near two different leaves are.
func (t *Tree) MayMeetLower(a, b int32) bool {
	for depth := len(t.Levels); ; depth-- {
		ownA, ownB := &t.Units[depth][a], &t.Units[depth][b]
		if a, b = ownA.Parent, ownB.Parent; a == b {
			return ownA.Unknown || ownB.Unknown
		}
	}
}

// Between returns the figures between two different leaves. Nodes' own figures win over their level's.
func (t *Tree) Between(a, b int32) Link {
	depth, unit := t.Meet(a, b)
	if depth == 0 && t.Disconnected || t.MayMeetLower(a, b) {
		return Link{}
	}
	link := t.levelLink(depth)
	if name := t.Units[depth][unit].Name; t.switches != nil {
		link = joined(t.switches[a][name], t.switches[b][name]).or(link)
	}
	return link
}

// PathOf names a unit by its whole path, with "?" for a missing label.
func (t *Tree) PathOf(depth int, unit int32) string {
	names := make([]string, depth)
	for ; depth > 0; depth-- {
		names[depth-1], unit = cmp.Or(t.Units[depth][unit].Name, "?"), t.Units[depth][unit].Parent
	}
	return strings.Join(names, "/")
}
