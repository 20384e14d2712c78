package network

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func topologyOf(t *testing.T, text string) (*Topology, error) {
	t.Helper()
	spec := &headroomv1.TopologySpec{}
	if err := prototext.Unmarshal([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	return New("t", spec)
}

func treeOf(t *testing.T, text string, members ...Member) *Tree {
	t.Helper()
	topology, err := topologyOf(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return NewTree(topology, members)
}

func leafPaths(tree *Tree) (paths []string) {
	for leaf := range tree.Nodes() {
		paths = append(paths, tree.PathOf(len(tree.Levels), int32(leaf)))
	}
	return paths
}

const blocksAndRacks = `cluster {hops: 6} levels {node_label: "b" hops: 4 latency: "5us" bandwidth: "400Gbps"} levels {node_label: "r" hops: 2 latency: "2us" bandwidth: "200Gbps"}`

func TestFiguresBetweenNodes(t *testing.T) {
	switched := func(m Member, switches string) Member {
		m.Switches = switches
		return m
	}
	tree := treeOf(t, blocksAndRacks,
		member("a", "b=1 r=1"), member("b", "b=1 r=1"), member("c", "b=1 r=2"), member("d", "b=2 r=1"), member("e", "b=1"), member("f", "b=1"),
		switched(member("g", "b=3 r=s"), `{"s": {"distance": 1, "latency": "3us", "bandwidth": "40Gbps"}}`),
		switched(member("h", "b=3 r=s"), `{"s": {"distance": 2, "bandwidth": "10Gbps"}}`))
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
	tree := treeOf(t, blocksAndRacks, member("n10", "b=x r=r2"), member("n9", "b=x r=r2"), member("n1", "b=x r=r10"), member("n0", "r=r2"))
	if diff := cmp.Diff([]string{"?/r2/n0", "x/r2/n9", "x/r2/n10", "x/r10/n1"}, leafPaths(tree)) + cmp.Diff([]int32{2, 1, 3, 0}, tree.Leaves); diff != "" {
		t.Error(diff)
	}
}

func TestExplicitTreeHasOnlyItsOwnNodes(t *testing.T) {
	tree := treeOf(t, `disconnected: true cluster {hops: 9} levels {name: "switch"} tree {name: "s1" nodes: "n[1-2]"} tree {name: "s2" nodes: ["n3", "gone"]}`,
		member("n1", ""), member("n3", ""), member("other", ""))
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
	tree := treeOf(t, `levels {node_label: "x"} levels {node_label: "y"} levels {node_label: "z"}`, members...)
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

func TestBadTopologiesNameTheirField(t *testing.T) {
	const one = `levels {name: "s"} `
	for spec, want := range map[string]string{
		``: "levels: missing",
		strings.Repeat(`levels {node_label: "a"}`, 17):            "levels: 17 are past the limit of 16",
		`levels {node_label: "a b"}`:                              "levels[0].nodeLabel",
		`levels {node_label: "x.io/a"} levels {node_label: "a"}`:  "levels[1].name: an earlier level",
		`levels {name: "node" node_label: "a"}`:                   "levels[0].name: the nodes are",
		`levels {node_label: "a" latency: "soon"}`:                "levels[0].latency",
		`cluster {hops: -1} levels {node_label: "a"}`:             "cluster.hops",
		`levels {node_label: "a"} tree {name: "a"}`:               "levels[0].name: with a tree",
		one + `tree {name: "a" units {name: "b"}}`:                "tree[0].units: deeper",
		one + `nodes: "n"`:                                        "nodes: only units of the lowest level, s,",
		one + `tree {name: "a"} tree {name: "a"}`:                 "tree[1].name",
		one + `tree {name: "a" nodes: "n["}`:                      "tree[0].nodes[0]:",
		one + `tree {name: "a" nodes: ["n[1-2]", "n[2-3]"]}`:      `tree[0].nodes[1]: node "n2" is under "a" too`,
		one + `tree {name: "a" nodes: ["n[1-99999]", "m[1-2]"] }`: "tree[0].nodes[1]: hostlist",
	} {
		if _, err := topologyOf(t, spec); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", spec, err, want)
		}
	}
}
