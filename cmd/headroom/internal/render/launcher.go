package render

import (
	"fmt"
	"regexp"
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// hostName matches the names that a launcher reads as one host, and never as an option or a comment.
var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// Hostfile lists each gang's nodes in order of rank, as MPI launchers read them.
func Hostfile(gangs []*headroomv1.GangAdvice) (string, error) {
	p := &page{}
	for _, gang := range gangs {
		hosts := hostsOf(gang)
		for _, h := range hosts {
			if !hostName.MatchString(h.node) {
				return "", fmt.Errorf("node %q has a name that a hostfile cannot hold; use -o json", h.node)
			}
		}
		if len(gangs) > 1 {
			p.line(text("# gang " + gang.GetName()))
		}
		// Slots can be given only once for a host, so scattered ranks take a line each.
		if slices.ContainsFunc(hosts, func(h host) bool { return !h.hasConsecutiveRanks() }) {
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
			p.line(textf("      - matchFields: [{key: metadata.name, operator: In, values: [%+q]}] # ranks %s", h.node, h.rankRanges()))
		}
	}
	return p.out.String()
}
