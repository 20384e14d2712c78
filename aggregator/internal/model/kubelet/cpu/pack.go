package cpu

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/internal/cpuset"
)

// pack takes the largest whole units that the count allows, and the rest from
// the fullest places, which keeps other units whole.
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

// packer tracks one pack. Its lists of units are in the kubelet's order of
// taking: the fewest free CPUs first at each level, then the lowest id.
type packer struct {
	Manager
	free    cpuset.Set
	missing int
	// numaOutside is set when NUMA nodes contain sockets, not the reverse.
	numaOutside bool
}

func (m Manager) packer(from cpuset.Set, count int) *packer {
	return &packer{m, from, count, len(m.Sockets) >= m.Populated().Width()}
}

func (p *packer) outer() []cpuset.Set {
	if p.numaOutside {
		return p.appendFullestFirst(nil, p.NUMA, p.free)
	}
	return p.appendFullestFirst(nil, p.Sockets, p.free)
}

func (p *packer) inner() []cpuset.Set {
	if p.numaOutside {
		return p.within(p.outer(), p.Sockets)
	}
	return p.within(p.outer(), p.NUMA)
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

func (p *packer) cores() []cpuset.Set { return p.within(p.inner(), p.Cores) }

func (p *packer) caches() []cpuset.Set { return p.within(p.numaNodes(), p.Caches) }

// within lists the children of each parent in turn.
func (p *packer) within(parents, children []cpuset.Set) (ordered []cpuset.Set) {
	if p.missing == 0 {
		return nil
	}
	ordered = make([]cpuset.Set, 0, len(children))
	for _, parent := range parents {
		ordered = p.appendFullestFirst(ordered, children, parent.Intersect(p.free))
	}
	return ordered
}

func (p *packer) appendFullestFirst(ordered, units []cpuset.Set, among cpuset.Set) []cpuset.Set {
	if p.missing == 0 {
		return nil
	}
	before := len(ordered)
	for _, unit := range units {
		if unit.Overlap(among) > 0 {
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

func (p *packer) takeWhole(units []cpuset.Set) {
	for _, unit := range units {
		if unit.Len() <= p.missing && unit.Within(p.free) {
			p.take(unit)
		}
	}
}

func (p *packer) takeLowest(units []cpuset.Set) {
	for _, unit := range units {
		if p.missing > 0 {
			p.take(unit.Intersect(p.free).Lowest(p.missing))
		}
	}
}

// takeByCache takes whole L3 groups while a whole one is wanted, then the rest
// from one group if its lowest cores hold exactly that.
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

// shareOf returns the free CPUs of as many of a cache's lowest cores as the
// missing CPUs would fill. Half-taken cores count, so it can fall short.
func (p *packer) shareOf(cache cpuset.Set) (share cpuset.Set) {
	cores := (p.missing + p.Threads() - 1) / p.Threads()
	if p.EvenCacheShares {
		cores = p.missing / p.Threads()
	}
	free := cache.Intersect(p.free)
	for _, core := range p.Cores {
		if cores > 0 && core.Overlap(free) > 0 {
			share = share.Union(core.Intersect(free))
			cores = cores - 1
		}
	}
	if p.missing%2 == 1 && share.Len() > p.missing {
		return share.Lowest(share.Len() - 1)
	}
	return share
}
