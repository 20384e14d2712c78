package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var verdicts = map[headroomv1.Verdict]span{
	headroomv1.Verdict_VERDICT_FITS:     {"fits", green},
	headroomv1.Verdict_VERDICT_NO_FIT:   {"no fit", red},
	headroomv1.Verdict_VERDICT_MAY_FAIL: {"may fail", yellow},
}

// bases qualifies a verdict or a count that no model of the kubelet stands behind.
var bases = map[headroomv1.Basis]string{headroomv1.Basis_BASIS_TOTALS: " by totals", headroomv1.Basis_BASIS_NUMA_TOTALS: " by NUMA totals"}

// Advice gives the verdict first, then where the pods go and why other nodes refuse.
func (s Style) Advice(advice *headroomv1.Advice) string {
	p := &page{style: s}
	p.verdict(advice)
	for _, gang := range advice.Gangs {
		p.gang(gang, advice.Placements)
	}
	p.placements(advice.Placements, unlistedGangs(advice.Gangs))
	if miss := advice.NearestMiss; miss != nil {
		p.list("Nearest miss: "+miss.Node, []string{miss.Message})
	}
	p.rejections("Nodes that refuse", advice.Rejections)
	p.ranking(advice)
	p.list("Explanation", advice.Explanation)
	p.list("Warnings", advice.Warnings)
	return p.out.String()
}

func (p *page) verdict(advice *headroomv1.Advice) {
	nodes := map[string]bool{}
	for _, placement := range advice.Placements {
		nodes[nodeName(placement.Node, placement.Sample)] = true
	}
	where := count(len(nodes), "node")
	if len(nodes) == 1 {
		where = slices.Collect(maps.Keys(nodes))[0]
	}
	placed := count(len(advice.Placements), "pod") + " on " + where
	switch {
	case len(nodes) == 0 && advice.Unplaced > 0:
		placed = "no place for " + count(advice.Unplaced, "pod")
	case len(nodes) == 0:
		placed = "no node is eligible"
	case advice.Unplaced > 0:
		placed += fmt.Sprintf(", and no place for %d more", advice.Unplaced)
	}
	word := cmp.Or(verdicts[advice.Verdict], text("unknown verdict"))
	p.line(span{strings.ToUpper(word.text), word.colour}, text(": "+placed))
}

func verdictOf(placement *headroomv1.Placement) span {
	verdict := verdicts[placement.Verdict]
	verdict.text += bases[placement.Basis]
	return verdict
}

func (p *page) placements(placements []*headroomv1.Placement, unlistedGangs map[string]bool) {
	var rows [][]span
	varies := false
	for _, placement := range placements {
		if unlistedGangs[placement.Gang] {
			continue
		}
		lead := []span{
			text(when(len(placements) > 1 || placement.Gang != "", fmt.Sprint(placement.Rank))), text(join("/", placement.Namespace, placement.Pod)),
			text(nodeName(placement.Node, placement.Sample)), verdictOf(placement),
		}
		containers := placement.Containers
		if len(containers) == 0 {
			containers = []*headroomv1.ContainerPlacement{{}}
		}
		for _, c := range containers {
			cpus := cmp.Or(c.Cpus, when(placement.Basis == headroomv1.Basis_BASIS_KUBELET && c.Name != "", "shared"))
			numa := numbers(c.NumaNodes, ",") + when(len(c.NumaNodes) > 1 && c.NumaDistance > 0, fmt.Sprintf(" (distance %d)", c.NumaDistance))
			rows = append(rows, slices.Concat(lead, []span{text(c.Name), text(numa), text(cpus), text(memoryBlocks(c.Memory)), text(deviceIDs(c.Devices))}))
		}
		if len(placement.Devices) > 0 {
			rows = append(rows, slices.Concat(lead, []span{text("(pod)"), {}, {}, {}, text(deviceIDs(placement.Devices))}))
		}
		varies = varies || placement.Varies
	}
	if len(rows) > 0 {
		p.line()
	}
	p.table("", []string{"RANK", "POD", "NODE", "VERDICT", "CONTAINER", "NUMA", "CPUS", "PINNED MEMORY", "DEVICES"}, rows)
	if varies {
		p.line(span{"The kubelet's random pick of devices, or pods in flight, can lead to other CPUs or NUMA nodes.", faint})
	}
	p.list("Why it may fail", Doubts(placements))
	p.obtaining(placements)
}

// Doubts gives each reason once, with the first few nodes that it is about.
func Doubts(placements []*headroomv1.Placement) (lines []string) {
	var messages []string
	nodes := map[string][]string{}
	said := map[[2]string]bool{}
	for _, placement := range placements {
		for _, doubt := range placement.Doubts {
			if nodes[doubt.Message] == nil {
				messages = append(messages, doubt.Message)
			}
			if key := [2]string{placement.Node, doubt.Message}; !said[key] {
				said[key] = true
				nodes[doubt.Message] = append(nodes[doubt.Message], placement.Node)
			}
		}
	}
	for _, message := range messages {
		lines = append(lines, firstFew(nodes[message])+": "+message)
	}
	return lines
}

// obtaining gives the raw requests and claims that stand for the classes, each once.
func (p *page) obtaining(placements []*headroomv1.Placement) {
	var lines []string
	said := map[string]bool{}
	say := func(text string) {
		if !said[text] && text != "" {
			said[text] = true
			lines = append(lines, strings.Split(strings.TrimSpace(text), "\n")...)
		}
	}
	for _, placement := range placements {
		for _, c := range placement.Containers {
			say(wrap("limits of container "+c.Name+": ", strings.Join(pairs(c.RawLimits), " "), ""))
		}
		say(wrap("---\n", placement.ClaimManifest, ""))
	}
	p.list("A class is advice only. To get these devices, ask Kubernetes for", lines)
}

func (p *page) rejections(title string, rejections []*headroomv1.Rejection) {
	if len(rejections) > 0 {
		p.heading(title)
	}
	p.refusals(rejections)
}

func (p *page) refusals(rejections []*headroomv1.Rejection) {
	for _, r := range rejections {
		p.line(text("  "+count(r.NodeCount, "node")+": "+r.Message), span{wrap(" (", r.KubeletReason, ")"), faint})
		if len(r.Nodes) > 0 {
			p.line(span{"    " + someOf(r.Nodes, int(r.NodeCount)), faint})
		}
	}
}

// ranking sets the runners-up beside the node that the first pod got.
func (p *page) ranking(advice *headroomv1.Advice) {
	if len(advice.Alternatives) == 0 {
		return
	}
	var rows [][]span
	for _, placement := range slices.Concat(advice.Placements[:min(1, len(advice.Placements))], advice.Alternatives) {
		var parts []string
		score := placement.Score
		for _, name := range slices.Sorted(maps.Keys(score.GetParts())) {
			parts = append(parts, fmt.Sprintf("%s %.0f", name, score.Parts[name]))
		}
		rows = append(rows, []span{
			text(nodeName(placement.Node, placement.Sample)), verdictOf(placement),
			textf("%.0f", score.GetAlignment()), text(when(score.GetScarcity() > 0, fmt.Sprintf("%.3g", score.GetScarcity()))),
			text(when(score.GetDeviceMemoryBytes() > 0, size(score.GetDeviceMemoryBytes()))), textf("%.0f%s", score.GetStrategy(), wrap(" (", strings.Join(parts, ", "), ")")),
		})
	}
	p.heading("Best nodes" + when(len(advice.Placements) > 1, " for the first pod"))
	p.table("  ", []string{"NODE", "VERDICT", "ALIGNMENT", "SCARCITY", "DEVICE MEMORY", "STRATEGY"}, rows)
}
