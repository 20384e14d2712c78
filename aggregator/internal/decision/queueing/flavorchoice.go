package queueing

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// flavorChoice is the outcome of going through the flavors of one resource group.
type flavorChoice struct {
	// best is zero if no flavor is within reach.
	best offer
	// mayPreemptFor is nil unless Kueue may choose that offer, and preempt for it.
	mayPreemptFor *offer
	// next is the position after the last flavor that was tried.
	next       int
	shortages  []Shortage
	mismatches []Mismatch
}

func (c flavorChoice) refusal(clusterQueue string) reason.Cause {
	if len(c.shortages) == 0 {
		return NoFlavorSuits{ClusterQueue: clusterQueue, Mismatches: reason.ListOf(c.mismatches...)}
	}
	return QuotaShort{ClusterQueue: clusterQueue, Shortages: reason.ListOf(c.shortages...)}
}

// chooseFlavor tries a demand's flavors in order, from a position on. taken is what the workload's earlier pod sets take.
func (s *flavorSearch) chooseFlavor(d *demand, start int, taken kueue.Amounts) flavorChoice {
	choice := flavorChoice{next: start}
	var claimable []offer
	for _, name := range d.group.Flavors[start:] {
		choice.next++
		if mismatch := s.mismatch(d, s.flavors[name]); mismatch.Kind != 0 {
			choice.mismatches = append(choice.mismatches, mismatch)
			continue
		}
		o := s.offerForDemand(name, d, taken)
		if o.fit != fits {
			choice.shortages = append(choice.shortages, o.shortage)
		}
		if o.fit == heldByOthers || o.fit == afterPreemption {
			claimable = append(claimable, o)
		}
		mustLookFurther := o.lenderHeight > 0 && s.queue.Fungibility.TryNextBeforeBorrowing
		if o.fit != neverFits && o.isBetterThan(choice.best) {
			choice.best = o
		}
		if o.fit == fits && !mustLookFurther {
			break
		}
	}
	choice.mayPreemptFor = s.offerToPreemptFor(choice.best, claimable)
	return choice
}

// offerToPreemptFor returns the offer that Kueue may preempt for, although it is not the best one or does not fit as it is.
// claimable has the offers that were passed over for lack of unused quota.
func (s *flavorSearch) offerToPreemptFor(best offer, claimable []offer) *offer {
	if best.fit == afterPreemption {
		return &best
	}
	fungibility := s.queue.Fungibility
	avoidsBorrowing := fungibility.PreemptBeforeBorrowing && best.fit == fits && best.lenderHeight > 0
	for _, o := range claimable {
		// Some versions of Kueue hold to a flavor that needs no borrowing even when they find nothing to preempt there.
		if avoidsBorrowing || o.fit == afterPreemption && fungibility.PreemptBeforeTryingNext {
			return &o
		}
	}
	return nil
}

// offerForDemand returns what a flavor has for a demand. The resource that is worst off decides.
func (s *flavorSearch) offerForDemand(flavor string, d *demand, taken kueue.Amounts) offer {
	worst := offer{flavor: flavor, fit: fits}
	for _, name := range slices.Sorted(maps.Keys(d.amounts)) {
		key := kueue.FlavorResource{Flavor: flavor, Resource: name}
		o := s.offerForResource(key, taken[key]+d.amounts[name])
		if worst.isBetterThan(o) {
			worst = o
		}
	}
	return worst
}

func (c *candidate) offerForResource(key kueue.FlavorResource, need int64) offer {
	o := offer{flavor: key.Flavor, fit: fits, lenderHeight: c.node.lender(key, need).height}
	available := max(0, c.node.available(key))
	if need <= available {
		return o
	}
	most := c.node.most(key)
	o.shortage = Shortage{Flavor: key.Flavor, Resource: key.Resource, Need: need, Available: available, Most: most}
	switch {
	case need > most || !c.mayClaim(key, need):
		o.fit = neverFits
	case c.preemptionMayFree(key, need):
		o.fit = afterPreemption
	default:
		o.fit = heldByOthers
	}
	return o
}
