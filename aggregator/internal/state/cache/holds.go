package cache

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// SetHolds installs the latest revisions of some holds and grants together with the
// generations that they led to, so that no snapshot has one without the other.
func (w Writer) SetHolds(changes model.Changes) {
	c := w.begin()
	defer w.end()
	if changes.Replaced {
		// The new database may give the same ids and serials to other holds.
		c.endHoldsOtherThan(nil)
		c.generations.Clear()
	}
	if changes.Whole {
		c.endHoldsOtherThan(changes.Holds)
	}
	for _, hold := range changes.Holds {
		c.setHold(hold)
	}
	c.setGrants(changes)
	if _, pruned := changes.Generations[model.FloorScope]; pruned {
		c.generations.Clear()
	}
	for scope, generation := range changes.Generations {
		c.generations.Set(scope, generation)
	}
}

func (c *Cache) endHoldsOtherThan(kept []*model.Hold) {
	keptSerials := map[int64]bool{}
	for _, hold := range kept {
		keptSerials[hold.Serial] = true
	}
	for _, old := range c.holds.Values() {
		if !keptSerials[old.Serial] {
			c.endHold(old)
		}
	}
}

func (c *Cache) setHold(hold *model.Hold) {
	old, _ := c.holds.Get(hold.ID)
	sameHold := old != nil && old.Serial == hold.Serial
	if !hold.Active {
		if sameHold {
			c.endHold(old)
		}
		return
	}
	if sameHold {
		// Places refer to their plan by pointer, so a hold keeps its first plan.
		revised := *hold
		revised.Plan = old.Plan
		hold = &revised
	} else if old != nil {
		c.endHold(old) // The id has been used again.
	}
	c.holds.Set(hold.ID, hold)

	placesByNode := map[string][]model.Place{}
	changedNodes := map[string]bool{}
	for i, member := range hold.Members {
		place := model.Place{Plan: hold.Plan, Index: i, DoneBy: hold.Done[i]}
		placesByNode[member.Node] = append(placesByNode[member.Node], place)
		if !sameHold || old.Done[i] != hold.Done[i] {
			changedNodes[member.Node] = true
		}
	}
	for node := range changedNodes {
		c.replacePlaces(node, hold.Plan, placesByNode[node])
	}
}

func (c *Cache) endHold(hold *model.Hold) {
	c.holds.Delete(hold.ID)
	nodes := map[string]bool{}
	for _, member := range hold.Members {
		nodes[member.Node] = true
	}
	for node := range nodes {
		c.replacePlaces(node, hold.Plan, nil)
	}
}

// replacePlaces replaces the places that one hold has on one node.
func (c *Cache) replacePlaces(node string, plan *model.Plan, places []model.Place) {
	c.editSources(node, func(sources *model.Sources) {
		all := slices.DeleteFunc(slices.Clone(sources.Places), func(place model.Place) bool { return place.Plan == plan })
		all = append(all, places...)
		slices.SortStableFunc(all, func(a, b model.Place) int { return cmp.Compare(a.Serial, b.Serial) })
		sources.Places = all
	})
}

// Hold returns the active hold of an id, or nil.
func (s Snapshot) Hold(id string) *model.Hold {
	hold, _ := s.holds.Get(id)
	return hold
}

// HoldFor returns the active hold that a pod names, or else one with a member of the pod's name, or nil.
func (s Snapshot) HoldFor(pod *model.Pod) *model.Hold {
	if pod.HoldRef != nil {
		return s.Hold(pod.HoldRef.Hold)
	}
	var found *model.Hold
	s.holds.Scan(func(_ string, hold *model.Hold) bool {
		if hold.HoldsByName(pod) {
			found = hold
		}
		return found == nil
	})
	return found
}

// Holds returns the active holds in order of id, in a list that the caller may change.
func (s Snapshot) Holds() []*model.Hold { return s.holds.Values() }

// HoldCount returns the number of active holds.
func (s Snapshot) HoldCount() int { return s.holds.Len() }

// Taker returns the pod that has taken up a held place, or nil.
func (s Snapshot) Taker(place model.Place) *model.Pod {
	node := s.Get(place.Member().Node)
	if node == nil {
		return nil
	}
	i := slices.Index(node.Places, place)
	if i < 0 {
		return nil
	}
	return node.Takers[i]
}

// Generation returns a number that rises whenever a hold is taken in a scope.
func (s Snapshot) Generation(scope string) int64 {
	generation, found := s.generations.Get(scope)
	if !found {
		generation, _ = s.generations.Get(model.FloorScope)
	}
	return generation
}
