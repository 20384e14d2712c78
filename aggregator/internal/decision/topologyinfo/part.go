// Package topologyinfo answers questions about a fleet's topologies: which part of a tree to show, what is wrong with a
// topology, and in which tree to measure the distances between some nodes. It does no I/O.
package topologyinfo

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

const (
	// maxUnits is the most units in one answer.
	maxUnits = 20_000
	// overviewUnits is the most units in an answer to a request that gives no depth.
	overviewUnits = 100
	// maxSuggestions is the most paths that an error suggests.
	maxSuggestions = 5
)

// Part is a part of a tree: one unit and the units under it, down to a depth.
type Part struct {
	Tree *network.Tree
	// Top is the depth of the part's top unit, and Unit is that unit's index at its depth.
	Top  int
	Unit int32
	// Bottom is the depth of the part's lowest units.
	Bottom int
}

// NewPart returns the part under the unit with a path. depth is a level's name, label or number.
// Both path and depth may be empty. An error begins with the name of the field.
func NewPart(t *network.Tree, path, depth string) (p Part, err error) {
	p.Tree = t
	p.Top, p.Unit, err = findUnit(t, strings.TrimSuffix(path, "/"))
	if err != nil {
		return p, err
	}
	if depth == "" {
		p.Bottom = p.overviewDepth()
		return p, nil
	}
	p.Bottom = t.Depth(depth)
	if p.Bottom == 0 {
		number, err := strconv.Atoi(depth)
		if err != nil || number < 0 {
			levels := strings.Join(t.LevelNames(), ", ")
			return p, fmt.Errorf("depth: topology %s has no level %.80q; its levels are %s", t.Name, depth, levels)
		}
		p.Bottom = min(number, len(t.Levels))
	}
	p.Bottom = max(p.Bottom, p.Top)
	size := p.size(p.Bottom)
	if size > maxUnits {
		return p, fmt.Errorf("depth: %d units are past the limit of %d; ask for a higher level, or for one unit", size, maxUnits)
	}
	return p, nil
}

// findUnit returns the depth and index of the unit with a path. Its error suggests units that have the path as their name.
func findUnit(t *network.Tree, path string) (depth int, unit int32, _ error) {
	var similar []string
	for depth, units := range t.Units {
		for i, u := range units {
			if u.Unknown || !strings.HasSuffix(path, u.Name) {
				continue
			}
			unitPath := t.PathOf(depth, int32(i))
			if unitPath == path {
				return depth, int32(i), nil
			}
			if u.Name == path && len(similar) < maxSuggestions {
				similar = append(similar, unitPath)
			}
		}
	}
	hint := "give its whole path, with / between the levels"
	if similar != nil {
		hint = "give its whole path, such as " + strings.Join(similar, " or ")
	}
	return 0, 0, fmt.Errorf("unit: topology %s has no unit %.300q; %s", t.Name, path, hint)
}

// overviewDepth returns the greatest depth at which the part is still short enough to read. The first level
// below the top may have up to maxUnits units unless those are nodes, since otherwise nothing would be shown.
func (p Part) overviewDepth() int {
	nodeDepth := len(p.Tree.Levels)
	depth := p.Top
	for depth < nodeDepth {
		limit := overviewUnits
		if depth == p.Top && depth+1 < nodeDepth {
			limit = maxUnits
		}
		if p.size(depth+1) > limit {
			break
		}
		depth++
	}
	return depth
}

// size counts the units under the top unit, down to a depth. It leaves out the units that stand for a missing label.
func (p Part) size(bottom int) (count int) {
	first := p.Unit
	end := p.Unit + 1
	for depth := p.Top; depth < bottom && first < end; depth++ {
		first = p.Tree.Units[depth][first].First
		end = p.Tree.Units[depth][end-1].End
		for _, u := range p.Tree.Units[depth+1][first:end] {
			if !u.Unknown {
				count++
			}
		}
	}
	return count
}

// Nodes returns the names of the part's nodes.
func (p Part) Nodes() []string { return nodesOf(p.Tree, p.Tree.Units[p.Top][p.Unit]) }

func nodesOf(t *network.Tree, u network.Unit) (names []string) {
	for _, leaf := range t.Nodes()[u.FirstLeaf:u.EndLeaf] {
		names = append(names, leaf.Name)
	}
	return names
}
