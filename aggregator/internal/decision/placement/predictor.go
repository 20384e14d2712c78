package placement

import (
	"unique"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// scorePredictor is a shortcut for replaying a trace. It finds the best of the nodes that have no kubelet model and
// whose devices are all alike, without choosing devices on each. Shared devices give nearly every such
// node a signature of its own, and yet those nodes differ only in the strategy's score.
type scorePredictor struct {
	*nodeScan
	shape fragment.Shape
	// decision has only the fields that the strategies pack and spread read.
	decision nodefit.Decision
	// scores has doesNotFit for free amounts that are too small for the pod.
	scores map[freeKey]float64
	// best is the number of the best node so far, or index.NoNumber.
	best      int
	bestScore float64
}

// doesNotFit is below every score.
const doesNotFit = -1

// freeKey is equal for nodes that get the same score.
type freeKey struct {
	free      unique.Handle[string]
	selectors fragment.SelectorSet
}

// newScorePredictor returns nil for a scan whose scores cannot be predicted. It clears scores and then uses it.
func newScorePredictor(scan *nodeScan, scores map[freeKey]float64) *scorePredictor {
	if !scan.canShareDecisions(scan.pod) || scan.Alignment.SingleNUMA || len(scan.Candidates) > 0 {
		return nil
	}
	if scan.pod.filters.Counts() || scan.pod.filters.HasPreferences() {
		return nil
	}
	shape, isSimple := simpleShapeOf(scan.pod)
	if !isSimple {
		return nil
	}
	clear(scores)
	p := &scorePredictor{
		nodeScan:  scan,
		shape:     shape,
		decision:  nodefit.Decision{Shape: scan.pod.Shape},
		scores:    scores,
		best:      index.NoNumber,
		bestScore: doesNotFit,
	}
	for _, request := range scan.pod.Requests {
		choice := &request.Choices[0]
		p.decision.Fill = []nodefit.Fill{{Class: choice.Class, Taken: float64(choice.Amount)}}
	}
	return p
}

// simpleShapeOf reports true for a pod that asks for one share of a device, whole devices of one resource, or no device.
func simpleShapeOf(pod *podInfo) (shape fragment.Shape, isSimple bool) {
	if len(pod.Requests) > 1 || len(pod.Claims)+len(pod.PluginOrClass)+len(pod.Loans)+len(pod.Unknowns) > 0 {
		return shape, false
	}
	for _, request := range pod.Shape.Requests() {
		switch request.Resource {
		case amount.CPU:
			shape.CPU = request.Amount
		case amount.Memory:
			shape.Memory = request.Amount
		case amount.Storage:
			return shape, false // A node that lists no storage may still have some.
		}
	}
	for _, request := range pod.Requests {
		choice := &request.Choices[0]
		wholeAndShare := choice.Amount > class.One && choice.Amount%class.One != 0
		if choice.Class.Kind != class.Resource || wholeAndShare {
			return shape, false
		}
		shape.Resource = choice.Class.Name
		shape.Amount = choice.Amount
	}
	return shape, true
}

// shortlist returns the nodes whose scores cannot be predicted, and the best of the others.
func (p *scorePredictor) shortlist(rows []index.FreeRow) *index.NodeSet {
	nodes := p.fleet.EmptySet()
	for number := range rows {
		if !p.predict(number, &rows[number]) {
			nodes.Set(uint(number))
		}
	}
	if p.best != index.NoNumber {
		nodes.Set(uint(p.best))
	}
	return nodes
}

// predict notes a node if it is the best so far. It reports false for a node that must be asked on its own.
func (p *scorePredictor) predict(number int, row *index.FreeRow) bool {
	isPlain := row.Even && !row.NoKubelet && !row.Modelled && !row.Sample
	if !isPlain || row.StaleAt(p.fleet.StaleBefore) {
		return false
	}
	if row.Lacks(&p.shape) {
		return true
	}
	key := freeKey{free: row.Key, selectors: row.Selectors}
	score, known := p.scores[key]
	if !known {
		score = p.score(row)
		p.scores[key] = score
	}
	// Of nodes that are equal in both, the first by name wins, and nodes come in that order.
	opensFewerUnits := p.best != index.NoNumber && p.emptyUnits.Around(number) < p.emptyUnits.Around(p.best)
	if score < p.bestScore || score == p.bestScore && !opensFewerUnits {
		return true
	}
	result := p.pod.filters.Filter(p.cluster.NodeInfo(row.Node.Name, row.Node))
	if result.Passed() {
		p.best = number
		p.bestScore = score
	}
	return result.Doubts == nil
}

func (p *scorePredictor) score(row *index.FreeRow) float64 {
	node := row.Node
	if !row.Holds(&p.shape) || !node.Setting.Totals.Cover(p.pod.Shape) {
		return doesNotFit
	}
	if p.mix == nil {
		return p.strategyScore(node, load{totals: node.Setting.Totals, levels: node.Levels}, &p.decision)
	}
	var takes []fragment.Take
	if p.shape.Amount > 0 {
		takes = append(takes, p.mix.Choose(&row.NodeFree, &p.shape))
	}
	return rounded(fragmentationScore(p.mix.Growth(&row.NodeFree, row.Selectors, p.pod.Shape.Requests(), takes)))
}
