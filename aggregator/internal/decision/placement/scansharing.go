package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// firstCopy is what one node does with one pod of a shape, apart from the rules.
type firstCopy struct {
	// decision is nil if the node must be asked on its own.
	decision *sharedDecision
	// strategy is the strategy's score, if the node takes the pod.
	strategy float64
	// refusal is set if the node gives exactly one refusal, and have is then the node's amount in that refusal.
	refusal refusalID
	have    int64
}

// addSharing adds the nodes that share their decisions to the scan. It moves the nodes that need their own decision into nodes.individual.
func (s *nodeScan) addSharing(ctx context.Context, nodes narrowed) error {
	if nodes.sharing.None() {
		return nil
	}
	table := s.fleet.Shapes.borrow(s.pod.PodSet, s.Alignment, s.clusterResources)
	defer s.fleet.Shapes.giveBack(table)
	column := table.firstCopiesUnder(s.Strategy)
	err := column.Fill(s.fleet.Index, nodes.sharing, func(row *index.Row) (firstCopy, error) {
		return s.firstCopyOn(row, table), table.checkContext(ctx)
	})
	if err != nil {
		return err
	}
	names := s.fleet.Names()
	copies := column.Values()
	groups := make([]*refusalGroup, len(table.refusals)+1)
	for number := range nodes.sharing.EachSet() {
		first := &copies[number]
		name := names[number]
		switch {
		case first.decision == nil:
			nodes.individual.Set(number)
			continue
		case first.refusal != 0:
			if groups[first.refusal] == nil {
				groups[first.refusal] = s.refused.groupOf(table.refusal(first.refusal))
			}
			groups[first.refusal].add(refusingNode{name: name, have: first.have}, 0)
		case first.decision.Verdict == reason.NoFit:
			s.refused.add(name, false, first.decision.Refusals...)
		default:
			node := nodeScore{score: first.decision.score, node: int(number)}
			node.strategy = first.strategy
			s.add(node, name)
		}
		s.noteSelectorError(name, first.decision.Aborts)
	}
	return nil
}

// firstCopyOn combines the decision that a node shares with the node's own totals.
func (s *nodeScan) firstCopyOn(row *index.Row, table *shapeTable) firstCopy {
	decision := table.exactDecision(row)
	if decision.Verdict == reason.NoFit {
		// In these two cases, the node's totals can decide which refusal comes first.
		if s.Alignment.SingleNUMA || decision.Flexible {
			return firstCopy{}
		}
		return firstCopy{decision: decision, refusal: decision.refusal, have: decision.Refusals[0].Have}
	}
	totals := row.Totals()
	if totals.Cover(decision.Shape) {
		before := load{totals: totals, levels: row.Levels()}
		return firstCopy{decision: decision, strategy: s.strategyScore(row.Node, before, &decision.Decision)}
	}
	if decision.Flexible || decision.Verdict != reason.Fits {
		return firstCopy{}
	}
	refusals, _ := nodefit.TotalsOnly(row.Node).Kubelet.CheckTotals(decision.Shape, decision.Decision.Decision, false)
	if len(refusals) != 1 {
		return firstCopy{}
	}
	return firstCopy{decision: decision, refusal: table.idOf(refusals[0]), have: refusals[0].Have}
}
