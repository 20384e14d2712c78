package render

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// mostListed is the largest gang whose pods get a row each.
const mostListed = 16

// host is one node's part of a gang.
type host struct {
	node  string
	ranks []int
}

// hostsOf is in order of first rank.
func hostsOf(gang *headroomv1.GangAdvice) (hosts []host) {
	places := map[string]int{}
	for rank, node := range gang.GetNodes() {
		if _, seen := places[node]; !seen {
			places[node] = len(hosts)
			hosts = append(hosts, host{node: node})
		}
		hosts[places[node]].ranks = append(hosts[places[node]].ranks, rank)
	}
	return hosts
}

func (h host) unbroken() bool { return h.ranks[len(h.ranks)-1]-h.ranks[0] == len(h.ranks)-1 }

// runs writes the ranks as in "0-3,8".
func (h host) runs() string {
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

// unlistedGangs returns the names of those that are too large for a row for each pod.
func unlistedGangs(gangs []*headroomv1.GangAdvice) map[string]bool {
	large := map[string]bool{}
	for _, gang := range gangs {
		large[gang.GetName()] = len(gang.GetNodes()) > mostListed
	}
	return large
}

func (p *page) gang(gang *headroomv1.GangAdvice, placements []*headroomv1.Placement) {
	verdict := cmp.Or(verdicts[gang.GetVerdict()], text("unknown verdict"))
	p.heading("Gang "+gang.GetName(), text(wrap(" in topology ", gang.GetTopology(), "")+": "), verdict,
		text(when(gang.GetOptimal() && len(gang.GetNodes()) > 0, ", optimal")), span{when(!gang.GetOptimal() && len(gang.GetNodes()) > 0, ", not proved optimal"), yellow})
	if gang.GetMessage() != "" {
		p.line(text("  " + gang.GetMessage()))
	}
	if r := gang.GetRefusal(); r != nil {
		p.table("  ", nil, [][]span{
			{text("most that fit"), text(when(r.GetFitsUnproved(), "at least ") + count(r.GetFits(), "pod") + when(r.GetFits() > 0, ", in "+cmp.Or(r.GetUnit(), "the whole topology")))},
			{text("room in all"), text(count(r.GetRoom(), "pod") + ", under no constraint")},
			{text("what binds"), text(cmp.Or(strings.Join(r.GetBinding(), "; "), "the room itself"))},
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
	if len(gang.GetNodes()) > mostListed {
		p.line(span{"  -o json has each pod's CPUs and devices.", faint})
	}
}

// row takes the gang's placements, which its running members lack.
func (h host) row(byRank map[int]*headroomv1.Placement) []span {
	var worst *headroomv1.Placement
	running := host{}
	for _, rank := range h.ranks {
		if own := byRank[rank]; own == nil {
			running.ranks = append(running.ranks, rank)
		} else if worst == nil || own.GetVerdict() != headroomv1.Verdict_VERDICT_FITS {
			worst = own
		}
	}
	row := []span{text(h.runs()), text(nodeName(h.node, worst.GetSample())), textf("%d", len(h.ranks)), text(running.runs()), {}}
	if worst != nil {
		row[len(row)-1] = verdictOf(worst)
	}
	return row
}

// hostName is what a launcher reads as one host, and never as an option or a comment.
var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// Hostfile lists each gang's nodes in order of rank, as MPI launchers read them.
func Hostfile(gangs []*headroomv1.GangAdvice) (string, error) {
	p := &page{}
	for _, gang := range gangs {
		hosts := hostsOf(gang)
		if i := slices.IndexFunc(hosts, func(h host) bool { return !hostName.MatchString(h.node) }); i >= 0 {
			return "", fmt.Errorf("node %q has a name that a hostfile cannot hold; use -o json", hosts[i].node)
		}
		if len(gangs) > 1 {
			p.line(text("# gang " + gang.GetName()))
		}
		// Slots can be given only once for a host, so scattered ranks take a line each.
		if slices.ContainsFunc(hosts, func(h host) bool { return !h.unbroken() }) {
			for _, node := range gang.GetNodes() {
				p.line(text(node))
			}
			continue
		}
		for _, h := range hosts {
			p.line(textf("%s slots=%d", h.node, len(h.ranks)))
		}
	}
	return p.out.String(), nil
}

// Affinity gives, for each gang, the YAML of a pod's spec that keeps it to the gang's nodes.
func Affinity(gangs []*headroomv1.GangAdvice) string {
	p := &page{}
	for i, gang := range gangs {
		if i > 0 {
			p.line(text("---"))
		}
		p.line(text("# gang " + gang.GetName()))
		p.out.WriteString("affinity:\n  nodeAffinity:\n    requiredDuringSchedulingIgnoredDuringExecution:\n      nodeSelectorTerms:\n")
		// The hostname label need not be the node's name, and a field takes only one value.
		for _, h := range hostsOf(gang) {
			p.line(textf("      - matchFields: [{key: metadata.name, operator: In, values: [%+q]}] # ranks %s", h.node, h.runs()))
		}
	}
	return p.out.String()
}
