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

// sequenceOf returns the sequence of a node's signature, which may have no copy yet.
func (t *shapeTable) sequenceOf(row *index.Row) *copySequence {
	signature := t.signatureOf(row)
	sequence := t.sequences[signature]
	if sequence == nil {
		sequence = newCopySequence(row.Node, t.pod, t.key.alignment)
		t.sequences[signature] = sequence
		t.decisionCount++
	}
	return sequence
}

// countCopies returns how many copies a node's resource managers and totals allow.
func (t *shapeTable) countCopies(ctx context.Context, row *index.Row) (copyCount, error) {
	if !t.canShareByNUMAFree(row) || len(t.pod.Unknowns) > 0 {
		return t.countBySequence(ctx, row)
	}
	// Most nodes take only a few copies, and their totals cover those.
	const fewCopies = 16
	copies, known := t.freeReader.Copies(&row.NUMAFree, fewCopies)
	if !known {
		return t.countBySequence(ctx, row)
	}
	covered, _ := row.Totals().Copies(t.pod.Shape.Requests(), nil, copies)
	if copies < fewCopies && covered == copies {
		return copyCount{sure: int32(copies), possible: int32(copies)}, nil
	}
	surelyCovered, atMost := row.Totals().Copies(t.pod.Shape.Requests(), row.NUMAFree.Kubelet(), model.MaxPods)
	copies, _ = t.freeReader.Copies(&row.NUMAFree, atMost)
	return copyCount{sure: int32(copies), possible: int32(copies), individual: surelyCovered < copies}, nil
}

// countBySequence is countCopies for a node on which only the full model of the kubelet can tell.
func (t *shapeTable) countBySequence(ctx context.Context, row *index.Row) (copyCount, error) {
	sequence := t.sequenceOf(row)
	limit := model.MaxPods
	if sequence.ended {
		limit = len(sequence.decisions)
	}
	surelyCovered, atMost := row.Totals().Copies(sequence.requests, sequence.model, limit)
	for !sequence.ended && len(sequence.decisions) < atMost {
		if err := ctx.Err(); err != nil {
			return copyCount{}, err
		}
		sequence.addCopy(t.pod, t.clusterResources)
		t.decisionCount++
		if sequence.dependsOnTotals {
			surelyCovered, _ = row.Totals().Copies(sequence.requests, sequence.model, model.MaxPods)
		}
	}
	copies := min(atMost, len(sequence.decisions))
	// Totals that cut a flexible sequence short might have led to other devices.
	cutShort := !sequence.ended || surelyCovered < len(sequence.decisions)
	if surelyCovered < copies || sequence.dependsOnTotals && cutShort {
		return copyCount{individual: true}, nil
	}
	return copyCount{sure: int32(min(copies, sequence.sure)), possible: int32(copies)}, nil
}
