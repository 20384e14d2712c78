package advisor

import (
	"container/heap"
	"context"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advise places the request's pods in order, each on the best node for it. It
// fails only when ctx ends.
func Advise(ctx context.Context, f Fleet, r *Request) (*headroomv1.Advice, error) {
	p := &plan{Request: r, fleet: f, seats: r.seats(f), advice: &headroomv1.Advice{Verdict: fits}}
	p.untouched = slices.Clone(p.seats)
	for i, pod := range r.pods {
		if err := p.place(ctx, pod, i == len(r.pods)-1); err != nil {
			return nil, err
		}
	}
	if p.advice.GetVerdict() != noFit {
		p.advice.NearestMiss = nil
	}
	if p.mixed {
		p.advice.Warnings = append(p.advice.Warnings, "unlike pods share a node, and in another order than the one given its kubelet may refuse some")
	}
	if r.explain != "" {
		p.advice.Explanation = r.explanation(f)
	}
	p.advice.Warnings = append(p.advice.Warnings, r.warnings(p.seats, p.used)...)
	return p.advice, nil
}

// plan is an answer in the making.
type plan struct {
	*Request
	fleet            Fleet
	seats, untouched []*seat
	used             []*seat
	advice           *headroomv1.Advice
	rank             int
	// chose is set once a pod has been placed that could have gone elsewhere.
	chose bool
	// mixed is set once unlike pods share a kubelet's resource managers.
	mixed bool
}

func (p *plan) offers(ctx context.Context, seats []*seat, pod *workload.Pod) (open ranking, refused []*offer, _ error) {
	for i, s := range seats {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		if o := p.offer(i, s, pod); o.Verdict == noFit {
			refused = append(refused, o)
		} else {
			open = append(open, o)
		}
	}
	slices.SortFunc(open, better) // A sorted slice is a heap.
	return open, refused, nil
}

func (p *plan) place(ctx context.Context, pod *workload.Pod, last bool) error {
	open, refused, err := p.offers(ctx, p.seats, pod)
	if err != nil {
		return err
	}
	if p.rank == 0 {
		p.advice.Rejections = rejections(refused)
	}
	if pod.Spec.GetEveryNode() {
		return p.placeEverywhere(ctx, pod, open, refused, last)
	}
	if p.rank == 0 && len(open) > 0 {
		for _, o := range open[1:min(len(open), 1+p.alternatives)] {
			p.advice.Alternatives = append(p.advice.Alternatives, p.placement(o, pod, 0))
		}
	}
	choices := len(open)
	for replica := range pod.Count {
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(open) == 0 {
			return p.giveUp(ctx, pod, pod.Count-replica, refused)
		}
		best := heap.Pop(&open).(*offer)
		p.accept(best, pod, replica, last && replica == pod.Count-1)
		if replica == pod.Count-1 {
			break
		}
		if next := p.offer(best.index, p.seats[best.index], pod); next.Verdict == noFit {
			refused = append(refused, next)
		} else {
			heap.Push(&open, next)
		}
	}
	p.chose = p.chose || choices > 1
	return nil
}

// placeEverywhere wants a pod on each node that the pod's rules allow.
func (p *plan) placeEverywhere(ctx context.Context, pod *workload.Pod, open, refused []*offer, last bool) error {
	slices.SortFunc(open, func(a, b *offer) int { return a.index - b.index })
	for _, o := range open {
		p.accept(o, pod, 0, last)
	}
	full := slices.DeleteFunc(slices.Clone(refused), func(o *offer) bool {
		refusal, _ := o.eligibility(pod)
		return refusal != nil
	})
	switch {
	case len(full) > 0:
		return p.giveUp(ctx, pod, len(full), full)
	case len(open) == 0:
		return p.giveUp(ctx, pod, 1, refused)
	}
	return nil
}

func (p *plan) accept(o *offer, pod *workload.Pod, replica int, last bool) {
	p.advice.Placements = append(p.advice.Placements, p.placement(o, pod, replica))
	p.advice.Basis = max(p.advice.GetBasis(), o.basis())
	if o.Verdict == mayFail && p.advice.GetVerdict() == fits {
		p.advice.Verdict = mayFail
	}
	if len(o.pods) == 0 {
		p.used = append(p.used, o.seat)
	}
	p.mixed = p.mixed || o.orderMatters(pod)
	if p.rank++; !last {
		p.seats[o.index] = o.with(pod, o.decide(pod, admission.Options{Followed: true}))
	}
}

// causesOfShape depend on where earlier pods' resources lie, not only on how many they are.
var causesOfShape = []headroomv1.RejectionCause{
	headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED, headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_MISMATCH,
	headroomv1.RejectionCause_REJECTION_CAUSE_MEMORY_PINNING, headroomv1.RejectionCause_REJECTION_CAUSE_ALIGNMENT_DEMAND,
}

// orderMatters reports whether the node's resource managers serve both a pod and an unlike one before it.
func (s *seat) orderMatters(pod *workload.Pod) bool {
	return len(s.pods) > 0 && s.facts.Model != nil && s.facts.Model.Grants(pod.Shape) && slices.ContainsFunc(s.pods, func(earlier *workload.Pod) bool {
		return s.facts.Model.Grants(earlier.Shape) && !earlier.Shape.Like(pod.Shape)
	})
}

// giveUp records pods that found no place.
func (p *plan) giveUp(ctx context.Context, pod *workload.Pod, count int, refused []*offer) error {
	proven := !p.chose && !slices.ContainsFunc(refused, func(o *offer) bool {
		return o.orderMatters(pod) && slices.Contains(causesOfShape, o.Refusals[0].Cause)
	})
	if !proven {
		room, err := p.roomAlone(ctx, pod)
		if err != nil {
			return err
		}
		proven = !room
	}
	if p.advice.GetUnplaced() == 0 || proven && p.advice.GetVerdict() != noFit {
		p.advice.Rejections = rejections(refused)
		miss, err := p.nearestMiss(ctx, pod, refused)
		if err != nil {
			return err
		}
		p.advice.NearestMiss = miss
	}
	p.advice.Unplaced += int32(count)
	p.rank += count
	if proven {
		p.advice.Verdict = noFit
		return nil
	}
	if p.advice.GetVerdict() == fits {
		p.advice.Verdict = mayFail
	}
	p.advice.Warnings = append(p.advice.Warnings, fmt.Sprintf(
		"%s has room alone but not beside the pods before it; other places and orders were not tried, and may leave room", pod.Name))
	return nil
}

// roomAlone reports whether all copies of a pod could start if no others were asked for.
func (p *plan) roomAlone(ctx context.Context, pod *workload.Pod) (bool, error) {
	found := 0
	for _, s := range p.untouched {
		room, err := countFits(ctx, s, pod, pod.Count)
		if err != nil {
			return false, err
		}
		if refusal, _ := s.eligibility(pod); pod.Spec.GetEveryNode() && refusal == nil && room.possible == 0 {
			return false, nil
		}
		found += room.possible
	}
	return found >= pod.Count, nil
}
