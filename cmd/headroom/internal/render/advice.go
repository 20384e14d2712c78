package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var verdicts = map[headroomv1.Verdict]span{
	headroomv1.Verdict_VERDICT_FITS:     {"fits", green},
	headroomv1.Verdict_VERDICT_NO_FIT:   {"no fit", red},
	headroomv1.Verdict_VERDICT_MAY_FAIL: {"may fail", yellow},
}

// bases has the words that are added to a verdict or a count which was reached without the kubelet model.
var bases = map[headroomv1.Basis]string{
	headroomv1.Basis_BASIS_TOTALS:      " by totals",
	headroomv1.Basis_BASIS_NUMA_TOTALS: " by NUMA totals",
}

// Advice gives the verdict first, then where the pods go and why other nodes refuse.
func (s Style) Advice(advice *headroomv1.Advice) string {
	p := &page{style: s}
	p.verdict(advice)
	if refusal := figure.RefusedBy(advice.RefusedBy); refusal != "" {
		p.line(text(refusal))
	}
	p.queues(advice.Queues)
	p.updates(advice.Updates)
	for _, elastic := range advice.Elastic {
		p.line(text(figure.PodName(elastic.Namespace, elastic.Pod) + ": " + elastic.Message))
	}
	for _, gang := range advice.Gangs {
		p.gang(gang, advice.Placements)
	}
	p.placements(advice.Placements, largeGangs(advice.Gangs))
	if miss := advice.NearestMiss; miss != nil {
		p.list("Nearest miss: "+miss.Node, []string{miss.Message})
	}
	p.rejections("Nodes that refuse", advice.Rejections)
	p.ranking(advice)
	p.list("Explanation", advice.Explanation)
	p.list("Warnings", advice.Warnings)
	p.givenKinds(advice.GivenKinds)
	return p.out.String()
}

// queues says what Kueue would do with each workload that is in a queue.
func (p *page) queues(queues []*headroomv1.QueueAdvice) {
	for _, queue := range queues {
		p.line(text(queue.Namespace + "/" + queue.Workload + " in queue " + queue.LocalQueue + ": " + queue.Message))
	}
}

// updates says what would happen to each workload that has pods already.
func (p *page) updates(updates []*headroomv1.UpdateAdvice) {
	for _, update := range updates {
		p.line(text(update.Namespace + "/" + update.Workload + " " + update.Message))
	}
}

// givenKinds says which kinds of object the answer rests on, since the cluster is taken to have no others.
func (p *page) givenKinds(kinds []string) {
	sentence := "This answer is based on Nodes and Pods. No quotas, limit ranges, classes or volumes were read."
	if len(kinds) > 0 {
		sentence = "This answer is based on Nodes, Pods and objects of these kinds: " + strings.Join(kinds, ", ") + "."
	}
	p.line()
	p.line(span{sentence, faint})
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
	case len(nodes) == 0 && (len(advice.Updates) > 0 || advice.Verdict == headroomv1.Verdict_VERDICT_FITS):
		placed = "no new pod is needed"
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

// placements writes a row for each container, except for the pods of large gangs.
func (p *page) placements(placements []*headroomv1.Placement, isLargeGang map[string]bool) {
	var rows [][]span
	varies := false
	for _, placement := range placements {
		if isLargeGang[placement.Gang] {
			continue
		}
		showRank := len(placements) > 1 || placement.Gang != ""
		rows = append(rows, placementRows(placement, showRank)...)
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
	p.requestsForClasses(placements)
}

// placementRows returns a row for each container of a pod, and one more if the pod as a whole gets devices.
func placementRows(placement *headroomv1.Placement, showRank bool) [][]span {
	podCells := []span{
		text(when(showRank, fmt.Sprint(placement.Rank))),
		text(join("/", placement.Namespace, placement.Pod)),
		text(nodeName(placement.Node, placement.Sample)),
		verdictOf(placement),
	}
	containers := placement.Containers
	if len(containers) == 0 {
		containers = []*headroomv1.ContainerPlacement{{}}
	}
	var rows [][]span
	for _, c := range containers {
		cpus := figure.GrantedCPUs(placement, c)
		numa := numbers(c.NumaNodes, ",")
		if len(c.NumaNodes) > 1 && c.NumaDistance > 0 {
			numa += fmt.Sprintf(" (distance %d)", c.NumaDistance)
		}
		containerCells := []span{text(c.Name), text(numa), text(cpus), text(memoryBlocks(c.Memory)), text(deviceIDs(c.Devices))}
		rows = append(rows, slices.Concat(podCells, containerCells))
	}
	if len(placement.Devices) > 0 {
		rows = append(rows, slices.Concat(podCells, []span{text("(pod)"), {}, {}, {}, text(deviceIDs(placement.Devices))}))
	}
	return rows
}

// Doubts returns a line for each distinct doubt, with the first few nodes that the doubt is about.
func Doubts(placements []*headroomv1.Placement) (lines []string) {
	var messages []string
	nodes := map[string][]string{}
	seen := map[[2]string]bool{}
	for _, placement := range placements {
		for _, doubt := range placement.Doubts {
			if nodes[doubt.Message] == nil {
				messages = append(messages, doubt.Message)
			}
			if key := [2]string{placement.Node, doubt.Message}; !seen[key] {
				seen[key] = true
				nodes[doubt.Message] = append(nodes[doubt.Message], placement.Node)
			}
		}
	}
	for _, message := range messages {
		lines = append(lines, firstFew(nodes[message])+": "+message)
	}
	return lines
}

// requestsForClasses writes the limits and claims with which a pod asks Kubernetes for the devices of its classes.
func (p *page) requestsForClasses(placements []*headroomv1.Placement) {
	var lines []string
	seen := map[string]bool{}
	addOnce := func(text string) {
		if !seen[text] && text != "" {
			seen[text] = true
			lines = append(lines, strings.Split(strings.TrimSpace(text), "\n")...)
		}
	}
	for _, placement := range placements {
		for _, c := range placement.Containers {
			addOnce(wrap("limits of container "+c.Name+": ", strings.Join(pairs(c.RawLimits), " "), ""))
		}
		addOnce(wrap("---\n", placement.ClaimManifest, ""))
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

// ranking compares the node of the first pod with the next best nodes.
func (p *page) ranking(advice *headroomv1.Advice) {
	if len(advice.Alternatives) == 0 {
		return
	}
	var rows [][]span
	if len(advice.Placements) > 0 {
		rows = append(rows, scoreRow(advice.Placements[0]))
	}
	for _, alternative := range advice.Alternatives {
		rows = append(rows, scoreRow(alternative))
	}
	p.heading("Best nodes" + when(len(advice.Placements) > 1, " for the first pod"))
	p.table("  ", []string{"NODE", "VERDICT", "ALIGNMENT", "PREFERENCE", "SCARCITY", "DEVICE MEMORY", "STRATEGY"}, rows)
}

func scoreRow(placement *headroomv1.Placement) []span {
	score := placement.Score
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(score.GetParts())) {
		parts = append(parts, fmt.Sprintf("%s %.0f", name, score.Parts[name]))
	}
	return []span{
		text(nodeName(placement.Node, placement.Sample)),
		verdictOf(placement),
		textf("%.0f", score.GetAlignment()),
		text(when(score.GetPreference() > 0, fmt.Sprintf("%.0f", score.GetPreference()))),
		text(when(score.GetScarcity() > 0, fmt.Sprintf("%.3g", score.GetScarcity()))),
		text(when(score.GetDeviceMemoryBytes() > 0, size(score.GetDeviceMemoryBytes()))),
		textf("%.0f%s", score.GetStrategy(), wrap(" (", strings.Join(parts, ", "), ")")),
	}
}
