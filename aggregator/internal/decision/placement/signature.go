package placement

import (
	"cmp"
	"context"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file is a shortcut. Nodes whose resource managers and devices are in the same state share one decision,
// and each node adds only its own rules and totals. Property tests compare the shortcut with asking every node.

// nodeSignature is equal for nodes that decide alike on a pod, apart from the scheduler's rules and their totals.
type nodeSignature struct {
	kubelet unique.Handle[string]
	// devices is zero for a pod that asks for no class or claim.
	devices     unique.Handle[string]
	sample      bool
	approximate bool
}

// kubeletSignatureOf returns a node's signature for a pod that asks for no class or claim.
func kubeletSignatureOf(row *index.Row) nodeSignature {
	return nodeSignature{kubelet: row.KubeletSignature, sample: row.Sample, approximate: row.Approximate}
}

func signatureOf(row *index.Row, pod *podInfo) nodeSignature {
	signature := kubeletSignatureOf(row)
	if len(pod.Requests) > 0 {
		signature.devices = row.DeviceSignature
	}
	return signature
}

// canShareDecisions reports whether nodes with one signature decide alike on a pod.
func (p *planner) canShareDecisions(pod *podInfo) bool {
	if p.askEveryNode || !pod.ByClass || !pod.filters.AllIndexed() || p.alignment.PCIeRoot {
		return false
	}
	return len(pod.Requests) == 0 || !p.alignment.SingleNUMA && !p.clusterResources.HasAllocatedClaims()
}

// sharedDecision is the decision of all nodes with one signature, apart from their totals.
type sharedDecision struct {
	nodefit.Decision
	sample bool
	// score lacks the strategy's part, which depends on a node's totals.
	score score
}

// sharedDecisions is the decisions that one scan has made or has found in the ShapeCache.
type sharedDecisions struct {
	known *shapeDecisions
	// byNUMAFree shares a decision among nodes with different signatures that have enough free on the same NUMA nodes.
	byNUMAFree *kubelet.AnswerCache[*sharedDecision]
	// refusalGroups has, for a decision that refuses the pod, the group of each of its refusals.
	refusalGroups map[*sharedDecision][]*refusalGroup
}

func newSharedDecisions(pod *podInfo, known *shapeDecisions) *sharedDecisions {
	return &sharedDecisions{
		known:         known,
		byNUMAFree:    kubelet.NewAnswerCache[*sharedDecision](pod.Shape),
		refusalGroups: map[*sharedDecision][]*refusalGroup{},
	}
}

// addBySignature adds a node to the scan with a shared decision. It reports false if the node must be asked on its own.
func (s *nodeScan) addBySignature(ctx context.Context, row *index.Row) bool {
	if row.StaleAt(s.fleet.StaleBefore) {
		return false
	}
	result := s.pod.filters.FilterRow(row)
	if result.Refusal != nil {
		s.refused.add(row.Name, *result.Refusal)
		return true
	}
	if !result.Passed() {
		return false
	}
	signature := signatureOf(row, s.pod)
	decision := s.shared.known.firstCopy[signature]
	if decision == nil {
		if ctx.Err() != nil {
			return false
		}
		decision = s.decideByNUMAFree(row)
		s.shared.known.firstCopy[signature] = decision
	}
	if decision.Verdict == noFit {
		return s.addSharedRefusal(row.Name, decision)
	}
	return s.addByTotals(row, decision)
}

// addByTotals checks a node's own totals against a shared decision that takes the pod.
func (s *nodeScan) addByTotals(row *index.Row, decision *sharedDecision) bool {
	totals := row.Totals()
	if totals.Cover(decision.Shape) {
		node := nodeScore{score: decision.score, node: row.Node}
		node.strategy = s.strategyScore(row.Node, load{totals: totals, levels: row.Levels()}, &decision.Decision)
		s.add(node)
		return true
	}
	if decision.Flexible || decision.Verdict != fits {
		return false
	}
	refusals, _ := nodefit.TotalsOnly(row.Node).Kubelet.CheckTotals(decision.Shape, decision.Decision.Decision, s.pod.namesNode())
	s.refused.add(row.Name, refusals...)
	return refusals != nil
}

func (s *nodeScan) addSharedRefusal(node string, decision *sharedDecision) bool {
	// In these two cases, the node's totals can decide which refusal comes first.
	if s.alignment.SingleNUMA || decision.Flexible {
		return false
	}
	groups := s.shared.refusalGroups[decision]
	for i, refusal := range decision.Refusals {
		if i == len(groups) {
			groups = append(groups, s.refused.groupOf(refusal))
			s.shared.refusalGroups[decision] = groups
		}
		groups[i].add(node, refusal.Have)
	}
	return true
}

// decideByNUMAFree decides for a new signature. It reuses the decision of a node that has enough free on the same NUMA nodes, if there is one.
func (s *nodeScan) decideByNUMAFree(row *index.Row) *sharedDecision {
	var own *sharedDecision
	decideOnce := func() *sharedDecision {
		if own == nil {
			own = s.decideWithoutTotals(row)
		}
		return own
	}
	if len(s.pod.Requests) > 0 || s.alignment.SingleNUMA || row.Approximate {
		return decideOnce()
	}
	decision := s.shared.byNUMAFree.Answer(&row.Node.NUMAFree, decideOnce)
	if decision.sample != row.Sample || len(decision.Refusals) > 1 {
		return decideOnce()
	}
	if decision.Verdict == noFit {
		// A refusal gives the amount that the node has, so it is shared only among nodes that have the same.
		return s.shared.byNUMAFree.AnswerAlikeIn(decision.Refusals[0].Resource, &row.Node.NUMAFree, decideOnce)
	}
	return decision
}

func (s *nodeScan) decideWithoutTotals(row *index.Row) *sharedDecision {
	node := s.newCandidate(row.Name, row.Node)
	decision := node.filter(s.pod, s.clusterResources, kubelet.Options{IgnoreTotals: true})
	s.aborts = cmp.Or(s.aborts, decision.Aborts)
	s.shared.known.distinctDecisions++
	return &sharedDecision{
		Decision: decision.WithoutState(),
		sample:   row.Sample,
		score:    scoreWithoutStrategy(node.NodeInfo, s.pod, &decision),
	}
}
