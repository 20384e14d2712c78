package network

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var nodeLevel = Level{Name: NodeLevel, Label: "kubernetes.io/hostname"}

func treeOf(topology *Topology, members ...Member) *Tree { return NewTree(topology, members) }

func withSwitches(m Member, switches string) Member {
	m.Switches = switches
	return m
}

func leafPaths(tree *Tree) (paths []string) {
	for leaf := range tree.Nodes() {
		paths = append(paths, tree.PathOf(len(tree.Levels), int32(leaf)))
	}
	return paths
}

var blocksAndRacks = &Topology{
	Cluster: Link{Hops: 6},
	Levels: []Level{
		{Name: "block", Label: "b", Link: Link{4, 5 * time.Microsecond, 400e9}},
		{Name: "rack", Label: "r", Link: Link{2, 2 * time.Microsecond, 200e9}},
		nodeLevel,
	},
}

func TestFiguresBetweenNodes(t *testing.T) {
	tree := treeOf(blocksAndRacks,
		member("a", "b=1 r=1"), member("b", "b=1 r=1"), member("c", "b=1 r=2"), member("d", "b=2 r=1"), member("e", "b=1"), member("f", "b=1"),
		withSwitches(member("g", "b=3 r=s"), `{"s": {"distance": 1, "latency": "3us", "bandwidth": "40Gbps"}}`),
		withSwitches(member("h", "b=3 r=s"), `{"s": {"distance": 2, "bandwidth": "10Gbps"}}`))
	const us = time.Microsecond
	for pair, want := range map[string]Link{
		"ab": {2, 2 * us, 200e9},
		"ac": {4, 5 * us, 200e9}, // The racks' links are on the way.
		"ad": {Hops: 6},          // Their racks have only a name in common.
		"ae": {},
		"ef": {},
		"de": {Hops: 6},
		"gh": {3, 3 * us, 10e9}, // Only one of them gives a latency, but that is above the level's.
	} {
		a, _ := tree.Leaf(pair[:1])
		b, _ := tree.Leaf(pair[1:])
		if got := tree.Between(a, b); got != want || tree.Between(b, a) != want {
			t.Errorf("%s: got %+v, want %+v", pair, got, want)
		}
	}
	if got, want := tree.Units[2][len(tree.Units[2])-1].Across, (Link{3, 3 * us, 10e9}); got != want {
		t.Errorf("across rack s: got %+v, want %+v", got, want)
	}
}

func TestUnitsAreInOrderOfNumber(t *testing.T) {
	tree := treeOf(blocksAndRacks, member("n10", "b=x r=r2"), member("n9", "b=x r=r2"), member("n1", "b=x r=r10"), member("n0", "r=r2"))
	if diff := cmp.Diff([]string{"?/r2/n0", "x/r2/n9", "x/r2/n10", "x/r10/n1"}, leafPaths(tree)) + cmp.Diff([]int32{2, 1, 3, 0}, tree.Leaves); diff != "" {
		t.Error(diff)
	}
}

func TestExplicitTreeHasOnlyItsOwnNodes(t *testing.T) {
	topology := &Topology{
		Disconnected: true,
		Cluster:      Link{Hops: 9},
		Levels:       []Level{{Name: "switch"}, nodeLevel},
		Paths:        map[string][]string{"n1": {"s1"}, "n2": {"s1"}, "n3": {"s2"}, "gone": {"s2"}},
	}
	tree := treeOf(topology, member("n1", ""), member("n3", ""), member("other", ""))
	if diff := cmp.Diff([]string{"s1/n1", "s2/n3"}, leafPaths(tree)) + cmp.Diff([]int32{0, 1, -1}, tree.Leaves) + cmp.Diff(Link{}, tree.Between(0, 1)); diff != "" {
		t.Error(diff)
	}
}

func TestNodesMeetWhereTheirKnownLabelsStopAgreeing(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	labels := []string{"x", "y", "z"}
	var members []Member
	for i := range 120 {
		m := member(fmt.Sprint("n", i), "")
		for _, label := range labels {
			m.Labels[label] = []string{"", "1", "1", "2", "10"}[random.IntN(5)]
		}
		members = append(members, m)
	}
	tree := NewTree(&Topology{Levels: []Level{{Label: "x"}, {Label: "y"}, {Label: "z"}, nodeLevel}}, members)
	for i, a := range members {
		for j, b := range members[:i] {
			want := 0
			for want < len(labels) && a.Labels[labels[want]] != "" && a.Labels[labels[want]] == b.Labels[labels[want]] {
				want++
			}
			hidden := want < len(labels) && (a.Labels[labels[want]] == "" || b.Labels[labels[want]] == "")
			first := tree.Leaves[i]
			second := tree.Leaves[j]
			depth, unit := tree.Meet(first, second)
			if u := tree.Units[depth][unit]; depth != want || tree.MayMeetLower(first, second) != hidden || min(first, second) < u.FirstLeaf || max(first, second) >= u.EndLeaf {
				t.Fatalf("%v and %v meet at depth %d in %+v, want %d", a, b, depth, u, want)
			}
		}
	}
}
