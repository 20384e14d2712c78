package whatif

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// findings collects what a drain or an outage would run into. Pods with the same finding share one entry.
type findings struct {
	entries map[findingKey]*reason.DrainFinding
}

type findingKey struct {
	kind    reason.DrainFindingKind
	effect  reason.DrainEffect
	subject string
	doubt   reason.Doubt
}

func newFindings() *findings {
	return &findings{entries: map[findingKey]*reason.DrainFinding{}}
}

// entryFor returns the entry that is like a finding without pods and nodes. It adds the entry if there is none.
func (f *findings) entryFor(finding reason.DrainFinding) *reason.DrainFinding {
	key := findingKey{kind: finding.Kind, effect: finding.Effect, subject: finding.Subject, doubt: finding.Doubt}
	if f.entries[key] == nil {
		f.entries[key] = new(finding)
	}
	return f.entries[key]
}

func (f *findings) addPod(pod runningPod, finding reason.DrainFinding) {
	entry := f.entryFor(finding)
	entry.Pods = append(entry.Pods, pod.Name)
	entry.Nodes = append(entry.Nodes, pod.node.Name)
}

func (f *findings) addNode(node *model.Node, finding reason.DrainFinding) {
	entry := f.entryFor(finding)
	entry.Nodes = append(entry.Nodes, node.Name)
}

// merge adds the entries of other findings.
func (f *findings) merge(other *findings) {
	for key, finding := range other.entries {
		entry := f.entries[key]
		if entry == nil {
			f.entries[key] = new(*finding)
			continue
		}
		entry.Pods = append(entry.Pods, finding.Pods...)
		entry.Nodes = append(entry.Nodes, finding.Nodes...)
	}
}

// list returns the findings, with the gravest first.
func (f *findings) list() []reason.DrainFinding {
	var list []reason.DrainFinding
	for _, entry := range f.entries {
		finding := *entry
		finding.Pods = slices.Compact(slices.Sorted(slices.Values(finding.Pods)))
		finding.Nodes = slices.Compact(slices.Sorted(slices.Values(finding.Nodes)))
		list = append(list, finding)
	}
	slices.SortFunc(list, func(a, b reason.DrainFinding) int {
		return cmp.Or(
			cmp.Compare(a.Effect, b.Effect),
			cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Subject, b.Subject),
			slices.Compare(a.Pods, b.Pods),
		)
	})
	return list
}

func (f *findings) verdict() reason.Verdict {
	verdict := reason.Fits
	for key := range f.entries {
		switch key.effect {
		case reason.Blocks, reason.Loses:
			return reason.NoFit
		case reason.Doubtful:
			verdict = reason.MayFail
		}
	}
	return verdict
}

func worseVerdict(a, b reason.Verdict) reason.Verdict {
	if a == reason.NoFit || b == reason.Fits {
		return a
	}
	return b
}
