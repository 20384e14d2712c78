package account

import (
	"slices"

	"github.com/headroom/headroom/collector/internal/names"
)

// podMatcher finds the UIDs of listed pods, since PodResources gives only their names.
type podMatcher struct {
	node   *node
	byName map[names.Pod][]*podEvidence
	// unnamed is the evidence for the UIDs whose pod name is unknown.
	unnamed []*podEvidence
	// guessed is the evidence that byMemory chose from among several equal candidates.
	guessed []*podEvidence
}

// identify gives each listed pod its evidence, and returns the pods for which it found none.
func (n *node) identify(listed []*pod, evidence []*podEvidence) []*pod {
	m := &podMatcher{node: n, byName: map[names.Pod][]*podEvidence{}}
	for _, e := range evidence {
		m.byName[e.name] = append(m.byName[e.name], e)
	}
	m.unnamed = m.byName[names.Pod{}]
	// The surest match comes first, so that of two pods with one name neither takes the other's UID.
	for _, match := range []func(*pod) *podEvidence{m.byCPUsOrDevices, m.byPodName, m.byMemory} {
		for _, p := range listed {
			if p.evidence != nil {
				continue
			}
			p.evidence = match(p)
			if p.evidence != nil {
				p.evidence.liveness = alive
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(listed), func(p *pod) bool { return p.evidence != nil })
}

func (m *podMatcher) byCPUsOrDevices(p *pod) *podEvidence {
	candidates := unmatched(slices.Concat(m.byName[p.name], m.unnamed), func(e *podEvidence) bool {
		return m.node.compareGrants(p.listed, e) == sameCPUsOrDevices
	})
	return m.mostLikelyAlive(candidates)
}

func (m *podMatcher) byPodName(p *pod) *podEvidence {
	// A dead pod of the same name leaves its log folder behind, but its grants differ from this pod's.
	candidates := unmatched(m.byName[p.name], func(e *podEvidence) bool {
		return m.node.compareGrants(p.listed, e) != differs || e.object != nil || m.node.isRunning(e)
	})
	return m.mostLikelyAlive(candidates)
}

func (m *podMatcher) byMemory(p *pod) *podEvidence {
	hasSameMemory := func(e *podEvidence) bool {
		return m.node.compareGrants(p.listed, e) == sameMemory && m.node.couldBe(p.listed, e)
	}
	candidates := unmatched(m.unnamed, hasSameMemory)
	if len(candidates) == 0 {
		return nil
	}
	if len(candidates) == 1 && !slices.ContainsFunc(m.guessed, hasSameMemory) {
		return candidates[0]
	}
	if slices.ContainsFunc(candidates, func(e *podEvidence) bool { return e.hasUnlistedContainers(p.listed) }) {
		return nil
	}
	// Every candidate gives the same totals, so the pod takes the entries of one, but not its UID or cgroup.
	guess := m.mostLikelyAlive(candidates)
	m.guessed = append(m.guessed, guess)
	guess.liveness = alive
	return &podEvidence{entries: guess.entries}
}

// unmatched returns the evidence that fits, and that no listed pod has taken yet.
func unmatched(evidence []*podEvidence, fits func(*podEvidence) bool) []*podEvidence {
	return slices.DeleteFunc(slices.Clone(evidence), func(e *podEvidence) bool { return e.liveness == alive || !fits(e) })
}

// mostLikelyAlive returns the candidate that is most likely to be a live pod, or nil if there is no candidate.
func (m *podMatcher) mostLikelyAlive(candidates []*podEvidence) *podEvidence {
	if len(candidates) == 0 {
		return nil
	}
	score := func(e *podEvidence) int {
		switch {
		case m.node.hasEnded(e):
			return 0
		case e.object != nil:
			return 4
		case m.node.isRunning(e):
			return 3
		case e.name.Name != "":
			return 2
		}
		return 1
	}
	return slices.MaxFunc(candidates, func(a, b *podEvidence) int { return score(a) - score(b) })
}
