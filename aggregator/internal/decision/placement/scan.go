package placement

import (
	"container/heap"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// nodeScan filters and scores every node for one pod, and keeps the best nodes.
type nodeScan struct {
	*planner
	pod *podInfo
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
	// selectorError is a selector's failure on some node, which stops the scheduler on every node.
	selectorError reason.Doubt
	// selectorErrorNode is the node of that failure. Of several, it is the first by name.
	selectorErrorNode string
}

// scanNodes asks every node about a pod, and leaves the best nodes in order.
func (p *planner) scanNodes(ctx context.Context, pod *podInfo, limit int) (*nodeScan, error) {
	scan := &nodeScan{planner: p, pod: pod, limit: limit}
	return scan, scan.run(ctx, p.candidateSet())
}

func (s *nodeScan) run(ctx context.Context, wanted *index.NodeSet) error {
	nodes := s.narrow(s.pod, wanted, func(node string, refusal reason.Refusal) { s.refused.add(node, false, refusal) })
	if err := s.addSharing(ctx, nodes); err != nil {
		return err
	}
	for row := range s.fleet.RowsIn(nodes.individual) {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.ask(row.Name, row.Node)
	}
	for _, name := range s.Candidates {
		if s.fleet.Number(name) == index.NoNumber {
			s.ask(name, nil)
		}
	}
	s.cutToLimit()
	return nil
}

// ask filters and scores one node on its own.
func (s *nodeScan) ask(name string, node *model.Node) {
	e := s.evaluate(name, node, s.pod)
	s.noteSelectorError(name, e.Aborts)
	if e.Verdict == reason.NoFit {
		s.refuse(e)
	} else {
		s.add(e.nodeScore())
	}
}

func (s *nodeScan) noteSelectorError(node string, failure reason.Doubt) {
	if failure != nil && (s.selectorError == nil || node < s.selectorErrorNode) {
		s.selectorError = failure
		s.selectorErrorNode = node
	}
}

func (s *nodeScan) refuse(e *evaluation) {
	s.refused.add(e.Name, len(e.Assumed) > 0, e.Refusals...)
	byLayout := e.orderMatters(s.pod) && e.Refusals[0].DependsOnLayout()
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
		name := heap.Pop(&s.best).(nodeScore).name
		e := s.evaluate(name, s.fleet.Get(name), s.pod)
		stillBest := len(s.best) == 0 || bestFirst(e.nodeScore(), s.best[0]) < 0
		if e.Verdict != reason.NoFit && stillBest {
			return e, nil
		}
		s.putBack(e)
	}
	return nil, ctx.Err()
}

// putBack returns a node that takeBest removed, with its latest evaluation.
func (s *nodeScan) putBack(e *evaluation) {
	if e.Verdict == reason.NoFit {
		s.refuse(e)
		return
	}
	heap.Push(&s.best, e.nodeScore())
}
