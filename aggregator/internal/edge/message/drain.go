package message

import (
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ParseDrainRequest converts a question about a drain or an outage.
func ParseDrainRequest(m *headroomv1.DrainRequest) whatif.DrainQuery {
	return whatif.DrainQuery{
		Nodes:        parseNodeSelection(m.GetNodes()),
		Outage:       m.GetOutage(),
		Batches:      m.GetBatches(),
		MaxBatchSize: int(m.GetMaxBatchSize()),
		Permissions:  ParsePermissions(m.GetPermissions()),
	}
}

// DrainCheck converts the answer to a question about a drain or an outage.
func DrainCheck(check *whatif.DrainCheck) *headroomv1.DrainCheck {
	m := &headroomv1.DrainCheck{
		Verdict:    headroomv1.Verdict(check.Verdict),
		Nodes:      check.Nodes,
		Findings:   drainFindings(check.Findings),
		Moves:      moves(check.Moves),
		Rejections: rejections(check.Rejections),
		LeftOut:    check.LeftOut,
		Warnings:   wording.Warnings(check.Warnings),
	}
	for _, batch := range check.Batches {
		m.Batches = append(m.Batches, &headroomv1.DrainBatch{Nodes: batch.Nodes, Pods: int32(batch.Pods), WaitsFor: batch.WaitsFor})
	}
	return m
}

func drainFindings(list []reason.DrainFinding) []*headroomv1.DrainFinding {
	var converted []*headroomv1.DrainFinding
	for _, finding := range list {
		converted = append(converted, &headroomv1.DrainFinding{
			Kind:    headroomv1.DrainFindingKind(finding.Kind),
			Effect:  headroomv1.DrainEffect(finding.Effect),
			Subject: finding.Subject,
			Pods:    finding.Pods,
			Nodes:   finding.Nodes,
			Message: wording.DrainFinding(finding),
		})
	}
	return converted
}
