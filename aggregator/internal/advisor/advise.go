package advisor

import (
	"container/heap"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advise places the request's gangs and then its pods in order, each at the
// best place for it. It fails only when ctx ends.
func Advise(ctx context.Context, f Fleet, r *Request) (*headroomv1.Advice, error) {
	p, err := makePlan(ctx, f, r)
	if err != nil {
		return nil, err
	}
	return p.finish(), nil
}

func makePlan(ctx context.Context, f Fleet, r *Request) (*plan, error) {
	p := newPlan(r, &f)
	for i, t := range r.teams {
		if err := p.placeGang(ctx, t, i == len(r.teams)-1 && len(r.pods) == 0); err != nil {
			return nil, err
		}
	}
	for i, pod := range r.pods {
		place := p.place
		if pod.Spec.GetEveryNode() {
			place = p.placeEverywhere
		}
		if err := place(ctx, pod, i == len(r.pods)-1); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// given is final only once all pods are placed, since a later one can change an earlier one's devices.
func (p *plan) given(a accepted) []supply.Given {
	if len(a.pod.Requests) == 0 {
		return nil
	}
	return p.seats[a.name].Given[len(a.pods)]
}

func (p *plan) finish() *headroomv1.Advice {
	r, f := p.Request, p.fleet
	for _, a := range p.accepted {
		p.advice.Placements = append(p.advice.Placements, p.placement(a, p.given(a)))
	}
	if p.advice.GetUnplaced() > 0 && f.HoldCount() > 0 {
		p.advice.Warnings = append(p.advice.Warnings, "holds keep some of the fleet's room; 'headroom holds' lists them")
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
	p.advice.Warnings = append(p.advice.Warnings, r.warnings(f, p.used)...)
	return p.advice
}

// plan is an answer in the making.
type plan struct {
	*Request
	fleet   *Fleet
	commons *supply.Commons
	// seats holds the nodes that have been given pods, and used lists them in order.
	seats    map[string]*seat
	used     []site
	accepted []accepted
	obtainer supply.Obtainer
	advice   *headroomv1.Advice
	rank     int
	// chose is set once a pod has been placed that could have gone elsewhere.
	chose bool
	// mixed is set once unlike pods share a kubelet's resource managers.
	mixed bool
}

func newPlan(r *Request, f *Fleet) *plan {
	return &plan{Request: r, fleet: f, commons: r.newCommons(f.View), seats: map[string]*seat{}, advice: &headroomv1.Advice{Verdict: fits}}
}

// lower keeps the worst verdict.
func (p *plan) lower(verdict headroomv1.Verdict) {
	if verdict == noFit || p.advice.GetVerdict() == fits {
		p.advice.Verdict = verdict
	}
}

// offer is one node's answer to one pod.
type offer struct {
	*seat
	supply.Decision
	score
}

type accepted struct {
	*offer
	pod  *workload.Pod
	rank int
	// label is its own name, and gang that of its gang, if it has one.
	label, gang string
}

func replicaName(pod *workload.Pod, replica int) string {
	if pod.Count == 1 || pod.Spec.GetEveryNode() {
		return pod.Name
	}
	return fmt.Sprintf("%s-%d", pod.Name, replica)
}

func (p *plan) seat(at site) *seat {
	if s := p.seats[at.name]; s != nil {
		return s
	}
	return newSeat(at, p.alignment)
}

func (p *plan) offer(s *seat, pod *workload.Pod) *offer {
	o := &offer{seat: s, Decision: s.decide(pod, p.commons, admission.Options{})}
	if o.Verdict != noFit {
		p.rate(o, pod)
	}
	return o
}

func (p *plan) rate(o *offer, pod *workload.Pod) {
	d := &o.Decision
	o.score = score{trust(o.site, d), alignment(o.node, pod, d), d.Cost, p.strategyScore(o.node, o.load(), d)}
}

func (p *plan) offerOf(b bid, pod *workload.Pod) *offer {
	return p.offer(p.seat(p.fleet.site(b.node.Name, b.node)), pod)
}

func (p *plan) place(ctx context.Context, pod *workload.Pod, last bool) error {
	wanted := pod.Count + p.alternatives
	if pod.Shares() && pod.Count > 1 {
		wanted = math.MaxInt // Placing one copy can spoil any other node's bid.
	}
	w, err := p.sweep(ctx, pod, wanted)
	if err != nil {
		return err
	}
	if p.rank == 0 && p.teams == nil {
		p.advice.Rejections = w.refused.messages("the best")
		for _, b := range w.open[min(len(w.open), 1):min(len(w.open), 1+p.alternatives)] {
			o := p.offerOf(b, pod)
			o.Doubt(pod.Unevaluated...)
			p.advice.Alternatives = append(p.advice.Alternatives, p.placement(accepted{offer: o, pod: pod, label: replicaName(pod, 0)}, o.Given))
		}
	}
	// Where a shared claim lands decides what room its other pods have.
	p.chose = p.chose || pod.Shares() && pod.Count > 1 && w.made > 1
	for replica := 0; replica < pod.Count; {
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(w.open) == 0 {
			return p.giveUp(ctx, w, pod.Count-replica)
		}
		b := heap.Pop(&w.open).(bid)
		o := p.offerOf(b, pod)
		if o.Verdict != noFit && (len(w.open) == 0 || better(bid{o.score, o.node}, w.open[0]) < 0) {
			if replica++; w.aborts != nil {
				o.Doubt(*w.aborts)
			}
			if p.accept(o, pod, replica-1, last && replica == pod.Count); replica == pod.Count {
				break
			}
			o = p.offerOf(b, pod)
		}
		if o.Verdict == noFit {
			w.refuse(o)
		} else {
			heap.Push(&w.open, bid{o.score, o.node})
		}
	}
	p.chose = p.chose || w.made > 1
	return nil
}

// placeEverywhere wants a pod on each node that the pod's rules allow.
func (p *plan) placeEverywhere(ctx context.Context, pod *workload.Pod, last bool) error {
	all, full := &sweep{plan: p, pod: pod}, &sweep{plan: p, pod: pod}
	first, placed, unplaced := p.rank == 0 && p.teams == nil, 0, 0
	for row := range p.rows(p.fleet) {
		at := p.fleet.site(row.Name, row.Node)
		if err := ctx.Err(); err != nil {
			return err
		}
		o := p.offer(p.seat(at), pod)
		if o.Verdict != noFit {
			p.accept(o, pod, 0, last)
			placed++
			continue
		}
		all.refuse(o)
		if ineligible, _ := at.eligibility(pod); ineligible == nil {
			full.refuse(o)
			unplaced++
		}
	}
	if first {
		p.advice.Rejections = all.refused.messages("the best")
	}
	switch {
	case unplaced > 0:
		return p.giveUp(ctx, full, unplaced)
	case placed == 0:
		return p.giveUp(ctx, all, 1)
	}
	return nil
}

func (p *plan) record(a accepted) {
	a.Doubt(a.pod.Unevaluated...)
	p.accepted = append(p.accepted, a)
	p.advice.Basis = max(p.advice.GetBasis(), a.basis())
	if p.lower(a.Verdict); len(a.pods) == 0 {
		p.used = append(p.used, a.site)
	}
}

func (p *plan) accept(o *offer, pod *workload.Pod, replica int, last bool) {
	p.record(accepted{offer: o, pod: pod, rank: p.rank, label: replicaName(pod, replica)})
	p.mixed = p.mixed || o.orderMatters(pod)
	d := o.Decision
	if p.rank++; !last {
		// Following every pick of devices costs more, and can run out of budget.
		if again := o.decide(pod, p.commons, followed); again.Verdict != noFit {
			d = again
		}
	}
	p.seats[o.name], p.commons = o.with(pod, d), d.Commons
}

// causesOfShape depend on where earlier pods' resources lie, not only on how many they are.
var causesOfShape = []headroomv1.RejectionCause{
	headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED, headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_MISMATCH,
	headroomv1.RejectionCause_REJECTION_CAUSE_MEMORY_PINNING, headroomv1.RejectionCause_REJECTION_CAUSE_ALIGNMENT_DEMAND,
}

// orderMatters reports whether the node's resource managers serve both a pod and an unlike one before it.
func (s *seat) orderMatters(pod *workload.Pod) bool {
	return len(s.pods) > 0 && s.node.Model != nil && s.node.Model.Grants(pod.Shape) && slices.ContainsFunc(s.pods, func(earlier *workload.Pod) bool {
		return s.node.Model.Grants(earlier.Shape) && !earlier.Shape.Like(pod.Shape)
	})
}

// giveUp records pods that found no place.
func (p *plan) giveUp(ctx context.Context, w *sweep, count int) error {
	proven := !p.chose && !w.byOrder
	if !proven {
		room, err := p.roomAlone(ctx, w.pod)
		if err != nil {
			return err
		}
		proven = !room
	}
	if p.advice.GetUnplaced() == 0 || proven && p.advice.GetVerdict() != noFit {
		p.advice.Rejections = p.rejections(p.fleet, w.pod, &w.refused)
		miss, err := p.nearestMiss(ctx, w.pod, &w.refused)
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
	p.lower(mayFail)
	p.advice.Warnings = append(p.advice.Warnings, fmt.Sprintf(
		"%s has room alone but not beside the pods before it; other places and orders were not tried, and may leave room", w.pod.Name))
	return nil
}

// roomAlone reports whether all copies of a pod could start if no others were asked for.
func (p *plan) roomAlone(ctx context.Context, pod *workload.Pod) (bool, error) {
	rooms, err := p.countRooms(ctx, p.fleet, pod, pod.Count)
	found := 0
	for _, room := range rooms {
		if refusal, _ := room.eligibility(pod); pod.Spec.GetEveryNode() && refusal == nil && room.possible == 0 {
			return false, err
		}
		found += room.possible
	}
	return found >= pod.Count, err
}
