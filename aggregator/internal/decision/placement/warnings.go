package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// warnings says what an answer that uses some nodes leaves out.
func (r *Request) warnings(used []*model.Node) []reason.Warning {
	warnings := slices.Clone(r.podWarnings)
	if r.fleet.Len() == 0 {
		warnings = append(warnings, reason.EmptyFleet{})
	}
	if r.fleet.Lost != nil {
		warnings = append(warnings, reason.ObjectsOutdated{Err: r.fleet.Lost})
	}
	for _, pod := range r.allPods {
		if len(pod.Spec.UnevaluatedRules) > 0 {
			warnings = append(warnings, reason.SoftRulesNotEvaluated{Pod: pod.Name, Rules: pod.Spec.UnevaluatedRules})
		}
		if r.Alignment.SingleNUMA && !pod.Shape.WholeCPUs() {
			warnings = append(warnings, reason.CPUsShared{Pod: pod.Name})
		}
	}
	var caveats []reason.Caveat
	nodesWith := map[reason.Caveat][]string{}
	for _, node := range used {
		for _, caveat := range caveatsOf(node) {
			if nodesWith[caveat] == nil {
				caveats = append(caveats, caveat)
			}
			nodesWith[caveat] = append(nodesWith[caveat], node.Name)
		}
	}
	for _, caveat := range caveats {
		warnings = append(warnings, reason.NodeCaveat{Nodes: nodesWith[caveat], Caveat: caveat})
	}
	return warnings
}

func caveatsOf(node *model.Node) []reason.Caveat {
	var caveats []reason.Caveat
	add := func(kind reason.CaveatKind) { caveats = append(caveats, reason.Caveat{Kind: kind}) }
	switch {
	case node.Sample:
		add(reason.SampleNode)
	case node.Setting.NoKubelet:
	case node.Kubelet == nil:
		add(reason.TotalsOnly)
		if node.IsAssumedEmpty() {
			add(reason.AssumedEmpty)
		}
	case node.Approximate:
		add(reason.NUMATotalsOnly)
	case !node.ObjectKnown:
		add(reason.NoNodeObject)
	}
	if node.MayHaveEnded > 0 {
		add(reason.MayListEndedPods)
	}
	newer, isNewer := kubelet.Caveat(node.KubeletVersion)
	if isNewer && node.Kubelet != nil {
		caveats = append(caveats, newer)
	}
	return caveats
}
