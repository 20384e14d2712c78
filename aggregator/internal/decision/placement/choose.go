package placement

import (
	"context"
	"iter"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Choice is where one pod goes.
type Choice struct {
	// Placement lacks its claim manifest.
	Placement *headroomv1.Placement
	Pod       *workload.PodSet
	nodefit.Decision
}

// Held returns the devices that no kubelet keeps track of.
func (c *Choice) Held() (devices []model.HeldDevice) {
	for _, g := range c.Allocations {
		if g.Want != nil && g.Item.Origin != class.Plugin {
			devices = append(devices, heldDevice(g))
		}
	}
	return devices
}

// Chooser places pod after pod on one fleet. It is not safe for concurrent use. The zero value is ready.
type Chooser struct {
	free   index.FreeTable
	scores map[freeKey]float64
}

// Choose returns the place that Advise gives the request's first pod, or nil if
// it has none. It is quicker, since it owes no reasons. It fails only when ctx ends.
func (c *Chooser) Choose(ctx context.Context, r *Request) (*Choice, error) {
	pod := r.pods[0]
	scan := &nodeScan{planner: newPlanner(r), pod: pod, limit: 1}
	if scan.canShareDecisions(pod) {
		scan.shared = newSharedDecisions(pod, newShapeDecisions(shapeKey{}))
	}
	rows := r.rows()
	if ahead := c.newScorePredictor(scan); ahead != nil {
		var selectors *model.Selectors
		if r.mix != nil {
			selectors = r.mix.Selectors
		}
		c.free.Update(r.fleet.Index, selectors)
		rows = ahead.shortlist(c.free.Rows())
	}
	if err := scan.run(ctx, rows); err != nil {
		return nil, err
	}
	chosen, err := scan.takeBest(ctx)
	if chosen == nil {
		return nil, err
	}
	chosen.Doubt(pod.unevaluated...)
	if scan.aborts != nil {
		chosen.Doubt(*scan.aborts)
	}
	placement := scan.placed(assignment{evaluation: chosen, pod: pod, podName: pod.Name}, chosen.Decision.Allocations)
	return &Choice{Placement: placement, Pod: pod.PodSet, Decision: chosen.Decision}, ctx.Err()
}

// scorePredictor finds the best of the nodes that have no kubelet model and an even
// room, without choosing devices on each. Shared devices make nearly every
// such node a kind of its own, and they differ in nothing but the strategy's score.
type scorePredictor struct {
	*nodeScan
	shape fragment.Shape
	// decision has as much as pack and spread read.
	decision nodefit.Decision
	// scores is below 0 for a room that does not hold the pod.
	scores    map[freeKey]float64
	best      *model.Node
	bestScore float64
}

type freeKey struct {
	free      unique.Handle[string]
	selectors fragment.SelectorSet
}

// newScorePredictor returns nil unless the pod asks for one share of a resource, whole devices of one, or none.
func (c *Chooser) newScorePredictor(w *nodeScan) *scorePredictor {
	pod := w.pod
	if w.shared == nil || w.alignment.SingleNUMA || len(pod.Requests) > 1 || len(w.candidates)+len(pod.Claims)+len(pod.Either)+len(pod.Loans)+len(pod.Unknowns) > 0 {
		return nil
	}
	clear(c.scores)
	if c.scores == nil {
		c.scores = map[freeKey]float64{}
	}
	s := &scorePredictor{
		nodeScan:  w,
		decision:  nodefit.Decision{Shape: pod.Shape},
		scores:    c.scores,
		bestScore: -1,
	}
	for _, ask := range pod.Shape.Requests() {
		switch ask.Resource {
		case amount.CPU:
			s.shape.CPU = ask.Amount
		case amount.Memory:
			s.shape.Memory = ask.Amount
		case amount.Storage:
			return nil // A node that lists none may still have it.
		}
	}
	for _, request := range pod.Requests {
		want := &request.Choices[0]
		if want.Class.Kind != class.Resource || want.Amount > class.One && want.Amount%class.One != 0 {
			return nil
		}
		s.shape.Resource = want.Class.Name
		s.shape.Amount = want.Amount
		s.decision.Fill = []nodefit.Fill{{Class: want.Class, Taken: float64(want.Amount)}}
	}
	return s
}

// shortlist yields the nodes that cannot be foreseen, and the best of those that can.
func (s *scorePredictor) shortlist(rooms []index.FreeRow) iter.Seq[*index.Row] {
	return func(yield func(*index.Row) bool) {
		for i := range rooms {
			if own := &rooms[i]; !s.predicts(own) && !yield(new(s.fleet.Row(own.Node.Name))) {
				return
			}
		}
		if s.best != nil {
			yield(new(s.fleet.Row(s.best.Name)))
		}
	}
}

// predicts reports false for a node that must be asked.
func (s *scorePredictor) predicts(own *index.FreeRow) bool {
	if own.StaleAt(s.fleet.StaleBefore) || !own.Even || own.NoKubelet || own.Modelled || own.Sample {
		return false
	}
	if own.Lacks(&s.shape) {
		return true
	}
	key := freeKey{own.Key, own.Selectors}
	score, known := s.scores[key]
	if !known {
		score = s.score(own)
		s.scores[key] = score
	}
	if score <= s.bestScore { // Of equals the first by name wins, and they come in that order.
		return true
	}
	result := s.pod.filters.Filter(s.cluster.NodeInfo(own.Node.Name, own.Node))
	if result.Passed() {
		s.best = own.Node
		s.bestScore = score
	}
	return result.Doubts == nil
}

func (s *scorePredictor) score(own *index.FreeRow) float64 {
	node := own.Node
	switch {
	case !own.Holds(&s.shape) || !node.Setting.Totals.Cover(s.pod.Shape):
		return -1
	case s.mix == nil:
		return s.strategyScore(node, load{totals: node.Setting.Totals, levels: node.Levels}, &s.decision)
	}
	var takes []fragment.Take
	if s.shape.Amount > 0 {
		takes = append(takes, s.mix.Choose(&own.NodeFree, &s.shape))
	}
	return rounded(fragmentationScore(s.mix.Growth(&own.NodeFree, own.Selectors, s.pod.Shape.Requests(), takes)))
}
