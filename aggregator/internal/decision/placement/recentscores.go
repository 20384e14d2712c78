package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file is a shortcut for a request with many pod sets, such as the pods of a zone that is lost. A plain scan asks
// each node on its own once the request has put a pod there. Here, a node is asked again only after it got another pod.

// maxRecentScores is how many pod shapes a planner keeps the scores of. Displaced pods come in order of size, so few are enough.
const maxRecentScores = 8

// shapeScores has each node's score for one pod shape, with the request's pods on the node and without any rule.
type shapeScores struct {
	shape string
	// fleet is the index that the scores were worked out on. Preemption replaces that index.
	fleet *index.Index
	// seen counts the request's placed pods that the scores account for.
	seen int
	// known is the nodes that have been asked, and hasRoom is those of them that take the pod.
	known, hasRoom *index.NodeSet
	// scores is by the node's number.
	scores []score
}

// scanForReplicas is scanNodes for a caller that reads refusals only through recordUnplaced.
func (p *planner) scanForReplicas(ctx context.Context, pod *podInfo, replicas int) (*nodeScan, error) {
	if !p.canUseRecentScores(pod) {
		return p.scanNodes(ctx, pod, replicas)
	}
	scan := p.newScan(pod, replicas)
	return scan, scan.scanWithScores(ctx)
}

func (p *planner) canUseRecentScores(pod *podInfo) bool {
	// Until some pod has had a choice, the verdict can depend on why each node refuses.
	needsRefusals := !p.hadChoice || p.isFirstPod() || pod.running != nil || pod.filters.Gate().Refusal != nil
	shapeDecides := len(pod.Requests)+len(pod.Unknowns) == 0 && p.Alignment == kubelet.Alignment{}
	isWorthwhile := p.within == nil && !isSmallPartOf(p.fleet, len(p.assumed))
	return !needsRefusals && shapeDecides && isWorthwhile && p.canShareDecisions(pod)
}

// scanWithScores gives the same ranking as run, but leaves out most refusals.
func (s *nodeScan) scanWithScores(ctx context.Context) error {
	s.lacksRefusals = true
	nodes := s.narrowByRules()
	recent := s.recentScoresOf(s.pod.Shape.KeyWithoutNames())
	if err := s.fillScores(ctx, recent, nodes.sharing.Difference(recent.known)); err != nil {
		return err
	}
	names := s.fleet.Names()
	nodes.sharing.InPlaceIntersection(recent.hasRoom)
	for number := range nodes.sharing.EachSet() {
		s.add(nodeScore{score: recent.scores[number], node: int(number)}, names[number])
	}
	for row := range s.fleet.RowsIn(nodes.individual) {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.ask(row.Name, row.Node)
	}
	s.rank()
	return ctx.Err()
}

// narrowByRules is like narrow, but a node that has been given pods may be among the sharing nodes.
func (s *nodeScan) narrowByRules() narrowed {
	wanted := s.wantedNodes()
	if rules.AvoidsCordons(s.pod.PodSet) {
		// A drain may cordon thousands of nodes, and asking the rules about each would take most of the scan's time.
		wanted = wanted.Difference(s.fleet.With(index.Cordoned))
	}
	individual := s.fleet.Stale(s.fleet.StaleBefore).Intersection(wanted)
	sharing := wanted.Difference(individual)
	for row := range s.fleet.RowsIn(sharing.Intersection(s.pod.filters.Suspects())) {
		result := s.pod.filters.Filter(s.cluster.NodeInfo(row.Name, row.Node))
		sharing.SetTo(uint(row.Number), result.Passed())
		individual.SetTo(uint(row.Number), result.Verdict() == reason.MayFail)
	}
	return narrowed{sharing: sharing, individual: individual}
}

// recentScoresOf returns the scores of a shape, without those of the nodes that have been given a pod since.
func (p *planner) recentScoresOf(shape string) *shapeScores {
	at := slices.IndexFunc(p.recentScores, func(recent *shapeScores) bool { return recent.shape == shape })
	if at < 0 && len(p.recentScores) < maxRecentScores {
		p.recentScores = append(p.recentScores, &shapeScores{scores: make([]score, p.fleet.Len())})
	}
	if at < 0 {
		at = len(p.recentScores) - 1
	}
	recent := p.recentScores[at]
	// The shape moves to the front, so the last entry is the one that has been unused longest.
	copy(p.recentScores[1:], p.recentScores[:at])
	p.recentScores[0] = recent

	if recent.shape != shape || recent.fleet != p.fleet.Index {
		recent.shape = shape
		recent.fleet = p.fleet.Index
		recent.known = p.fleet.EmptySet()
		recent.hasRoom = p.fleet.EmptySet()
	} else {
		for _, placed := range p.cluster.Placed[recent.seen:] {
			recent.known.Clear(uint(placed.Node))
		}
	}
	recent.seen = len(p.cluster.Placed)
	return recent
}

// fillScores asks some nodes about the pod. No rule may have anything against those nodes.
func (s *nodeScan) fillScores(ctx context.Context, recent *shapeScores, nodes *index.NodeSet) error {
	if nodes.None() {
		return nil
	}
	table := s.fleet.Shapes.borrow(s.pod.PodSet, s.Alignment, s.clusterResources)
	defer s.fleet.Shapes.giveBack(table)
	for row := range s.fleet.RowsIn(nodes) {
		if err := ctx.Err(); err != nil {
			return err
		}
		result, hasRoom := s.scoreOn(row, table)
		recent.scores[row.Number] = result
		recent.hasRoom.SetTo(uint(row.Number), hasRoom)
		recent.known.Set(uint(row.Number))
	}
	return nil
}

// scoreOn returns a node's score for the pod. It uses the decision that like nodes share wherever that holds.
func (s *nodeScan) scoreOn(row *index.Row, table *shapeTable) (_ score, hasRoom bool) {
	before := load{totals: row.Totals()}
	assumed := s.assumed[row.Name]
	if assumed != nil {
		before = load{totals: assumed.Kubelet.Totals, state: &assumed.State}
	}
	if _, atMost := before.totals.Copies(s.pod.Shape.Requests(), row.Node.Kubelet, 1); atMost == 0 {
		return score{}, false
	}
	earlierPodsMatter := assumed != nil && row.Modelled && s.pod.Shape.Managed()
	if earlierPodsMatter || !before.totals.Cover(s.pod.Shape) {
		e := s.evaluateLocally(row.Name, row.Node)
		return e.score, e.Verdict != reason.NoFit
	}
	decision := table.exactDecision(row)
	if decision.Verdict == reason.NoFit {
		return score{}, false
	}
	result := decision.score
	result.strategy = s.strategyScore(row.Node, before, &decision.Decision)
	return result, true
}
