package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// FullScore is the best that each part of a score can be.
	FullScore     = 100
	localDistance = 10
)

// score is how good a node is for a pod that it admits.
type score struct {
	trust     int
	alignment float64
	cost      allot.Cost
	strategy  float64
}

// nodeScore is a node's place in the ranking.
type nodeScore struct {
	score
	node *model.Node
}

// bestFirst sorts the best nodeScore first.
func bestFirst(a, b nodeScore) int {
	switch {
	case a.trust != b.trust:
		return b.trust - a.trust
	case a.alignment != b.alignment:
		return cmp.Compare(b.alignment, a.alignment)
	case a.cost != b.cost:
		return a.cost.Compare(b.cost)
	case a.strategy != b.strategy:
		return cmp.Compare(b.strategy, a.strategy)
	}
	return cmp.Compare(a.node.Name, b.node.Name)
}

// scoreWithoutStrategy returns the parts of a score that do not depend on a node's totals.
func scoreWithoutStrategy(info rules.NodeInfo, pod *podInfo, d *nodefit.Decision) score {
	return score{trust: trust(info, d), alignment: alignment(info.Node, pod.PodSet, d), cost: d.Cost}
}

func trust(s rules.NodeInfo, d *nodefit.Decision) (trust int) {
	for _, weakness := range [...]bool{s.Stale, d.Verdict != fits, d.Grants == nil, s.Node.Kubelet == nil, s.Node.Approximate, s.Node.Sample} {
		trust <<= 1
		if !weakness {
			trust++
		}
	}
	return trust
}

// alignment is 0 where the kubelet's grants are unknown.
func alignment(node *model.Node, pod *workload.PodSet, d *nodefit.Decision) (score float64) {
	if node.Kubelet == nil {
		return 0
	}
	for i, g := range d.Grants {
		span := g.Span
		if d.Allocations != nil {
			span = max(span, len(numaNodes(node.Kubelet.IDs(g.Nodes), nodefit.AllocationsOf(pod, i, d.Allocations))))
		}
		score += FullScore / float64(span*len(d.Grants))
	}
	return rounded(score)
}

// numaNodes adds to those of the kubelet's grants the NUMA nodes of the devices that it does not choose.
func numaNodes(nodes []int32, given []nodefit.Allocation) []int32 {
	for _, g := range given {
		if it := &g.Item; it.Origin != class.Plugin && len(it.NUMA) > 0 && !slices.ContainsFunc(it.NUMA, func(id int32) bool { return slices.Contains(nodes, id) }) {
			nodes = append(nodes, it.NUMA[0])
		}
	}
	slices.Sort(nodes)
	return nodes
}

// rounded keeps what is shown and what decides the same.
func rounded(score float64) float64 { return math.Round(score*100) / 100 }

// load is how full a node is before a pod.
type load struct {
	totals kubelet.Totals
	levels class.Levels
	// state is nil for a node as it stands.
	state *nodefit.State
}

func (s *candidateNode) load() load { return load{s.Kubelet.Totals, s.Levels(), &s.State} }

func (r *Request) strategyScore(node *model.Node, before load, d *nodefit.Decision) float64 {
	var sum, parts float64
	r.parts(node, before, d, func(_ string, score float64) {
		sum = sum + score
		parts = parts + 1
	})
	return rounded(sum / max(1, parts))
}

// parts gives each part of the strategy's score.
func (r *Request) parts(node *model.Node, before load, d *nodefit.Decision, each func(name string, score float64)) {
	if r.strategy == headroomv1.Strategy_STRATEGY_LEAST_NUMA {
		numaParts(node, d, each)
		return
	}
	if r.mix != nil {
		room := node.Free()
		if before.state != nil {
			room = before.state.Free()
		}
		each("fragmentation", fragmentationScore(r.mix.Growth(room, r.mix.Selectors.Matching(node.Facts), d.Shape.Requests(), d.Takes())))
		return
	}
	scoreOf := func(share float64) float64 {
		if r.strategy == headroomv1.Strategy_STRATEGY_SPREAD {
			return FullScore * (1 - min(1, share))
		}
		return FullScore * min(1, share)
	}
	requests := d.Shape.Requests()
	if len(requests)+len(d.Fill) > 1 {
		requests = requests[1:] // The pod's slot counts only if it asks for nothing else.
	}
	for _, ask := range requests {
		if total, _ := before.totals.Find(ask.Resource); total.Allocatable > 0 {
			each(ask.Resource, scoreOf(float64(min(amount.Max, total.Least+ask.Amount))/float64(total.Allocatable)))
		}
	}
	for _, fill := range d.Fill {
		size, used := before.levels.Of(fill.Class)
		each(fill.Label, scoreOf((used+fill.Taken)/max(1, size)))
	}
}

// fragmentationScore is 50 where nothing changes, 25 where one more device is of no use, and 75 where one fewer is.
func fragmentationScore(growth float64) float64 {
	return FullScore / 2 * (1 - growth/(1+math.Abs(growth)))
}

func numaParts(node *model.Node, d *nodefit.Decision, each func(name string, score float64)) {
	if node.Kubelet == nil || d.Grants == nil {
		return
	}
	var nodes numa.Mask
	width := 1
	for _, g := range d.Grants {
		nodes |= g.Nodes
		width = max(width, g.Span, nodes.Width())
	}
	if d.Allocations != nil {
		width = max(width, len(numaNodes(node.Kubelet.IDs(nodes), d.Allocations)))
	}
	each("numaNodes", FullScore/float64(width))
	if distance := node.Kubelet.Distances().Longest(nodes); distance > 0 && width == nodes.Width() {
		each("numaDistance", min(FullScore, FullScore*localDistance/float64(distance)))
	}
}

// ranking is a heap with the best nodeScore on top.
type ranking []nodeScore

func (r ranking) Len() int           { return len(r) }
func (r ranking) Less(i, j int) bool { return bestFirst(r[i], r[j]) < 0 }
func (r ranking) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *ranking) Push(b any)        { *r = append(*r, b.(nodeScore)) }

func (r *ranking) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
