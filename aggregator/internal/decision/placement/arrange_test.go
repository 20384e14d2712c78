package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// setOf returns some like pods that ask for CPUs.
func setOf(name string, count, cpusEach int, fields string) string {
	return fmt.Sprintf("name: %q count: %d %s %s", name, count, cpus(cpusEach), fields)
}

func podsOf(name string, count, cpusEach int, fields string) string {
	return "pods {" + setOf(name, count, cpusEach, fields) + "} "
}

// groupMember returns a gang that is one pod set of the group "job".
func groupMember(set, groupFields, gangFields string) string {
	return fmt.Sprintf(`gangs {workers {%s} group {name: "job" %s} %s} `, set, groupFields, gangFields)
}

type setsCase struct {
	nodes, request string
	want           headroomv1.Verdict
	// wantText is part of the answer in protobuf's text format, with single spaces.
	wantText string
}

func checkSets(t *testing.T, cases map[string]setsCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			advice := advise(t, racks(t, c.nodes), c.request)
			text := strings.Join(strings.Fields(advice.String()), " ")
			if advice.GetVerdict() != c.want || !strings.Contains(text, c.wantText) {
				t.Errorf("got %s, want %v with %q", text, c.want, c.wantText)
			}
		})
	}
}

func TestUnlikeSets(t *testing.T) {
	checkSets(t, map[string]setsCase{
		"no order of whole sets fits, but mixing them does": {
			nodes:   "a11:7 a12:7",
			request: podsOf("large", 2, 3, "") + podsOf("small", 4, 2, ""),
			want:    fits,
		},
		"the totals suffice, and no way to share the nodes does": {
			nodes:   "a11:5 a12:5",
			request: podsOf("large", 1, 4, "") + podsOf("small", 2, 3, ""),
			want:    noFit,
		},
		"a later gang needs the rack that an earlier one would take": {
			nodes:   "a11:3 a21:1 a31:1",
			request: gangOf(2, `name: "x"`) + gangOf(3, `required_level: "rack"`),
			want:    fits,
		},
		"two gangs need the same rack": {
			nodes:    "a11:3 a21:1 a31:1",
			request:  gangOf(2, `name: "x" required_level: "rack"`) + gangOf(3, `required_level: "rack"`),
			want:     noFit,
			wantText: "no way to place it together with the other pods",
		},
	})
}

func TestGangGroups(t *testing.T) {
	inOneRack := `required_level: "rack"`
	headAndWorkers := groupMember(setOf("head", 1, 2, ""), inOneRack, "") + groupMember(setOf("workers", 2, 3, ""), inOneRack, "")
	checkSets(t, map[string]setsCase{
		"all sets lie in one rack":     {nodes: "a11:6 a21:5 a22:3", request: headAndWorkers, want: fits, wantText: `node:"a22"`},
		"no one rack holds all sets":   {nodes: "a11:6 a21:2", request: headAndWorkers, want: noFit, wantText: "no one rack was found"},
		"one set keeps the other back": {nodes: "a11:2 a12:2", request: headAndWorkers, want: noFit, wantText: "only together with the other pod sets of job"},
		"each set has a level of its own": {
			nodes:   "a11:2 a21:2 a22:2",
			request: groupMember(setOf("x", 2, 1, ""), "", `required_level: "node"`) + groupMember(setOf("y", 2, 2, ""), "", inOneRack),
			want:    fits,
		},
	})
}

// smallSet is a pod set whose pods may have to share a rack.
type smallSet struct {
	count, cpus int
	inOneRack   bool
}

// fitsByTryingAll tries every node for every pod. A node's rack is its position divided by two.
func fitsByTryingAll(free []int, sets []smallSet, placed, rack int) bool {
	if len(sets) == 0 {
		return true
	}
	set := sets[0]
	if placed == set.count {
		return fitsByTryingAll(free, sets[1:], 0, 0)
	}
	for node := range free {
		isInOtherRack := set.inOneRack && placed > 0 && node/2 != rack
		if isInOtherRack || free[node] < set.cpus {
			continue
		}
		left := slices.Clone(free)
		left[node] -= set.cpus
		if fitsByTryingAll(left, sets, placed+1, node/2) {
			return true
		}
	}
	return false
}

func TestUnlikeSetsAgreeWithExhaustiveSearch(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		free := rapid.SliceOfN(rapid.IntRange(2, 9), 2, 5).Draw(t, "free CPUs")
		var nodes, request string
		freeOn := map[string]int{}
		for i, cpus := range free {
			name := fmt.Sprintf("a%d%d", i/2, i%2)
			nodes += fmt.Sprintf("%s:%d ", name, cpus)
			freeOn[name] = cpus
		}
		var sets []smallSet
		cpusOf := map[byte]int{}
		for i := range rapid.IntRange(2, 4).Draw(t, "sets") {
			set := smallSet{count: rapid.IntRange(1, 3).Draw(t, "count"), cpus: rapid.IntRange(1, 5).Draw(t, "CPUs")}
			name := string(rune('p' + i))
			fields := setOf(name, set.count, set.cpus, "")
			switch rapid.IntRange(0, 3).Draw(t, "kind") {
			case 0:
				request += "pods {" + fields + "} "
			case 1:
				request += groupMember(fields, "", "")
			case 2:
				set.inOneRack = true
				request += groupMember(fields, "", `required_level: "rack"`)
			default:
				set.inOneRack = true
				request += "gangs {workers {" + fields + `} required_level: "rack"} `
			}
			sets = append(sets, set)
			cpusOf[name[0]] = set.cpus
		}

		advice := advise(t, racks(t, nodes), request)
		want := noFit
		if fitsByTryingAll(free, sets, 0, 0) {
			want = fits
		}
		if advice.GetVerdict() != want {
			t.Fatalf("%s on %s: got %v, want %v", request, nodes, advice, want)
		}
		for _, placement := range advice.GetPlacements() {
			freeOn[placement.GetNode()] -= cpusOf[placement.GetPod()[0]]
			if freeOn[placement.GetNode()] < 0 {
				t.Fatalf("%s on %s: %s is given too many pods in %v", request, nodes, placement.GetNode(), advice)
			}
		}
	})
}
