package cpu

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
)

// pack takes count CPUs. It takes the largest whole sockets, NUMA nodes and cores that the count allows, and the rest
// from the fullest ones, so that the others stay whole.
func (m Manager) pack(from cpuset.Set, count int) cpuset.Set {
	p := m.packer(from, count)
	p.takeWhole(p.outer())
	p.takeWhole(p.inner())
	if m.ByCache && !m.AcrossNUMA {
		p.takeByCache()
	}
	if m.AcrossCores {
		p.takeLowest(p.sockets())
	} else {
		p.takeWhole(p.cores())
		p.takeLowest(p.cores())
	}
	return from.Minus(p.free)
}

// packer holds the progress of one call of pack. A unit is a socket, NUMA node, cache or core. The methods list units
// in the order in which the kubelet takes them: at each level the fewest free CPUs first, then the lowest id.
type packer struct {
	Manager
	free    cpuset.Set
	missing int
	// numaOutside is set when NUMA nodes contain sockets, and not the reverse.
	numaOutside bool
}

func (m Manager) packer(from cpuset.Set, count int) *packer {
	return &packer{
		Manager:     m,
		free:        from,
		missing:     count,
		numaOutside: len(m.Sockets) >= m.NodesWithCPUs().Width(),
	}
}

// outer lists the larger of sockets and NUMA nodes.
func (p *packer) outer() []cpuset.Set {
	if p.numaOutside {
		return p.appendFullestFirst(nil, p.NUMA, p.free)
	}
	return p.appendFullestFirst(nil, p.Sockets, p.free)
}

// inner lists the smaller of sockets and NUMA nodes.
func (p *packer) inner() []cpuset.Set {
	if p.numaOutside {
		return p.childrenOf(p.outer(), p.Sockets)
	}
	return p.childrenOf(p.outer(), p.NUMA)
}

func (p *packer) numaNodes() []cpuset.Set {
	if p.numaOutside {
		return p.outer()
	}
	return p.inner()
}

func (p *packer) sockets() []cpuset.Set {
	if p.numaOutside {
		return p.inner()
	}
	return p.outer()
}

func (p *packer) cores() []cpuset.Set { return p.childrenOf(p.inner(), p.Cores) }

func (p *packer) caches() []cpuset.Set { return p.childrenOf(p.numaNodes(), p.Caches) }

// childrenOf lists the children of each parent in turn.
func (p *packer) childrenOf(parents, children []cpuset.Set) (ordered []cpuset.Set) {
	if p.missing == 0 {
		return nil
	}
	ordered = make([]cpuset.Set, 0, len(children))
	for _, parent := range parents {
		ordered = p.appendFullestFirst(ordered, children, parent.Intersect(p.free))
	}
	return ordered
}

// appendFullestFirst appends the units that overlap candidates, those with the fewest free CPUs first.
func (p *packer) appendFullestFirst(ordered, units []cpuset.Set, candidates cpuset.Set) []cpuset.Set {
	if p.missing == 0 {
		return nil
	}
	before := len(ordered)
	for _, unit := range units {
		if unit.Overlap(candidates) > 0 {
			ordered = append(ordered, unit)
		}
	}
	slices.SortStableFunc(ordered[before:], func(a, b cpuset.Set) int { return cmp.Compare(a.Overlap(p.free), b.Overlap(p.free)) })
	return ordered
}

func (p *packer) take(cpus cpuset.Set) {
	p.free = p.free.Minus(cpus)
	p.missing -= cpus.Len()
}

// takeWhole takes each unit that is entirely free and no larger than the number of missing CPUs.
func (p *packer) takeWhole(units []cpuset.Set) {
	for _, unit := range units {
		if p.missing == 0 {
			return
		}
		if unit.Len() <= p.missing && unit.Within(p.free) {
			p.take(unit)
		}
	}
}

// takeLowest takes the missing CPUs from the units in turn, the lowest ids first.
func (p *packer) takeLowest(units []cpuset.Set) {
	for _, unit := range units {
		if p.missing > 0 {
			p.take(unit.Intersect(p.free).Lowest(p.missing))
		}
	}
}

// takeByCache takes whole L3 caches while enough CPUs are missing to fill one. It then takes the rest from one cache,
// if that cache's lowest cores hold exactly the missing number.
func (p *packer) takeByCache() {
	cacheSize := len(p.Cores) * p.Threads() / len(p.Caches)
	for _, cache := range p.caches() {
		if p.missing >= cacheSize {
			p.takeWhole(p.caches())
		}
		if p.missing == 0 {
			return
		}
		if share := p.shareOf(cache); share.Len() == p.missing {
			p.take(share)
		}
	}
}

// shareOf returns the free CPUs of as many of a cache's lowest cores as the missing CPUs would fill. Half-taken cores
// count as cores, so the result can be too small.
func (p *packer) shareOf(cache cpuset.Set) (share cpuset.Set) {
	cores := ceilDiv(p.missing, p.Threads())
	if p.EvenCacheShares {
		cores = p.missing / p.Threads()
	}
	free := cache.Intersect(p.free)
	for _, core := range p.Cores {
		if cores > 0 && core.Overlap(free) > 0 {
			share = share.Union(core.Intersect(free))
			cores--
		}
	}
	if p.missing%2 == 1 && share.Len() > p.missing {
		return share.Lowest(share.Len() - 1)
	}
	return share
}
