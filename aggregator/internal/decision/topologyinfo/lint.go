package topologyinfo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxExamples is how many examples a message gives.
	maxExamples = 5
	maxFindings = 100
)

// finding is a TopologyFinding without its topology and cause.
type finding struct {
	message string
	nodes   []string
}

// checks lists what Lint looks for in each topology. A check that is not a warning finds errors.
var checks = []struct {
	cause   headroomv1.FindingCause
	warning bool
	find    func(*network.Tree, []network.Member) []finding
}{
	{headroomv1.FindingCause_FINDING_CAUSE_LATENCY_FALLS, false, levelInversions},
	{headroomv1.FindingCause_FINDING_CAUSE_LATENCY_FALLS, false, switchInversions},
	{headroomv1.FindingCause_FINDING_CAUSE_SEVERAL_PARENTS, true, severalParents},
	{headroomv1.FindingCause_FINDING_CAUSE_IMPORT_NOTE, true, importNotes},
	{headroomv1.FindingCause_FINDING_CAUSE_MISSING_LABEL, true, missingLabels},
	{headroomv1.FindingCause_FINDING_CAUSE_NOT_IN_FLEET, true, notInFleet},
	{headroomv1.FindingCause_FINDING_CAUSE_NOT_IN_TREE, true, notInTree},
}

// Lint checks the trees of several topologies. members lists the nodes that the trees were built from.
func Lint(trees []*network.Tree, members []network.Member) *headroomv1.LintTopologiesResponse {
	response := &headroomv1.LintTopologiesResponse{}
	report := func(topology string, cause headroomv1.FindingCause, warning bool, found []finding) {
		if len(found) > maxFindings {
			leftOut := finding{message: fmt.Sprintf("%d more like these are left out", len(found)-maxFindings)}
			found = append(found[:maxFindings], leftOut)
		}
		for _, f := range found {
			response.Findings = append(response.Findings, &headroomv1.TopologyFinding{
				Topology:  topology,
				Cause:     cause,
				Warning:   warning,
				Message:   f.message,
				NodeCount: int32(len(f.nodes)),
				Nodes:     f.nodes[:min(maxExamples, len(f.nodes))],
			})
		}
	}
	report("", headroomv1.FindingCause_FINDING_CAUSE_UNREADABLE_ANNOTATION, false, unreadableAnnotations(members))
	reported := map[string]bool{}
	for _, t := range trees {
		response.Topologies = append(response.Topologies, t.Name)
		for _, check := range checks {
			found := check.find(t, members)
			if t.Detected {
				// All detected topologies begin with the same regions and zones, so their findings would repeat.
				found = slices.DeleteFunc(found, func(f finding) bool { return reported[f.message] })
				for _, f := range found {
					reported[f.message] = true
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

// tier is a level or a switch on the path from a node to the top of its topology.
type tier struct {
	name    string
	latency time.Duration
}

// latencyInversions describes each tier that has a lower latency than a tier below it. tiers is ordered from the top down.
func latencyInversions(tiers []tier) (messages []string) {
	var slowest tier
	for _, current := range slices.Backward(tiers) {
		if current.latency >= slowest.latency {
			slowest = current
		} else if current.latency > 0 {
			messages = append(messages, fmt.Sprintf("latency falls with height, from %s to %s", slowest, current))
		}
	}
	return messages
}

func (t tier) String() string {
	return network.Link{Latency: t.latency}.Message().GetLatency() + " at " + t.name
}

func levelInversions(t *network.Tree, _ []network.Member) (found []finding) {
	tiers := []tier{{"the whole cluster", t.Cluster.Latency}}
	for _, level := range t.Levels {
		tiers = append(tiers, tier{"level " + level.Name, level.Latency})
	}
	for _, message := range latencyInversions(tiers) {
		found = append(found, finding{message: message})
	}
	return found
}

func switchInversions(t *network.Tree, members []network.Member) []finding {
	faults := nodesByMessage{}
	for _, m := range members {
		links, _ := network.ParseSwitches(m.Switches) // unreadableAnnotations reports the error.
		if links == nil {
			continue
		}
		var tiers []tier
		path, _ := t.Path(m)
		for i, name := range path {
			tiers = append(tiers, tier{t.Levels[i].Name + " " + name, links[name].Latency})
		}
		for _, message := range latencyInversions(tiers) {
			faults.add(m.Name, "in the annotation %s, %s", network.SwitchesAnnotation, message)
		}
	}
	return faults.findings()
}

// severalParents finds the unit names that appear under more than one parent.
func severalParents(t *network.Tree, _ []network.Member) (found []finding) {
	for depth := 2; depth < len(t.Levels); depth++ {
		unitsByName := map[string][]network.Unit{}
		for _, u := range t.Units[depth] {
			if !u.Unknown {
				unitsByName[u.Name] = append(unitsByName[u.Name], u)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(unitsByName)) {
			if units := unitsByName[name]; len(units) > 1 {
				found = append(found, describeParents(t, depth, units))
			}
		}
	}
	return found
}

// describeParents returns the finding about several units at one depth that have the same name.
func describeParents(t *network.Tree, depth int, units []network.Unit) finding {
	// The smallest unit comes first, since its nodes are the likeliest to be mislabelled.
	slices.SortStableFunc(units, func(a, b network.Unit) int { return cmp.Compare(a.EndLeaf-a.FirstLeaf, b.EndLeaf-b.FirstLeaf) })
	var parents, nodes []string
	for _, u := range units {
		parents = append(parents, t.PathOf(depth-1, u.Parent))
		nodes = append(nodes, nodesOf(t, u)...)
	}
	if len(parents) > maxExamples {
		parents = append(parents[:maxExamples], "...")
	}
	message := fmt.Sprintf("%s %s is under %d parents (%s), and counts as a different unit under each",
		t.Levels[depth-1].Name, units[0].Name, len(units), strings.Join(parents, ", "))
	return finding{message: message, nodes: nodes}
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
