package topologyinfo

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// named is how many examples a message gives.
	named       = 5
	maxFindings = 100
)

// finding is a TopologyFinding without its topology and cause.
type finding struct {
	message string
	nodes   []string
}

var checks = []struct {
	cause   headroomv1.FindingCause
	warning bool
	find    func(*network.Tree, []network.Member) []finding
}{
	{headroomv1.FindingCause_FINDING_CAUSE_LATENCY_FALLS, false, fallingLevels},
	{headroomv1.FindingCause_FINDING_CAUSE_LATENCY_FALLS, false, fallingSwitches},
	{headroomv1.FindingCause_FINDING_CAUSE_SEVERAL_PARENTS, true, severalParents},
	{headroomv1.FindingCause_FINDING_CAUSE_IMPORT_NOTE, true, importNotes},
	{headroomv1.FindingCause_FINDING_CAUSE_MISSING_LABEL, true, missingLabels},
	{headroomv1.FindingCause_FINDING_CAUSE_NOT_IN_FLEET, true, notInFleet},
	{headroomv1.FindingCause_FINDING_CAUSE_NOT_IN_TREE, true, notInTree},
}

// Lint checks trees, all of which were made of these members.
func Lint(trees []*network.Tree, members []network.Member) *headroomv1.LintTopologiesResponse {
	response := &headroomv1.LintTopologiesResponse{}
	report := func(topology string, cause headroomv1.FindingCause, warning bool, found []finding) {
		if len(found) > maxFindings {
			found = append(found[:maxFindings], finding{message: fmt.Sprintf("%d more like these are left out", len(found)-maxFindings)})
		}
		for _, f := range found {
			response.Findings = append(response.Findings, &headroomv1.TopologyFinding{
				Topology:  topology,
				Cause:     cause,
				Warning:   warning,
				Message:   f.message,
				NodeCount: int32(len(f.nodes)),
				Nodes:     f.nodes[:min(named, len(f.nodes))],
			})
		}
	}
	report("", headroomv1.FindingCause_FINDING_CAUSE_UNREADABLE_ANNOTATION, false, unreadableAnnotations(members))
	said := map[string]bool{}
	for _, t := range trees {
		response.Topologies = append(response.Topologies, t.Name)
		for _, check := range checks {
			found := check.find(t, members)
			if t.Detected { // These all begin with the same regions and zones.
				found = slices.DeleteFunc(found, func(f finding) bool { return said[f.message] })
				for _, f := range found {
					said[f.message] = true
				}
			}
			report(t.Name, check.cause, check.warning, found)
		}
	}
	return response
}

// nodesByMessage gathers the nodes that have the same fault.
type nodesByMessage map[string][]string

func (n nodesByMessage) add(node, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	n[message] = append(n[message], node)
}

func (n nodesByMessage) findings() (found []finding) {
	for _, message := range slices.Sorted(maps.Keys(n)) {
		found = append(found, finding{message, n[message]})
	}
	return found
}

func unreadableAnnotations(members []network.Member) []finding {
	faults := nodesByMessage{}
	for _, m := range members {
		if _, err := network.ParseSwitches(m.Switches); err != nil {
			faults.add(m.Name, "the annotation %s is passed over: %v", network.SwitchesAnnotation, err)
		}
	}
	return faults.findings()
}

// rung is a level or a switch on the way up from a node.
type rung struct {
	name    string
	latency time.Duration
}

// falls describes each rung that is quicker to reach than a lower one. It takes them from the top down.
func falls(rungs []rung) (messages []string) {
	spelt := func(r rung) string { return network.Link{Latency: r.latency}.Message().GetLatency() }
	var slowest rung
	for _, r := range slices.Backward(rungs) {
		if r.latency >= slowest.latency {
			slowest = r
		} else if r.latency > 0 {
			messages = append(messages, fmt.Sprintf("latency falls with height, from %s at %s to %s at %s", spelt(slowest), slowest.name, spelt(r), r.name))
		}
	}
	return messages
}

func fallingLevels(t *network.Tree, _ []network.Member) (found []finding) {
	rungs := []rung{{"the whole cluster", t.Cluster.Latency}}
	for _, level := range t.Levels {
		rungs = append(rungs, rung{"level " + level.Name, level.Latency})
	}
	for _, message := range falls(rungs) {
		found = append(found, finding{message: message})
	}
	return found
}

func fallingSwitches(t *network.Tree, members []network.Member) []finding {
	faults := nodesByMessage{}
	for _, m := range members {
		links, _ := network.ParseSwitches(m.Switches) // unreadableAnnotations reports the error.
		if links == nil {
			continue
		}
		var rungs []rung
		path, _ := t.Path(m)
		for i, name := range path {
			rungs = append(rungs, rung{t.Levels[i].Name + " " + name, links[name].Latency})
		}
		for _, message := range falls(rungs) {
			faults.add(m.Name, "in the annotation %s, %s", network.SwitchesAnnotation, message)
		}
	}
	return faults.findings()
}

func severalParents(t *network.Tree, _ []network.Member) (found []finding) {
	for depth := 2; depth < len(t.Levels); depth++ {
		namesakes := map[string][]network.Unit{}
		for _, u := range t.Units[depth] {
			if !u.Unknown {
				namesakes[u.Name] = append(namesakes[u.Name], u)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(namesakes)) {
			units := namesakes[name]
			if len(units) < 2 {
				continue
			}
			// The smallest part comes first, since its nodes are the likeliest to be mislabelled.
			slices.SortStableFunc(units, func(a, b network.Unit) int { return int((a.EndLeaf - a.FirstLeaf) - (b.EndLeaf - b.FirstLeaf)) })
			var parents, nodes []string
			for _, u := range units {
				parents = append(parents, t.PathOf(depth-1, u.Parent))
				nodes = append(nodes, nodesOf(t, u)...)
			}
			if len(parents) > named {
				parents = append(parents[:named], "...")
			}
			found = append(found, finding{fmt.Sprintf("%s %s is under %d parents (%s), and counts as a different unit under each",
				t.Levels[depth-1].Name, name, len(units), strings.Join(parents, ", ")), nodes})
		}
	}
	return found
}

func importNotes(t *network.Tree, _ []network.Member) (found []finding) {
	for _, note := range t.Notes {
		found = append(found, finding{message: note})
	}
	return found
}

func missingLabels(t *network.Tree, members []network.Member) []finding {
	faults := nodesByMessage{}
	for _, m := range members {
		path, _ := t.Path(m)
		for i, name := range path {
			if name == "" {
				faults.add(m.Name, "a node without the label %s is in no %s, and near no other", t.Levels[i].Label, t.Levels[i].Name)
			}
		}
	}
	return faults.findings()
}

func notInFleet(t *network.Tree, _ []network.Member) []finding {
	faults := nodesByMessage{}
	for _, name := range slices.Sorted(maps.Keys(t.Paths)) {
		if _, present := t.Leaf(name); !present {
			faults.add(name, "the tree names nodes that the fleet lacks")
		}
	}
	return faults.findings()
}

func notInTree(t *network.Tree, members []network.Member) []finding {
	faults := nodesByMessage{}
	for i, m := range members {
		if t.Leaves[i] < 0 {
			faults.add(m.Name, "the tree leaves out nodes of the fleet, so its gangs cannot use them")
		}
	}
	return faults.findings()
}
