package topologyinfo

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

var (
	blockLevel = network.Level{Name: "block", Label: "example.com/block"}
	rackLevel  = network.Level{Name: "rack", Label: "example.com/rack"}
	nodeLevel  = network.Level{Name: network.NodeLevel}
	fabric     = &network.Topology{Name: "fabric", Levels: []network.Level{blockLevel, rackLevel, nodeLevel}}
	// listed is a topology that lists its tree.
	listed = &network.Topology{
		Name:   "listed",
		Levels: []network.Level{{Name: "switch"}, nodeLevel},
		Paths:  map[string][]string{"a": {"s"}, "b": {"s"}, "gone": {"s"}},
	}
)

func member(name, block, rack string) network.Member {
	return network.Member{Name: name, Labels: map[string]string{blockLevel.Label: block, rackLevel.Label: rack}}
}

func smallTree() *network.Tree {
	return network.NewTree(fabric, []network.Member{member("a", "b1", "r1"), member("b", "b1", "r2"), member("c", "b2", "r1")})
}

// oneRack returns a tree with many nodes in one rack.
func oneRack(nodes int) *network.Tree {
	var members []network.Member
	for i := range nodes {
		members = append(members, member(fmt.Sprint("n", i), "b1", "r1"))
	}
	return network.NewTree(fabric, members)
}

func TestNewPart(t *testing.T) {
	type shape struct {
		Top, Bottom int
		Nodes       []string
	}
	all := []string{"a", "b", "c"}
	for name, c := range map[string]struct {
		path, depth string
		want        shape
	}{
		"a small tree is whole":     {"", "", shape{0, 3, all}},
		"a level by name":           {"", "rack", shape{0, 2, all}},
		"a level by label":          {"", blockLevel.Label, shape{0, 1, all}},
		"a number past the nodes":   {"", "9", shape{0, 3, all}},
		"a unit with a final slash": {"b1/", "", shape{1, 3, []string{"a", "b"}}},
		"a level above the unit":    {"b2/r1", "block", shape{2, 2, []string{"c"}}},
	} {
		part, err := NewPart(smallTree(), c.path, c.depth)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(c.want, shape{part.Top, part.Bottom, part.Nodes()}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOverviewStopsAboveTooManyNodes(t *testing.T) {
	// The block and the rack count as two units.
	for nodes, want := range map[int]int{overviewUnits - 2: 3, overviewUnits - 1: 2} {
		part, err := NewPart(oneRack(nodes), "", "")
		if err != nil || part.Bottom != want {
			t.Errorf("%d nodes: got depth %d, %v; want depth %d", nodes, part.Bottom, err, want)
		}
	}
}

func TestBadPartNamesItsField(t *testing.T) {
	for _, c := range []struct {
		tree              *network.Tree
		path, depth, want string
	}{
		{smallTree(), "r1", "", `unit: topology fabric has no unit "r1"; give its whole path, such as b1/r1 or b2/r1`},
		{smallTree(), "x", "", `unit: topology fabric has no unit "x"; give its whole path, with / between the levels`},
		{smallTree(), "", "row", `depth: topology fabric has no level "row"; its levels are block, rack, node`},
		{oneRack(maxUnits), "", "node", "depth: 20002 units are past the limit of 20000; ask for a higher level, or for one unit"},
	} {
		_, err := NewPart(c.tree, c.path, c.depth)
		if fmt.Sprint(err) != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
