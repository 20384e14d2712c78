package holdplaces

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A place in a hold is lost while its node cannot take its pod, however much
// room it has: the node was deleted, cordoned, tainted or relabelled, or is not ready.

// SplitLost separates the places that a pod can go to from those that it cannot.
func SplitLost(now placement.Fleet, places []model.Place, spec *headroomv1.PodSpec) (usable, lost []model.Place) {
	if len(places) == 0 {
		return nil, nil
	}
	rules, err := placement.NewNodeRules(now, spec)
	if err != nil {
		return places, nil // The scheduler applies the rules that Headroom cannot read.
	}
	for _, place := range places {
		if rules.WhyIneligible(place.Member().Node) == "" {
			usable = append(usable, place)
		} else {
			lost = append(lost, place)
		}
	}
	return usable, lost
}

// Lost returns the places of a hold that still wait for their pods and are lost, by index.
func Lost(now placement.Fleet, h *model.Hold) map[int]model.LostPlace {
	lost := map[int]model.LostPlace{}
	rulesBySpec := map[*headroomv1.PodSpec]placement.NodeRules{}
	for i, m := range h.Members {
		if h.Done[i] != "" || now.Taker(model.Place{Plan: h.Plan, Index: i}) != nil {
			continue
		}
		rules, known := rulesBySpec[m.Rules]
		if !known {
			var err error
			rules, err = placement.NewNodeRules(now, m.Rules)
			if err != nil {
				continue // A later release took the hold, with a rule that this one cannot read.
			}
			rulesBySpec[m.Rules] = rules
		}
		if reason := rules.WhyIneligible(m.Node); reason != "" {
			lost[i] = model.LostPlace{Pod: m.Name, Node: m.Node, Reason: reason}
		}
	}
	return lost
}

// Problems returns one problem for each hold and reason.
func Problems(now placement.Fleet) (problems []*headroomv1.Problem) {
	if now.Partial != nil {
		return nil
	}
	for _, h := range slices.DeleteFunc(now.Holds(), IsBindHold) {
		nodesByReason := map[string][]string{}
		for _, place := range Lost(now, h) {
			nodesByReason[place.Reason] = append(nodesByReason[place.Reason], place.Node)
		}
		for _, reason := range slices.Sorted(maps.Keys(nodesByReason)) {
			nodes := nodesByReason[reason]
			slices.Sort(nodes)
			problems = append(problems, &headroomv1.Problem{
				Kind:    headroomv1.ProblemKind_PROBLEM_KIND_LOST_PLACE,
				Message: fmt.Sprintf("hold %s has lost a place, since %s", h.ID, reason),
				Fix:     fmt.Sprintf("its pod is scheduled as any other; to keep room for it elsewhere, run 'headroom release %s' and take the hold again", h.ID),
				Nodes:   slices.Compact(nodes),
			})
		}
	}
	return problems
}
