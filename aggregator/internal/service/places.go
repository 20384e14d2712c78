package service

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A place in a hold is lost while its node cannot take its pod, however much
// room it has: the node was deleted, cordoned, tainted or relabelled, or is not ready.

// splitLost separates the places that a pod can go to from those that it cannot.
func splitLost(now placement.Fleet, places []model.Place, spec *headroomv1.PodSpec) (usable, lost []model.Place) {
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

// withoutPlace returns the view in which the room of places[0] is free. With no places, it returns the view
// unchanged.
func withoutPlace(view cache.Snapshot, places []model.Place) cache.Snapshot {
	if len(places) == 0 {
		return view
	}
	return view.WithoutPlaces([]string{places[0].Member().Node}, func(p model.Place) bool { return p == places[0] })
}

// lostPlaces returns the places of a hold that still wait for their pods and are lost, by index.
func lostPlaces(now placement.Fleet, h *model.Hold) map[int]model.LostPlace {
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

// noteLostPlaces queues what has changed about a hold's places since it was stored.
func (s *Service) noteLostPlaces(now placement.Fleet, h *model.Hold) {
	lost := lostPlaces(now, h)
	for i, place := range lost {
		if h.Lost[i] != place {
			s.unsavedHolds.setLostPlace(model.MemberKey{Serial: h.Serial, Index: i}, &place)
		}
	}
	for i := range h.Lost {
		// A place whose pod has started elsewhere keeps its reason.
		_, stillLost := lost[i]
		if !stillLost && h.Done[i] == "" {
			s.unsavedHolds.setLostPlace(model.MemberKey{Serial: h.Serial, Index: i}, nil)
		}
	}
}

// lostPlaceProblems returns one problem for each hold and reason.
func lostPlaceProblems(now placement.Fleet) (problems []*headroomv1.Problem) {
	if now.Partial != nil {
		return nil
	}
	for _, h := range slices.DeleteFunc(now.Holds(), isBindHold) {
		nodesByReason := map[string][]string{}
		for _, place := range lostPlaces(now, h) {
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
