// Package topologyinfo describes a fleet's topologies: the free resources in their units, their
// faults, and the distances between and within nodes. It does no I/O.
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
	// maxUnits is the most units in one answer.
	maxUnits = 20_000
	// overviewUnits is the most units in an answer to a request that gives no depth.
	overviewUnits = 100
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
		levelSummary := &headroomv1.LevelSummary{Name: level.Name, NodeLabel: level.Label, Link: level.Message()}
		for _, u := range t.Units[i+1] {
			if u.Unknown {
				levelSummary.UnlabelledNodes++
			} else {
				levelSummary.Units++
			}
		}
		summary.Levels = append(summary.Levels, levelSummary)
	}
	return summary
}

// Part is a part of a tree: one unit and the units under it, down to a depth.
type Part struct {
	tree        *network.Tree
	top, bottom int
	unit        int32
}

// NewPart returns the part under the unit with a path. depth is a level's name, label or number.
// Both path and depth may be empty. An error begins with the name of the field.
func NewPart(t *network.Tree, path, depth string) (p Part, err error) {
	p.tree = t
	p.top, p.unit, err = findUnit(t, strings.TrimSuffix(path, "/"))
	if err != nil {
		return p, err
	}
	if depth == "" {
		p.bottom = p.overviewDepth()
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
			if u.Name == path && len(similar) < maxExamples {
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
	nodeDepth := len(p.tree.Levels)
	depth := p.top
	for depth < nodeDepth {
		limit := overviewUnits
		if depth == p.top && depth+1 < nodeDepth {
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

// Draw returns the part with the totals of each unit.
func (p Part) Draw(nodeTotals Rooms) *headroomv1.Topology {
	drawn := Summary(p.tree)
	drawn.Root, _ = p.draw(nodeTotals, p.top, p.unit)
	drawn.HiddenLevels = p.tree.LevelNames()[p.bottom:]
	drawn.Warnings = slices.Clone(nodeTotals.warnings)
	return drawn
}

func (p Part) draw(nodeTotals Rooms, depth int, unit int32) (*headroomv1.TopologyUnit, *unitTotals) {
	t := p.tree
	u := p.tree.Units[depth][unit]
	sum := nodeTotals.emptyTotals()
	drawn := &headroomv1.TopologyUnit{Name: u.Name, Path: t.PathOf(depth, unit), Link: u.Across.Message()}
	if depth > 0 {
		drawn.Level = t.Levels[depth-1].Name
	}
	if depth == p.bottom {
		for _, node := range nodesOf(t, u) {
			sum.add(nodeTotals.of(node))
		}
		return sum.fill(drawn), sum
	}
	var unlabelled []int32
	for child := u.First; child < u.End; child++ {
		childUnit := t.Units[depth+1][child]
		if childUnit.Unknown {
			unlabelled = append(unlabelled, childUnit.FirstLeaf)
			continue
		}
		below, totals := p.draw(nodeTotals, depth+1, child)
		drawn.Units = append(drawn.Units, below)
		sum.add(totals)
	}
	if unlabelled != nil {
		below, totals := p.drawUnlabelled(nodeTotals, unlabelled)
		below.Level = t.Levels[depth].Name
		below.Path = strings.TrimPrefix(drawn.GetPath()+"/?", "/")
		drawn.Units = append(drawn.Units, below)
		sum.add(totals)
	}
	return sum.fill(drawn), sum
}

// drawUnlabelled puts the nodes that lack one label into one unit. Otherwise each would take a row of its own.
func (p Part) drawUnlabelled(nodeTotals Rooms, leaves []int32) (*headroomv1.TopologyUnit, *unitTotals) {
	drawn := &headroomv1.TopologyUnit{Unlabelled: true}
	sum := nodeTotals.emptyTotals()
	lowest := len(p.tree.Levels)
	for _, leaf := range leaves {
		if p.bottom < lowest {
			sum.add(nodeTotals.of(p.tree.Nodes()[leaf].Name))
			continue
		}
		node, totals := p.draw(nodeTotals, lowest, leaf)
		drawn.Units = append(drawn.Units, node)
		sum.add(totals)
	}
	return sum.fill(drawn), sum
}
