package advisor

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/network"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
)

// rooms is how many copies of a pod each leaf of a tree takes, one after another.
type rooms struct {
	sure, possible []int32
	pod            *workload.Pod
	// runs is nil when each node must be asked on its own.
	runs *runs
}

func (r *rooms) total() (sum int) {
	for _, n := range r.possible {
		sum += int(n)
	}
	return sum
}

// measure counts what nodes share for each of them, so rooms may not all hold at once.
func (p *plan) measure(ctx context.Context, tree *network.Tree, pod *workload.Pod) (*rooms, error) {
	leaves := len(tree.Nodes())
	both := make([]int32, 2*leaves)
	r := &rooms{sure: both[:leaves], possible: both[leaves:], pod: pod}
	if p.byKind(pod) && pod.Spec.GetNodeName() == "" && !pod.Shares() {
		r.runs = p.fleet.Memo.lend(pod, p.alignment)
	}
	member := -1
	for row := range p.rows(p.fleet) {
		var leaf int32
		if member++; len(p.candidates) == 0 {
			leaf = tree.Leaves[member]
		} else if own, found := tree.Leaf(row.Name); found {
			leaf = own
		} else {
			continue
		}
		if leaf < 0 {
			continue
		}
		if run, most := p.runOf(ctx, row, r); run != nil {
			r.sure[leaf], r.possible[leaf] = int32(min(most, run.sure)), int32(most)
			continue
		}
		own, err := countFits(ctx, p.seat(p.fleet.site(row.Name, row.Node)), pod, p.commons, fleet.MaxPods)
		if err != nil {
			return nil, err
		}
		r.sure[leaf] = int32(own.sure)
		r.possible[leaf] = int32(own.atMost(pod, fleet.MaxPods))
	}
	return r, ctx.Err()
}

// atMost returns an upper bound on the copies of a pod that the node may take. countFits counts only one copy on a
// node whose size is unknown. Such a node may take any number unless the pod has a host port, so the bound is then
// enough, the most that the caller needs.
func (r room) atMost(pod *workload.Pod, enough int) int {
	if r.possible > 0 && r.limit == nil && len(pod.HostPorts) == 0 {
		return enough
	}
	return r.possible
}

// run is the decisions of the nodes of one kind on one copy of a pod after another, but for their totals.
type run struct {
	model *admission.Node
	state supply.State
	steps []admission.Decision
	sure  int
	// asks is the most that any copy asks for, and flexible is set when that may depend on the totals.
	asks     []admission.Ask
	flexible bool
	// ended is set once a copy has been refused.
	ended bool
}

// runOf returns a node's run and how much of it the node's totals allow, or nil if the node must be asked on its own.
func (p *plan) runOf(ctx context.Context, row *fleet.Row, r *rooms) (_ *run, most int) {
	if r.runs == nil || len(p.seats) > 0 && p.seats[row.Name] != nil {
		return nil, 0
	}
	if _, byKind := p.screen(row, r.pod); !byKind {
		return nil, 0
	}
	key := kindOf(row, r.pod)
	own := r.runs.byKind[key]
	if own == nil {
		own = &run{model: row.Node.Model, state: supply.New(row.Node, p.alignment), asks: r.pod.Shape.Requests()}
		r.runs.byKind[key], r.runs.size = own, r.runs.size+1
	}
	limit := fleet.MaxPods
	if own.ended {
		limit = len(own.steps)
	}
	covered, bound := row.Totals().Copies(own.asks, own.model, limit)
	for !own.ended && len(own.steps) < bound {
		if ctx.Err() != nil {
			return nil, 0
		}
		own.extend(r.pod, p.commons)
		if r.runs.size++; own.flexible {
			covered, _ = row.Totals().Copies(own.asks, own.model, fleet.MaxPods)
		}
	}
	// Totals that cut a flexible run short might have led to other devices.
	if most = min(bound, len(own.steps)); covered < most || own.flexible && (!own.ended || covered < len(own.steps)) {
		return nil, 0
	}
	return own, most
}

func (r *run) extend(pod *workload.Pod, commons *supply.Commons) {
	d := r.state.Admit(pod, commons, admission.Options{Followed: true, AnyTotals: true})
	if r.flexible = r.flexible || d.Flexible; d.Verdict == noFit {
		r.ended, r.state = true, supply.State{}
		return
	}
	if d.Verdict == fits && r.sure == len(r.steps) {
		r.sure++
	}
	if d.Shape != pod.Shape {
		r.asks = slices.Concat(r.asks, d.Shape.Requests())
	}
	r.state = r.state.After(d)
	d.Next = admission.Outlook{}
	r.steps = append(r.steps, d.Decision)
}

// replay gives one node its kind's decisions without making them again. It leaves no state for other pods.
type replay struct {
	*run
	seat *seat
	pod  *workload.Pod
}

// replayOn returns nil for a node whose decisions must be made anew.
func (h *hunt) replayOn(node string, r *rooms) *replay {
	if len(r.pod.Requests) > 0 {
		return nil
	}
	row := h.fleet.Row(node)
	own, _ := h.runOf(h.ctx, &row, r)
	if own == nil {
		return nil
	}
	return &replay{own, &seat{site: h.fleet.site(node, row.Node), State: supply.Totalled(row.Node)}, r.pod}
}

func (r *replay) next() *offer {
	o := &offer{seat: r.seat, Decision: supply.Decision{Decision: r.steps[len(r.seat.pods)], Shape: r.pod.Shape}}
	o.Grants = o.node.Model.Renamed(o.Grants, r.model)
	after := *r.seat
	after.Outlook.Totals, after.pods = after.Outlook.Totals.With(r.pod.Shape), append(after.pods, r.pod)
	r.seat = &after
	return o
}
