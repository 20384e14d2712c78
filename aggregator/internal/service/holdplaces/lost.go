package holdplaces

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// A place in a hold is lost while its node cannot take its pod, however much
// room it has: the node was deleted, cordoned, tainted or relabelled, or is not ready.

// SplitLost separates the places that a pod can go to from those that it cannot.
func SplitLost(now placement.Fleet, places []model.Place, spec *model.PodSpec) (usable, lost []model.Place) {
	if len(places) == 0 {
		return nil, nil
	}
	rules, err := placement.NewNodeRules(now, spec)
	if err != nil {
		return places, nil // The scheduler applies the rules that Headroom cannot read.
	}
	for _, place := range places {
		if rules.WhyIneligible(place.Member().Node) == nil {
			usable = append(usable, place)
		} else {
			lost = append(lost, place)
		}
	}
	return usable, lost
}

// Lost says, by index, why each of a hold's places is lost. It looks only at the places that still wait for their pods.
func Lost(now placement.Fleet, h *model.Hold) map[int]reason.Cause {
	lost := map[int]reason.Cause{}
	rulesBySpec := map[*model.PodSpec]placement.NodeRules{}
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
		cause := rules.WhyIneligible(m.Node)
		if cause != nil {
			lost[i] = cause
		}
	}
	return lost
}
