package message

import (
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ParsePermissions converts the harm that a caller accepts. m may be nil.
func ParsePermissions(m *headroomv1.Permissions) whatif.Permissions {
	var permissions whatif.Permissions
	if m.GetForce() {
		permissions = append(permissions, whatif.MayDeleteUnownedPods)
	}
	if m.GetDeleteEmptydirData() {
		permissions = append(permissions, whatif.MayDeleteLocalData)
	}
	if m.GetRestartGangs() {
		permissions = append(permissions, whatif.MayRestartGangs)
	}
	if m.GetMoveHigherPriority() {
		permissions = append(permissions, whatif.MayMoveHigherPriority)
	}
	return permissions
}

// MovePlan converts the answer to a request to make room.
func MovePlan(plan *whatif.MovePlan) *headroomv1.MovePlan {
	return &headroomv1.MovePlan{
		Advice:      Advice(plan.Advice),
		Moves:       moves(plan.Moves),
		AlsoStopped: plan.AlsoStopped,
		Warnings:    wording.Warnings(plan.Warnings),
	}
}

func moves(list []whatif.Move) []*headroomv1.Move {
	var converted []*headroomv1.Move
	for _, move := range list {
		namespace, name, _ := strings.Cut(move.Pod.Name, "/")
		converted = append(converted, &headroomv1.Move{
			Namespace: namespace,
			Pod:       name,
			Workload:  move.Pod.Workload,
			From:      move.From,
			To:        move.To,
			Priority:  move.Pod.Priority,
			Gang:      move.Pod.Disruption.Gang,
		})
	}
	return converted
}

// ParseConsolidateRequest converts a request to empty nodes or units.
func ParseConsolidateRequest(m *headroomv1.ConsolidateRequest) whatif.ConsolidationQuery {
	return whatif.ConsolidationQuery{
		Nodes:       parseNodeSelection(m.GetNodes()),
		Level:       m.GetLevel(),
		Count:       int(m.GetCount()),
		MaxMoves:    int(m.GetMaxMoves()),
		Permissions: ParsePermissions(m.GetPermissions()),
	}
}

// Consolidation converts the answer to a request to empty nodes or units.
func Consolidation(plan *whatif.Consolidation) *headroomv1.Consolidation {
	return &headroomv1.Consolidation{
		Verdict:     headroomv1.Verdict(plan.Verdict),
		Freed:       plan.Freed,
		Moves:       moves(plan.Moves),
		AlsoStopped: plan.AlsoStopped,
		EmptyBefore: int32(plan.EmptyBefore),
		Gains:       capacityChanges(plan.Gains),
		Warnings:    wording.Warnings(plan.Warnings),
	}
}
