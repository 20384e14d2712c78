package placement

import (
	"context"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// nodeScan filters and scores every node for one pod, and keeps the best nodes.
type nodeScan struct {
	*planner
	pod *podInfo
	// found has the nodes that have room for the pod, while the scan runs. ranking has the best of them afterwards.
	found   []nodeScore
	ranking []*nodeScore
	// limit is how many nodes to keep. cutoff is the worst node that found kept when it was last cut to that limit.
	limit  int
	cutoff *nodeScore
	// severalReplicas is set when one replica can lift a rule's refusal for the next.
	severalReplicas bool
	// passed counts the nodes that take the pod, including those that were not kept.
	passed  int
	refused refusals
	// lacksRefusals is set when the scan has passed over some refusals, as scanWithScores does.
	lacksRefusals bool
	// refusedByCounting has the group of each rules.Counted.RefusingFilter.
	refusedByCounting []*refusalGroup
	// dependsOnOrder is set when a node refuses the pod because of where the request's earlier pods lie.
	dependsOnOrder bool
	// selectorError is a selector's failure on some node, which stops the scheduler on every node.
	selectorError reason.Doubt
	// selectorErrorNode is the node of that failure. Of several, it is the first by name.
	selectorErrorNode string
}

// scanNodes asks every node about a pod, and keeps enough of the best nodes for some replicas and the alternatives.
func (p *planner) scanNodes(ctx context.Context, pod *podInfo, replicas int) (*nodeScan, error) {
	scan := p.newScan(pod, replicas)
	return scan, scan.run(ctx, p.wantedNodes())
}

func (p *planner) newScan(pod *podInfo, replicas int) *nodeScan {
	if p.emptyUnits == nil {
		p.emptyUnits = p.findEmptyUnits()
	}
	scan := &nodeScan{planner: p, pod: pod, limit: replicas + p.Alternatives, severalReplicas: replicas > 1}
	replicasChangeOtherNodes := pod.Shares() || pod.filters.Counts() || p.emptyUnits.Any()
	if replicas > 1 && replicasChangeOtherNodes || pod.filters.HasPreferences() {
		scan.limit = math.MaxInt
	}
	return scan
}

// findEmptyUnits returns the racks and other units that neither the fleet's pods nor the request's use. The strategy Spread ignores them.
func (p *planner) findEmptyUnits() *cache.EmptyUnits {
	if p.Strategy == Spread {
		return &cache.EmptyUnits{}
	}
	units := p.fleet.EmptyUnits()
	for _, pod := range p.cluster.Placed {
		units = units.With(pod.Node)
	}
	return units
}

func (s *nodeScan) run(ctx context.Context, wanted *index.NodeSet) error {
	if refusal := s.pod.filters.Gate().Refusal; refusal != nil {
		s.refused = s.refuseEverywhere(*refusal)
		return ctx.Err()
	}
	if s.limit == math.MaxInt {
		s.found = make([]nodeScore, 0, wanted.Count())
	}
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
	s.rank()
	return nil
}

// rank puts the nodes that were found in order, and keeps the best.
func (s *nodeScan) rank() {
	s.ranking = make([]*nodeScore, len(s.found))
	for i := range s.found {
		s.ranking[i] = &s.found[i]
	}
	slices.SortFunc(s.ranking, bestFirst)
	s.ranking = s.ranking[:min(len(s.ranking), s.limit)]
}

// refuseEverywhere gives every node the same refusal.
func (r *Request) refuseEverywhere(refusal reason.Refusal) refusals {
	var all refusals
	group := all.groupOf(refusal)
	for row := range r.rows() {
		group.add(refusingNode{name: row.Name}, 0)
	}
	if group.count == 0 {
		return refusals{}
	}
	return all
}

// evaluateLocally is evaluate without the gates and the rules that count the pods of other nodes.
func (s *nodeScan) evaluateLocally(name string, node *model.Node) *evaluation {
	candidate := s.candidate(name, node)
	return s.scored(candidate, s.pod, candidate.filterLocally(s.pod, s.clusterResources, kubelet.Options{}))
}

// ask filters and scores one node on its own.
func (s *nodeScan) ask(name string, node *model.Node) {
	e := s.evaluateLocally(name, node)
	s.noteSelectorError(name, e.Aborts)
	if e.Verdict == reason.NoFit {
		s.refuse(e)
	} else {
		s.add(e.nodeScore(), name)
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

// complete adds to a node's score what does not depend on the node alone. It returns what the counting rules say of the node.
func (s *nodeScan) complete(node *nodeScore) rules.Counted {
	node.emptyUnits = s.emptyUnits.Around(node.node)
	if !s.pod.filters.Counts() {
		return rules.Counted{Verdict: reason.Fits}
	}
	counted := s.pod.filters.CountedAt(node.node)
	if counted.Verdict == reason.MayFail {
		node.trust &^= verdictTrust
	}
	return counted
}

// add takes a node that has room for the pod.
func (s *nodeScan) add(node nodeScore, name string) {
	counted := s.complete(&node)
	if counted.Verdict == reason.NoFit {
		s.refuseByCounting(node.node, name, counted)
		if !counted.LaterPodsCanSatisfy || !s.severalReplicas {
			return
		}
	} else {
		s.passed++
	}
	if s.cutoff != nil && bestFirst(&node, s.cutoff) > 0 {
		return
	}
	s.found = append(s.found, node)
	if len(s.found)/2 > s.limit {
		slices.SortFunc(s.found, func(a, b nodeScore) int { return bestFirst(&a, &b) })
		s.found = s.found[:s.limit]
		s.cutoff = new(s.found[s.limit-1])
	}
}

// refuseByCounting counts a refusal. It asks the rule for its reason only if the answer may name the node.
func (s *nodeScan) refuseByCounting(node int, name string, counted rules.Counted) {
	for counted.RefusingFilter >= len(s.refusedByCounting) {
		s.refusedByCounting = append(s.refusedByCounting, nil)
	}
	refusing := refusingNode{name: name}
	group := s.refusedByCounting[counted.RefusingFilter]
	if group != nil && !group.wouldName(refusing) {
		group.count++
		return
	}
	refusal := s.pod.filters.FilterCounted(s.cluster.NodeAt(node)).Refusal
	refusing.cause = refusal.Cause
	refusing.filled = s.assumed[name] != nil
	group = s.refused.groupOf(*refusal)
	group.add(refusing, 0)
	if counted.RefusingFilter > 0 {
		s.refusedByCounting[counted.RefusingFilter] = group
	}
}
