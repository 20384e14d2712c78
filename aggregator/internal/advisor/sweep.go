package advisor

import (
	"cmp"
	"context"
	"slices"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
)

// sweep asks every node about one pod. Nodes whose resource managers and
// devices stand alike share one decision, to which each adds only its own
// labels, taints and totals.
type sweep struct {
	*plan
	pod *workload.Pod
	// kept has the decisions by kind, and sieve spares most of them.
	kept  *runs
	sieve *admission.Sieve[*shared]
	// groups has those that each shared refusal counts in.
	groups map[*shared][]*group
	// quick is set when nodes of one kind decide alike on the pod.
	quick bool

	// open is the best bids, as many as wanted, of all that were made.
	open         ranking
	wanted, made int
	// worst is the last of them, once more than wanted have been made.
	worst   *bid
	refused refusals
	// byOrder is set when a node refuses for where the request's earlier pods lie.
	byOrder bool
	aborts  *admission.Doubt
}

type kind struct {
	managers, stock     unique.Handle[string]
	sample, approximate bool
}

// shared is the decision of all nodes of a kind, but for their totals.
type shared struct {
	supply.Decision
	sample bool
	// score lacks the strategy's.
	score score
}

// byKind reports whether nodes of one kind decide alike on a pod.
func (p *plan) byKind(pod *workload.Pod) bool {
	return !p.oneByOne && pod.ByClass && len(pod.HostPorts) == 0 && !p.alignment.PCIeRoot &&
		(len(pod.Requests) == 0 || !p.alignment.SingleNUMA && !p.commons.Settled())
}

func kindOf(row *fleet.Row, pod *workload.Pod) kind {
	key := kind{managers: row.Kind, sample: row.Sample, approximate: row.Approximate}
	if len(pod.Requests) > 0 {
		key.stock = row.StockKind
	}
	return key
}

// screen applies the scheduler's rules, and reports whether the node's kind and totals decide the rest.
func (p *plan) screen(row *fleet.Row, pod *workload.Pod) (_ *admission.Refusal, byKind bool) {
	reported, stale := row.Reported(p.fleet.StaleBefore)
	if stale {
		return nil, false
	}
	anywhere := pod.Spec.GetNodeName() == "" && len(pod.LabelKeys)+len(pod.Spec.GetNodeAffinity()) == 0 && !pod.AntiAffinityDomains.Any()
	if anywhere && row.Plain && p.fleet.Lost == "" && (!p.fleet.Watching || !reported || row.HasObject) {
		return nil, true
	}
	refusal, doubts := p.fleet.site(row.Name, row.Node).eligibility(pod)
	return refusal, refusal == nil && doubts == nil
}

// sweep leaves the best bids in order.
func (p *plan) sweep(ctx context.Context, pod *workload.Pod, wanted int) (*sweep, error) {
	w := p.newSweep(pod, wanted)
	if w.quick {
		w.kept = p.fleet.Memo.lend(pod, p.alignment)
		defer p.fleet.Memo.keep(w.kept)
		w.kept.forgetGone(p.fleet.View)
	}
	for row := range p.rows(p.fleet) {
		if err := w.ask(ctx, row); err != nil {
			return nil, err
		}
	}
	w.trim()
	return w, nil
}

func (p *plan) newSweep(pod *workload.Pod, wanted int) *sweep {
	return &sweep{
		plan: p, pod: pod, wanted: wanted, quick: p.byKind(pod),
		kept: newRuns(shapeKey{}), sieve: admission.NewSieve[*shared](pod.Shape), groups: map[*shared][]*group{},
	}
}

func (w *sweep) ask(ctx context.Context, row *fleet.Row) error {
	if w.quick && row.Node != nil && (len(w.seats) == 0 || w.seats[row.Name] == nil) && w.askKind(ctx, row) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w.take(w.offer(w.seat(w.fleet.site(row.Name, row.Node)), w.pod))
	return nil
}

func (w *sweep) take(o *offer) {
	if w.aborts = cmp.Or(w.aborts, o.Aborts); o.Verdict != noFit {
		w.enter(bid{o.score, o.node})
		return
	}
	w.refuse(o)
}

func (w *sweep) refuse(o *offer) {
	w.refused.add(o.name, o.Refusals...)
	w.byOrder = w.byOrder || o.Unproven || o.orderMatters(w.pod) && slices.Contains(causesOfShape, o.Refusals[0].Cause)
}

func (w *sweep) enter(b bid) {
	if w.made++; w.worst != nil && better(b, *w.worst) > 0 {
		return
	}
	if w.open = append(w.open, b); len(w.open)/2 > w.wanted {
		w.trim()
		w.worst = new(w.open[w.wanted-1])
	}
}

func (w *sweep) trim() {
	slices.SortFunc(w.open, better) // A sorted slice is a heap.
	w.open = w.open[:min(len(w.open), w.wanted)]
}

// askKind reports false for a node that must be asked on its own.
func (w *sweep) askKind(ctx context.Context, row *fleet.Row) bool {
	refusal, byKind := w.screen(row, w.pod)
	if refusal != nil {
		w.refused.add(row.Name, *refusal)
	}
	if !byKind {
		return refusal != nil
	}
	key := kindOf(row, w.pod)
	d := w.kept.decided[key]
	if d == nil && ctx.Err() != nil {
		return false
	}
	if d == nil {
		d = w.sift(row)
		w.kept.decided[key] = d
	}
	switch totals := row.Totals(); {
	case d.Verdict == noFit:
		return w.refuseAlike(row.Name, d)
	case totals.Cover(d.Shape):
		b := bid{d.score, row.Node}
		b.strategy = w.strategyScore(row.Node, load{totals: totals, levels: row.Levels()}, &d.Decision)
		w.enter(b)
		return true
	case d.Flexible || d.Verdict != fits:
		return false
	}
	refusals, _ := supply.Totalled(row.Node).Outlook.CheckTotals(d.Shape, d.Decision.Decision, w.pod.Spec.GetNodeName() != "")
	w.refused.add(row.Name, refusals...)
	return refusals != nil
}

// sift takes the decision from a node with a like outline, where there has been one.
func (w *sweep) sift(row *fleet.Row) *shared {
	var own *shared
	decide := func() *shared {
		if own == nil {
			own = w.decideKind(w.fleet.site(row.Name, row.Node))
		}
		return own
	}
	if len(w.pod.Requests) > 0 || w.alignment.SingleNUMA || row.Approximate {
		return decide()
	}
	d := w.sieve.Answer(&row.Node.Outline, decide)
	switch {
	case d.sample != row.Sample || len(d.Refusals) > 1:
		return decide()
	case d.Verdict == noFit:
		return w.sieve.AnswerAlikeIn(d.Refusals[0].Resource, &row.Node.Outline, decide)
	}
	return d
}

func (w *sweep) decideKind(at site) *shared {
	d := w.seat(at).decide(w.pod, w.commons, admission.Options{AnyTotals: true})
	w.aborts, w.kept.made = cmp.Or(w.aborts, d.Aborts), w.kept.made+1
	return &shared{d.Bare(), at.node.Sample, score{trust: trust(at, &d), alignment: alignment(at.node, w.pod, &d), cost: d.Cost}}
}

func (w *sweep) refuseAlike(node string, d *shared) bool {
	// Which refusal comes first can then depend on the totals.
	if w.alignment.SingleNUMA || d.Flexible {
		return false
	}
	groups := w.groups[d]
	for i, refusal := range d.Refusals {
		if len(groups) == i {
			groups = append(groups, w.refused.groupOf(refusal))
			w.groups[d] = groups
		}
		groups[i].add(node, refusal.Have)
	}
	return true
}
