package render

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxListedPods is the size of the largest gang whose pods get a row each.
const maxListedPods = 16

// host is one node's part of a gang.
type host struct {
	node  string
	ranks []int
}

// hostsOf groups a gang's ranks by node. The nodes are in order of their lowest ranks.
func hostsOf(gang *headroomv1.GangAdvice) (hosts []host) {
	indexes := map[string]int{}
	for rank, node := range gang.GetNodes() {
		if _, seen := indexes[node]; !seen {
			indexes[node] = len(hosts)
			hosts = append(hosts, host{node: node})
		}
		hosts[indexes[node]].ranks = append(hosts[indexes[node]].ranks, rank)
	}
	return hosts
}

func (h host) hasConsecutiveRanks() bool { return h.ranks[len(h.ranks)-1]-h.ranks[0] == len(h.ranks)-1 }

// rankRanges writes the ranks as in "0-3,8".
func (h host) rankRanges() string {
	var parts []string
	first := 0
	for i, rank := range h.ranks {
		if i+1 == len(h.ranks) || h.ranks[i+1] != rank+1 {
			parts = append(parts, strconv.Itoa(h.ranks[first])+when(i > first, "-"+strconv.Itoa(rank)))
			first = i + 1
		}
	}
	return strings.Join(parts, ",")
}

// largeGangs says for the name of each gang whether the gang is too large to have a row for each pod.
func largeGangs(gangs []*headroomv1.GangAdvice) map[string]bool {
	large := map[string]bool{}
	for _, gang := range gangs {
		large[gang.GetName()] = len(gang.GetNodes()) > maxListedPods
	}
	return large
}

func (p *page) gang(gang *headroomv1.GangAdvice, placements []*headroomv1.Placement) {
	verdict := cmp.Or(verdicts[gang.GetVerdict()], text("unknown verdict"))
	var quality span
	if len(gang.GetNodes()) > 0 {
		quality = span{", not proved optimal", yellow}
		if gang.GetOptimal() {
			quality = text(", optimal")
		}
	}
	p.heading("Gang "+gang.GetName(), text(wrap(" in topology ", gang.GetTopology(), "")+": "), verdict, quality)
	if gang.GetMessage() != "" {
		p.line(text("  " + gang.GetMessage()))
	}
	if r := gang.GetRefusal(); r != nil {
		most := when(r.GetFitsUnproved(), "at least ") + count(r.GetFits(), "pod")
		if r.GetFits() > 0 {
			most += ", in " + cmp.Or(r.GetUnit(), "the whole topology")
		}
		p.table("  ", nil, [][]span{
			{text("most that fit"), text(most)},
			{text("room in all"), text(count(r.GetRoom(), "pod") + ", under no constraint")},
			{text("limited by"), text(cmp.Or(strings.Join(r.GetBinding(), "; "), "the room itself"))},
		})
	}
	var levels []string
	for _, use := range gang.GetLevels() {
		levels = append(levels, fmt.Sprintf("%s (%d)", use.GetLevel(), use.GetUnits()))
	}
	if levels != nil {
		p.line(text("  units used: " + strings.Join(levels, " > ")))
	}
	byRank := map[int]*headroomv1.Placement{}
	for _, placement := range placements {
		if placement.GetGang() == gang.GetName() {
			byRank[int(placement.GetRank())] = placement
		}
	}
	var rows [][]span
	for _, h := range hostsOf(gang) {
		rows = append(rows, h.row(byRank))
	}
	if rows != nil {
		p.line()
	}
	p.table("  ", []string{"RANKS", "NODE", "PODS", "RUNNING", "VERDICT"}, rows)
	if len(gang.GetNodes()) > maxListedPods {
		p.line(span{"  -o json has each pod's CPUs and devices.", faint})
	}
}

// row returns the table row for a node. byRank has the gang's placements, and a rank without a placement is already running.
func (h host) row(byRank map[int]*headroomv1.Placement) []span {
	var worst *headroomv1.Placement
	var running host
	for _, rank := range h.ranks {
		placement := byRank[rank]
		if placement == nil {
			running.ranks = append(running.ranks, rank)
			continue
		}
		if worst == nil || placement.GetVerdict() != headroomv1.Verdict_VERDICT_FITS {
			worst = placement
		}
	}
	var verdict span
	if worst != nil {
		verdict = verdictOf(worst)
	}
	return []span{
		text(h.rankRanges()),
		text(nodeName(h.node, worst.GetSample())),
		textf("%d", len(h.ranks)),
		text(running.rankRanges()),
		verdict,
	}
}
