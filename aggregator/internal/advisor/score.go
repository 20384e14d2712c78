package advisor

import (
	"cmp"
	"math"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/admission/numa"
	"github.com/headroom/headroom/aggregator/internal/amount"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fullScore     = 100
	localDistance = 10
)

// offer is one node's answer to one pod.
type offer struct {
	*seat
	admission.Decision
	// index is the seat's place among the request's seats.
	index               int
	trust               int
	alignment, strategy float64
}

func (r *Request) offer(index int, s *seat, pod *workload.Pod) *offer {
	o := &offer{seat: s, index: index, Decision: s.decide(pod, admission.Options{})}
	if o.Verdict == noFit {
		return o
	}
	for _, weakness := range []bool{s.stale, o.Verdict != fits, o.Grants == nil, s.facts.Model == nil, s.facts.Sample} {
		if o.trust <<= 1; !weakness {
			o.trust++
		}
	}
	if s.facts.Model != nil && o.Grants != nil {
		for _, g := range o.Grants {
			o.alignment += fullScore / float64(g.Span*len(o.Grants))
		}
	}
	parts := 0
	r.parts(o, pod, func(_ string, score float64) { o.strategy, parts = o.strategy+score, parts+1 })
	o.alignment, o.strategy = rounded(o.alignment), rounded(o.strategy/float64(max(1, parts)))
	return o
}

// rounded keeps what is shown and what decides the same.
func rounded(score float64) float64 { return math.Round(score*100) / 100 }

// better sorts the best offer first.
func better(a, b *offer) int {
	return cmp.Or(
		cmp.Compare(b.trust, a.trust), cmp.Compare(b.alignment, a.alignment), cmp.Compare(b.strategy, a.strategy),
		cmp.Compare(a.index, b.index),
	)
}

// parts gives each part of the strategy's score.
func (r *Request) parts(o *offer, pod *workload.Pod, each func(name string, score float64)) {
	if r.strategy == headroomv1.Strategy_STRATEGY_LEAST_NUMA {
		numaParts(o, each)
		return
	}
	requests := pod.Shape.Requests()
	for _, ask := range requests {
		total, _ := o.Next.Totals.Find(ask.Resource)
		if total.Allocatable == 0 || ask.Resource == amount.Pods && len(requests) > 1 {
			continue
		}
		score := fullScore * min(1, float64(total.Least)/float64(total.Allocatable))
		if r.strategy == headroomv1.Strategy_STRATEGY_SPREAD {
			score = fullScore - score
		}
		each(ask.Resource, score)
	}
}

func numaParts(o *offer, each func(name string, score float64)) {
	if o.facts.Model == nil || o.Grants == nil {
		return
	}
	var nodes numa.Mask
	width := 1
	for _, g := range o.Grants {
		nodes |= g.Nodes
		width = max(width, g.Span, nodes.Width())
	}
	each("numaNodes", fullScore/float64(width))
	if distance := o.facts.Model.Distances().Longest(nodes); distance > 0 && width == nodes.Width() {
		each("numaDistance", min(fullScore, fullScore*localDistance/float64(distance)))
	}
}

// ranking is a heap with the best offer on top.
type ranking []*offer

func (r ranking) Len() int           { return len(r) }
func (r ranking) Less(i, j int) bool { return better(r[i], r[j]) < 0 }
func (r ranking) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *ranking) Push(o any)        { *r = append(*r, o.(*offer)) }

func (r *ranking) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
