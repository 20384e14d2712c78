package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Chooser places pod after pod on one fleet. It is not safe for concurrent use. The zero value is ready.
type Chooser struct {
	free   index.FreeTable
	scores map[freeKey]float64
}

// Choose returns the place that Advise gives a request of one pod and no gang, or nil if
// the pod has none. It is quicker, because it gives no reasons and never preempts. It fails only when ctx ends.
func (c *Chooser) Choose(ctx context.Context, r *Request) (*Placement, error) {
	p := newPlanner(r)
	p.Alternatives = 0
	pod := p.prefilter(r.pods[0])
	scan := p.newScan(pod, 1)
	if err := scan.run(ctx, c.shortlist(scan)); err != nil {
		return nil, err
	}
	chosen, _, err := scan.takeBest(ctx)
	if chosen == nil {
		return nil, err
	}
	chosen.Doubt(pod.unevaluated...)
	if scan.selectorError != nil {
		chosen.Doubt(scan.selectorError)
	}
	return scan.placement(assignment{evaluation: chosen, pod: pod, podName: pod.Name}), ctx.Err()
}

// shortlist returns the nodes among which the best one is.
func (c *Chooser) shortlist(scan *nodeScan) *index.NodeSet {
	if c.scores == nil {
		c.scores = map[freeKey]float64{}
	}
	predictor := newScorePredictor(scan, c.scores)
	if predictor == nil {
		return scan.candidateSet()
	}
	var selectors *model.Selectors
	if scan.mix != nil {
		selectors = scan.mix.Selectors
	}
	c.free.Update(scan.fleet.Index, selectors)
	return predictor.shortlist(c.free.Rows())
}
