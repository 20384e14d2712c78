package placement

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const (
	// maxPodsToConsider is how many of a node's pods a nearest miss may choose from.
	maxPodsToConsider = 48
	// shortResourceWeight makes the resource that is short outweigh all others.
	shortResourceWeight = 1000
)

// podsToFree returns one pod without which the refused pod fits, or else a few, or else nil.
func (m *missSearch) podsToFree() []string {
	if m.refused.Refusals[0].Permanent || len(m.refused.Assumed) > 0 {
		return nil
	}
	m.tries = 0
	pods := m.largestPods()
	for _, lightest := range slices.Backward(pods) {
		if m.fitsWithout([]*model.Pod{lightest}) {
			return []string{lightest.Name}
		}
	}
	for count := 2; count <= len(pods); count++ {
		if m.fitsWithout(pods[:count]) {
			return m.namesOfNeeded(pods[:count])
		}
	}
	return nil
}

func (m *missSearch) fitsWithout(gone []*model.Pod) bool {
	node := m.newCandidate(m.refused.Name, m.refused.Node.WithoutPods(gone))
	countPods(m.pod.filters, node.Number, gone, -1)
	defer countPods(m.pod.filters, node.Number, gone, 1)
	return m.try(node, m.pod).Verdict == reason.Fits
}

// namesOfNeeded takes pods of which the last is known to be needed, and leaves out each other one that need not go.
func (m *missSearch) namesOfNeeded(gone []*model.Pod) []string {
	for i := len(gone) - 2; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(gone), i, i+1)
		if m.fitsWithout(fewer) {
			gone = fewer
		}
	}
	names := make([]string, len(gone))
	for i, pod := range gone {
		names[i] = pod.Name
	}
	return names
}

// largestPods returns the node's pods that have the most of the resource that is short, and then
// of the other resources that the refused pod requests. The heaviest comes first.
func (m *missSearch) largestPods() []*model.Pod {
	pods := slices.DeleteFunc(slices.Clone(m.refused.Node.Pods), func(pod *model.Pod) bool { return pod.Held || pod.NominatedNode != "" })
	slices.SortFunc(pods, func(a, b *model.Pod) int {
		return cmp.Or(cmp.Compare(m.weightOf(b), m.weightOf(a)), cmp.Compare(a.Name, b.Name))
	})
	return pods[:min(len(pods), maxPodsToConsider)]
}

func (m *missSearch) weightOf(pod *model.Pod) float64 {
	weight := 0.0
	for _, has := range pod.Requests {
		for _, needed := range m.pod.Shape.Requests() {
			if has.Resource != needed.Resource {
				continue
			}
			share := float64(has.Amount) / float64(needed.Amount)
			if needed.Resource == m.refused.Refusals[0].Resource {
				share *= shortResourceWeight
			}
			weight += share
		}
	}
	return weight
}
