package placement

import (
	"cmp"
	"container/heap"
	"context"
	"iter"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// nodeScan filters and scores every node for one pod, and keeps the best nodes.
type nodeScan struct {
	*planner
	pod *podInfo
	// shared is nil when each node must be asked on its own.
	shared *sharedDecisions

	// best has at most limit nodes once the scan is done. It is then a heap.
	best  ranking
	limit int
	// cutoff is the worst node that best kept when it was last cut to its limit.
	cutoff *nodeScore
	// passed counts the nodes that take the pod, including those that best dropped.
	passed  int
	refused refusals
	// dependsOnOrder is set when a node refuses the pod because of where the request's earlier pods lie.
	dependsOnOrder bool
	// aborts is a selector's failure on some node, which stops the scheduler on every node.
	aborts *kubelet.Doubt
}

// scanNodes asks every node about a pod, and leaves the best nodes in order.
func (p *planner) scanNodes(ctx context.Context, pod *podInfo, limit int) (*nodeScan, error) {
	scan := &nodeScan{planner: p, pod: pod, limit: limit}
	if p.canShareDecisions(pod) {
		known := p.fleet.Shapes.borrow(pod.PodSet, p.alignment)
		defer p.fleet.Shapes.giveBack(known)
		known.dropUnusedDecisions(p.fleet.Index)
		scan.shared = newSharedDecisions(pod, known)
	}
	return scan, scan.run(ctx, p.rows())
}

func (s *nodeScan) run(ctx context.Context, rows iter.Seq[*index.Row]) error {
	for row := range rows {
		hasAssumedPods := len(s.assumed) > 0 && s.assumed[row.Name] != nil
		if s.shared != nil && row.Node != nil && !hasAssumedPods && s.addBySignature(ctx, row) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		e := s.evaluate(row.Name, row.Node, s.pod)
		s.aborts = cmp.Or(s.aborts, e.Aborts)
		if e.Verdict == noFit {
			s.refuse(e)
		} else {
			s.add(e.nodeScore())
		}
	}
	s.cutToLimit()
	return nil
}

func (s *nodeScan) refuse(e *evaluation) {
	s.refused.add(e.Name, e.Refusals...)
	byLayout := e.orderMatters(s.pod) && slices.Contains(causesOfLayout, e.Refusals[0].Cause)
	s.dependsOnOrder = s.dependsOnOrder || e.Unproven || byLayout
}

func (s *nodeScan) add(node nodeScore) {
	s.passed++
	if s.cutoff != nil && bestFirst(node, *s.cutoff) > 0 {
		return
	}
	s.best = append(s.best, node)
	if len(s.best)/2 > s.limit {
		s.cutToLimit()
		s.cutoff = new(s.best[s.limit-1])
	}
}

func (s *nodeScan) cutToLimit() {
	slices.SortFunc(s.best, bestFirst) // A sorted slice is also a heap.
	s.best = s.best[:min(len(s.best), s.limit)]
}

// takeBest removes and returns the best node, or nil if none is left. It evaluates
// the node again first, because the pods that were placed since the scan can have changed its score.
func (s *nodeScan) takeBest(ctx context.Context) (*evaluation, error) {
	for len(s.best) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		node := heap.Pop(&s.best).(nodeScore).node
		e := s.evaluate(node.Name, node, s.pod)
		stillBest := len(s.best) == 0 || bestFirst(e.nodeScore(), s.best[0]) < 0
		if e.Verdict != noFit && stillBest {
			return e, nil
		}
		s.putBack(e)
	}
	return nil, ctx.Err()
}

// putBack returns a node that takeBest removed, with its latest evaluation.
func (s *nodeScan) putBack(e *evaluation) {
	if e.Verdict == noFit {
		s.refuse(e)
		return
	}
	heap.Push(&s.best, e.nodeScore())
}
