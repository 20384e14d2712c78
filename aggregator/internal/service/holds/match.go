package holds

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// SettleChangedNodes looks at the nodes that have changed. It gives each pod that has taken
// up a place its grant, and finishes the members that their nodes now account for.
func (t *Tracker) SettleChangedNodes() {
	t.placesMu.Lock()
	defer t.placesMu.Unlock()
	for name := range t.pending.takeChangedNodes() {
		if len(t.cluster.Fleet.Sources(name).Places) > 0 {
			t.finishWhere(name, (*model.Node).AccountsFor)
		}
	}
}

// finishWhere gives a grant to each pod that has taken up a place on a node. It finishes the places whose pods need
// them no more, as isFinished decides.
func (t *Tracker) finishWhere(name string, isFinished func(*model.Node, *model.Pod) bool) {
	snapshot := t.cluster.Fleet.Publish() // The change that touched the node may be part of a batch.
	node := snapshot.Get(name)
	if node == nil {
		return
	}
	for i, taker := range node.Takers {
		if taker == nil {
			continue
		}
		t.grant(snapshot, node.Places[i], taker, name)
		if isFinished(node, taker) {
			t.queueFinish(node.Places[i], taker.Identity())
		}
	}
}

// finishTakenBy finishes the places of a bound pod that has ended.
func (t *Tracker) finishTakenBy(p *cluster.Pod) {
	places := t.cluster.Fleet.Sources(p.Node).Places
	if len(places) == 0 {
		return
	}
	t.finishWhere(p.Node, func(_ *model.Node, taker *model.Pod) bool { return taker.Is(p.Pod) })
	for _, place := range places {
		if place.Member().Pod.UID == p.UID && p.UID != "" {
			t.queueFinish(place, p.Identity())
		}
	}
}

// boundWithoutPlace returns the bound pods that belong to one of some holds and
// have neither taken up nor given up a place in it, in order of name.
func (t *Tracker) boundWithoutPlace(snapshot cache.Snapshot, holds []*model.Hold) (bound []*cluster.Pod) {
	if len(holds) == 0 {
		return nil
	}
	named := map[string]bool{}
	settled := map[string]bool{}
	var plans []*model.Plan
	for _, h := range holds {
		plans = append(plans, h.Plan)
		maps.Copy(settled, h.EarlierPods)
		for i, m := range h.Members {
			if m.ByName {
				named[cmp.Or(m.Namespace, "default")+"/"+m.Name] = true
			}
			if h.Done[i] != "" {
				settled[h.Done[i]] = true
				continue
			}
			taker := snapshot.Taker(model.Place{Plan: h.Plan, Index: i})
			if taker != nil {
				settled[taker.Identity()] = true
			}
		}
	}
	for node, pod := range model.UnwatchedPodsOf(snapshot, plans...) {
		if !settled[pod.Identity()] {
			bound = append(bound, &cluster.Pod{Pod: pod, Node: node})
		}
	}
	bound = append(bound, t.cluster.PodsWhere(func(p *cluster.Pod) bool {
		namesActiveHold := p.HoldRef != nil && snapshot.Hold(p.HoldRef.Hold) != nil
		belongs := named[p.Name] || namesActiveHold
		return belongs && p.Node != "" && !settled[p.Identity()]
	})...)
	slices.SortFunc(bound, func(a, b *cluster.Pod) int { return strings.Compare(a.Name, b.Name) })
	return bound
}

// giveUpPlaceOfDeletedPod gives up the place of a pod that was deleted before it was bound.
func (t *Tracker) giveUpPlaceOfDeletedPod(p *cluster.Pod) {
	t.placesMu.Lock()
	defer t.placesMu.Unlock()
	place, found := t.pending.placeToGiveUp(holdplaces.Open(t.cluster.Fleet.Snapshot(), p.Pod), p.Identity())
	if found {
		t.queueFinish(place, p.Identity())
	}
}

// giveUpPlaceOfMisplacedPod gives up the place of a pod that was bound to another node than its hold's. The pod keeps
// what the place had of cluster-wide pools.
func (t *Tracker) giveUpPlaceOfMisplacedPod(p *cluster.Pod) {
	if t.cluster.CheckSynced() != nil {
		return
	}
	t.placesMu.Lock()
	defer t.placesMu.Unlock()
	now := t.cluster.Now()
	open := holdplaces.Open(now.Snapshot, p.Pod)
	onItsNode := func(place model.Place) bool { return place.Member().Node == p.Node }
	if len(open) == 0 || slices.ContainsFunc(open, onItsNode) {
		return
	}
	// A lost place is given up first, since the others are still of use to the hold's other pods.
	lost := t.lostPlaces(now, now.Hold(open[0].ID))
	var usable, unusable []model.Place
	for _, place := range open {
		_, isLost := lost[place.Index]
		if isLost {
			unusable = append(unusable, place)
		} else {
			usable = append(usable, place)
		}
	}
	place, found := t.pending.placeToGiveUp(slices.Concat(unusable, usable), p.Identity())
	if !found {
		return
	}
	why, isLost := lost[place.Index]
	if isLost {
		t.pending.setLostPlace(place.Key(), &why)
	}
	t.grant(now.Snapshot, place, p.Pod, p.Node)
	t.queueFinish(place, p.Identity())
}
