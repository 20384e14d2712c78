package placement

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// copySequence records the kubelet's decision on each successive copy of a pod.
// It ignores allocatable, so nodes with the same signature can share it.
type copySequence struct {
	// model is the kubelet of the node on which the decisions were made.
	model     *kubelet.Node
	state     nodefit.State
	decisions []kubelet.Decision
	// sure counts the first decisions that have no doubt.
	sure int
	// requests is the most that any copy asks for. dependsOnTotals is set when that may depend on a node's totals.
	requests        []kubelet.Request
	dependsOnTotals bool
	// ended is set once a copy has been refused.
	ended bool
}

func newCopySequence(node *model.Node, pod *workload.PodSet, alignment kubelet.Alignment) *copySequence {
	return &copySequence{model: node.Kubelet, state: nodefit.New(node, alignment), requests: pod.Shape.Requests()}
}

func (s *copySequence) addCopy(pod *workload.PodSet, clusterResources *nodefit.ClusterResources) {
	decision := s.state.Admit(pod, clusterResources, kubelet.Options{MorePodsFollow: true, IgnoreTotals: true})
	s.dependsOnTotals = s.dependsOnTotals || decision.Flexible
	if decision.Verdict == reason.NoFit {
		s.ended = true
		s.state = nodefit.State{}
		return
	}
	if decision.Verdict == reason.Fits && s.sure == len(s.decisions) {
		s.sure++
	}
	if decision.Shape != pod.Shape {
		s.requests = slices.Concat(s.requests, decision.Shape.Requests())
	}
	s.state = s.state.After(decision)
	decision.Next = kubelet.PossibleStates{}
	s.decisions = append(s.decisions, decision.Decision)
}

// sequenceOf returns a node's sequence, and how many of its copies the node's totals allow.
// The sequence is nil if the node must be asked on its own.
func (t *shapeTable) sequenceOf(ctx context.Context, row *index.Row) (_ *copySequence, copies int, _ error) {
	signature := t.signatureOf(row)
	sequence := t.sequences[signature]
	if sequence == nil {
		sequence = newCopySequence(row.Node, t.pod, t.key.alignment)
		t.sequences[signature] = sequence
		t.decisionCount++
	}
	limit := model.MaxPods
	if sequence.ended {
		limit = len(sequence.decisions)
	}
	surelyCovered, atMost := row.Totals().Copies(sequence.requests, sequence.model, limit)
	for !sequence.ended && len(sequence.decisions) < atMost {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		sequence.addCopy(t.pod, t.clusterResources)
		t.decisionCount++
		if sequence.dependsOnTotals {
			surelyCovered, _ = row.Totals().Copies(sequence.requests, sequence.model, model.MaxPods)
		}
	}
	copies = min(atMost, len(sequence.decisions))
	// Totals that cut a flexible sequence short might have led to other devices.
	cutShort := !sequence.ended || surelyCovered < len(sequence.decisions)
	if surelyCovered < copies || sequence.dependsOnTotals && cutShort {
		return nil, 0, nil
	}
	return sequence, copies, nil
}

// CopyCounter counts the copies of one pod that nodes' resource managers admit, whatever the nodes' totals and rules say.
// It is not safe for concurrent use.
type CopyCounter struct {
	pod       *workload.PodSet
	sequences *kubelet.AnswerCache[*copySequence]
}

// NewCopyCounter returns a counter for a pod that asks for no class or claim.
func NewCopyCounter(shape *kubelet.Pod) *CopyCounter {
	return &CopyCounter{pod: &workload.PodSet{Shape: shape}, sequences: kubelet.NewAnswerCache[*copySequence](shape)}
}

// Count returns how many copies a node admits or may admit, up to a limit.
func (c *CopyCounter) Count(node *model.Node, limit int) int {
	sequence := c.sequences.AnswerOnCopies(&node.NUMAFree, func() *copySequence {
		return newCopySequence(node, c.pod, kubelet.Alignment{})
	})
	for !sequence.ended && len(sequence.decisions) < limit {
		sequence.addCopy(c.pod, nil)
	}
	return min(limit, len(sequence.decisions))
}
