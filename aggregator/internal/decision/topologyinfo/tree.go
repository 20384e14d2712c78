// Package topologyinfo shows a fleet's topologies: the room in their units, what is
// wrong with them, and the distances between and within nodes. It does no I/O.
package topologyinfo

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxUnits bounds one answer, and glanceUnits one whose depth is left open.
	maxUnits    = 20_000
	glanceUnits = 100
)

// Summary describes a topology without its tree.
func Summary(t *network.Tree) *headroomv1.Topology {
	summary := &headroomv1.Topology{
		Name:         t.Name,
		Detected:     t.Detected,
		Cluster:      t.Cluster.Message(),
		Disconnected: t.Disconnected,
	}
	for i, level := range t.Levels {
		own := &headroomv1.LevelSummary{Name: level.Name, NodeLabel: level.Label, Link: level.Message()}
		for _, u := range t.Units[i+1] {
			if u.Unknown {
				own.UnlabelledNodes++
			} else {
				own.Units++
			}
		}
		summary.Levels = append(summary.Levels, own)
	}
	return summary
}

// Part is some of a tree: one unit and those under it, down to a depth.
type Part struct {
	tree        *network.Tree
	top, bottom int
	unit        int32
}

// NewPart takes a unit's path and a level's name, label or number, of which
// either may be empty. Its errors begin with the field.
func NewPart(t *network.Tree, path, depth string) (p Part, err error) {
	p.tree = t
	p.top, p.unit, err = findUnit(t, strings.TrimSuffix(path, "/"))
	if err != nil {
		return p, err
	}
	if depth == "" {
		p.bottom = p.glance()
		return p, nil
	}
	p.bottom = t.Depth(depth)
	if p.bottom == 0 {
		number, err := strconv.Atoi(depth)
		if err != nil || number < 0 {
			return p, fmt.Errorf("depth: topology %s has no level %.80q; its levels are %s", t.Name, depth, strings.Join(t.LevelNames(), ", "))
		}
		p.bottom = min(number, len(t.Levels))
	}
	p.bottom = max(p.bottom, p.top)
	if p.size(p.bottom) > maxUnits {
		return p, fmt.Errorf("depth: %d units are past the limit of %d; ask for a higher level, or for one unit", p.size(p.bottom), maxUnits)
	}
	return p, nil
}

func findUnit(t *network.Tree, path string) (depth int, unit int32, _ error) {
	var meant []string
	for depth, units := range t.Units {
		for i, u := range units {
			if u.Unknown || !strings.HasSuffix(path, u.Name) {
				continue
			}
			own := t.PathOf(depth, int32(i))
			if own == path {
				return depth, int32(i), nil
			}
			if u.Name == path && len(meant) < named {
				meant = append(meant, own)
			}
		}
	}
	hint := "give its whole path, with / between the levels"
	if meant != nil {
		hint = "give its whole path, such as " + strings.Join(meant, " or ")
	}
	return 0, 0, fmt.Errorf("unit: topology %s has no unit %.300q; %s", t.Name, path, hint)
}

// glance returns the greatest depth that can be taken in at once. The first
// level of real units is shown however many there are, or nothing would be.
func (p Part) glance() int {
	depth := p.top
	nodes := len(p.tree.Levels)
	for depth < nodes && (p.size(depth+1) <= glanceUnits || depth == p.top && depth+1 < nodes && p.size(depth+1) <= maxUnits) {
		depth++
	}
	return depth
}

// size counts the units under the top one down to a depth, but for those that stand in for a missing label.
func (p Part) size(bottom int) (count int) {
	first := p.unit
	end := p.unit + 1
	for depth := p.top; depth < bottom && first < end; depth++ {
		first = p.tree.Units[depth][first].First
		end = p.tree.Units[depth][end-1].End
		for _, u := range p.tree.Units[depth+1][first:end] {
			if !u.Unknown {
				count++
			}
		}
	}
	return count
}

// Nodes returns the names of the part's nodes.
func (p Part) Nodes() []string { return nodesOf(p.tree, p.tree.Units[p.top][p.unit]) }

func nodesOf(t *network.Tree, u network.Unit) (names []string) {
	for _, leaf := range t.Nodes()[u.FirstLeaf:u.EndLeaf] {
		names = append(names, leaf.Name)
	}
	return names
}

// Draw returns the part with the room in each unit.
func (p Part) Draw(rooms Rooms) *headroomv1.Topology {
	drawn := Summary(p.tree)
	drawn.Root, _ = p.draw(rooms, p.top, p.unit)
	drawn.HiddenLevels = p.tree.LevelNames()[p.bottom:]
	drawn.Warnings = slices.Clone(rooms.warnings)
	return drawn
}

func (p Part) draw(rooms Rooms, depth int, unit int32) (*headroomv1.TopologyUnit, *room) {
	t := p.tree
	u := p.tree.Units[depth][unit]
	sum := rooms.none()
	drawn := &headroomv1.TopologyUnit{Name: u.Name, Path: t.PathOf(depth, unit), Link: u.Across.Message()}
	if depth > 0 {
		drawn.Level = t.Levels[depth-1].Name
	}
	if depth == p.bottom {
		for _, node := range nodesOf(t, u) {
			sum.add(rooms.of(node))
		}
		return sum.fill(drawn), sum
	}
	var unlabelled []int32
	for child := u.First; child < u.End; child++ {
		if own := t.Units[depth+1][child]; own.Unknown {
			unlabelled = append(unlabelled, own.FirstLeaf)
			continue
		}
		below, own := p.draw(rooms, depth+1, child)
		drawn.Units = append(drawn.Units, below)
		sum.add(own)
	}
	if unlabelled != nil {
		below, own := p.drawUnlabelled(rooms, unlabelled)
		below.Level = t.Levels[depth].Name
		below.Path = strings.TrimPrefix(drawn.GetPath()+"/?", "/")
		drawn.Units = append(drawn.Units, below)
		sum.add(own)
	}
	return sum.fill(drawn), sum
}

// drawUnlabelled gathers the nodes that lack one label, which would else take a row each.
func (p Part) drawUnlabelled(rooms Rooms, leaves []int32) (*headroomv1.TopologyUnit, *room) {
	drawn := &headroomv1.TopologyUnit{Unlabelled: true}
	sum := rooms.none()
	lowest := len(p.tree.Levels)
	for _, leaf := range leaves {
		if p.bottom < lowest {
			sum.add(rooms.of(p.tree.Nodes()[leaf].Name))
			continue
		}
		node, own := p.draw(rooms, lowest, leaf)
		drawn.Units = append(drawn.Units, node)
		sum.add(own)
	}
	return sum.fill(drawn), sum
}
