package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// leafCapacity is how many copies of a pod each node of a topology takes, one after another. Its slices are by leaf.
type leafCapacity struct {
	pod *podInfo
	// sure counts the copies that fit, and possible also those that may fail.
	sure     []int32
	possible []int32
	// known is borrowed from the ShapeCache. It is nil when each node must be asked on its own.
	known *shapeDecisions
}

func (c *leafCapacity) total() int {
	sum := 0
	for _, copies := range c.possible {
		sum += int(copies)
	}
	return sum
}

// countLeaves returns each node's capacity. Devices that several nodes reach count for each of them, so the capacities may not all hold at once.
func (p *planner) countLeaves(ctx context.Context, tree *network.Tree, pod *podInfo) (*leafCapacity, error) {
	capacity := &leafCapacity{
		pod:      pod,
		sure:     make([]int32, len(tree.Nodes())),
		possible: make([]int32, len(tree.Nodes())),
	}
	if p.canShareDecisions(pod) && !pod.namesNode() && !pod.Shares() {
		capacity.known = p.fleet.Shapes.borrow(pod.PodSet, p.alignment)
	}
	for row := range p.rows() {
		leaf, inTree := leafOf(tree, row)
		if !inTree {
			continue
		}
		sequence, copies := p.sequenceOf(ctx, row, capacity)
		if sequence != nil {
			capacity.sure[leaf] = int32(min(copies, sequence.sure))
			capacity.possible[leaf] = int32(copies)
			continue
		}
		own, err := countCopies(ctx, p.candidate(row.Name, row.Node), pod, p.clusterResources, model.MaxPods)
		if err != nil {
			return nil, err
		}
		capacity.sure[leaf] = int32(own.sure)
		capacity.possible[leaf] = int32(own.atMost(pod, model.MaxPods))
	}
	return capacity, ctx.Err()
}

func leafOf(tree *network.Tree, row *index.Row) (leaf int32, inTree bool) {
	if row.Number == index.NoNumber {
		leaf, found := tree.Leaf(row.Name)
		return leaf, found && leaf >= 0
	}
	leaf = tree.Leaves[row.Number]
	return leaf, leaf >= 0
}

// copySequence is the decisions of the nodes with one signature on one copy of a pod after another, apart from their totals.
type copySequence struct {
	// model is the kubelet of the node on which the decisions were made.
	model     *kubelet.Node
	state     nodefit.State
	decisions []kubelet.Decision
	// sure counts the first decisions that have no doubt.
	sure int
	// requests is the most that any copy asks for. flexible is set when that may depend on a node's totals.
	requests []kubelet.Request
	flexible bool
	// ended is set once a copy has been refused.
	ended bool
}

// sequenceOf returns a node's sequence, and how many of its copies the node's totals allow.
// It returns nil if the node must be asked on its own.
func (p *planner) sequenceOf(ctx context.Context, row *index.Row, capacity *leafCapacity) (_ *copySequence, copies int) {
	pod := capacity.pod
	known := capacity.known
	hasAssumedPods := len(p.assumed) > 0 && p.assumed[row.Name] != nil
	if known == nil || hasAssumedPods || row.StaleAt(p.fleet.StaleBefore) || !pod.filters.FilterRow(row).Passed() {
		return nil, 0
	}
	signature := signatureOf(row, pod)
	sequence := known.sequences[signature]
	if sequence == nil {
		sequence = &copySequence{model: row.Node.Kubelet, state: nodefit.New(row.Node, p.alignment), requests: pod.Shape.Requests()}
		known.sequences[signature] = sequence
		known.sequenceSteps++
	}
	limit := model.MaxPods
	if sequence.ended {
		limit = len(sequence.decisions)
	}
	surelyCovered, atMost := row.Totals().Copies(sequence.requests, sequence.model, limit)
	for !sequence.ended && len(sequence.decisions) < atMost {
		if ctx.Err() != nil {
			return nil, 0
		}
		sequence.addCopy(pod, p.clusterResources)
		known.sequenceSteps++
		if sequence.flexible {
			surelyCovered, _ = row.Totals().Copies(sequence.requests, sequence.model, model.MaxPods)
		}
	}
	copies = min(atMost, len(sequence.decisions))
	// Totals that cut a flexible sequence short might have led to other devices.
	cutShort := !sequence.ended || surelyCovered < len(sequence.decisions)
	if surelyCovered < copies || sequence.flexible && cutShort {
		return nil, 0
	}
	return sequence, copies
}

func (s *copySequence) addCopy(pod *podInfo, clusterResources *nodefit.ClusterResources) {
	decision := s.state.Admit(pod.PodSet, clusterResources, kubelet.Options{MorePodsFollow: true, IgnoreTotals: true})
	s.flexible = s.flexible || decision.Flexible
	if decision.Verdict == noFit {
		s.ended = true
		s.state = nodefit.State{}
		return
	}
	if decision.Verdict == fits && s.sure == len(s.decisions) {
		s.sure++
	}
	if decision.Shape != pod.Shape {
		s.requests = slices.Concat(s.requests, decision.Shape.Requests())
	}
	s.state = s.state.After(decision)
	decision.Next = kubelet.PossibleStates{}
	s.decisions = append(s.decisions, decision.Decision)
}

// sequenceReader gives one node the decisions of its signature without making them again. No other pod can follow those.
type sequenceReader struct {
	sequence *copySequence
	node     *candidateNode
	pod      *podInfo
}

// readSequence returns nil for a node whose decisions must be made again.
func (p *planner) readSequence(ctx context.Context, name string, capacity *leafCapacity) *sequenceReader {
	if len(capacity.pod.Requests) > 0 {
		return nil
	}
	row := p.fleet.Row(name)
	sequence, _ := p.sequenceOf(ctx, &row, capacity)
	if sequence == nil {
		return nil
	}
	node := &candidateNode{NodeInfo: p.cluster.NodeInfo(name, row.Node), State: nodefit.TotalsOnly(row.Node)}
	return &sequenceReader{sequence: sequence, node: node, pod: capacity.pod}
}

// next returns the decision on the next copy, and assumes that copy on the node.
func (r *sequenceReader) next() *evaluation {
	decision := r.sequence.decisions[len(r.node.Assumed)]
	decision.Grants = r.node.Node.Kubelet.Renamed(decision.Grants, r.sequence.model)
	e := &evaluation{candidateNode: r.node, Decision: nodefit.Decision{Decision: decision, Shape: r.pod.Shape}}
	after := *r.node
	after.Kubelet.Totals = after.Kubelet.Totals.With(r.pod.Shape)
	after.Assumed = append(after.Assumed, r.pod.PodSet)
	r.node = &after
	return e
}
