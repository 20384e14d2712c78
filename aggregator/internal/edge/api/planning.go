package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// WhatIf implements PlanningService.
func (h Handlers) WhatIf(ctx context.Context, request *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	scenario, err := message.ParseScenario(request)
	if err != nil {
		return nil, grpcError(err)
	}
	services, err := h.queriesAt(ctx, request.GetWorkload().GetOptions().GetAt(), "")
	if err != nil {
		return nil, grpcError(err)
	}
	outcome, err := services.Planning.WhatIf(ctx, scenario)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.Outcome(outcome), nil
}

// MakeRoom implements PlanningService.
func (h Handlers) MakeRoom(ctx context.Context, request *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error) {
	query, err := message.ParseQuery(request.GetRequest())
	if err != nil {
		return nil, grpcError(err)
	}
	if request.GetRequest().GetOptions().GetAt() != "" {
		return nil, status.Error(codes.InvalidArgument, "options.at: room can be made only now")
	}
	permissions := message.ParsePermissions(request.GetPermissions())
	plan, err := h.Services().Planning.MakeRoom(ctx, query, int(request.GetMaxMoves()), permissions...)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.MovePlan(plan), nil
}

// CheckDrain implements PlanningService.
func (h Handlers) CheckDrain(ctx context.Context, request *headroomv1.DrainRequest) (*headroomv1.DrainCheck, error) {
	check, err := h.Services().Planning.CheckDrain(ctx, message.ParseDrainRequest(request))
	if err != nil {
		return nil, grpcError(err)
	}
	return message.DrainCheck(check), nil
}

// Consolidate implements PlanningService.
func (h Handlers) Consolidate(ctx context.Context, request *headroomv1.ConsolidateRequest) (*headroomv1.Consolidation, error) {
	plan, err := h.Services().Planning.Consolidate(ctx, message.ParseConsolidateRequest(request))
	if err != nil {
		return nil, grpcError(err)
	}
	return message.Consolidation(plan), nil
}
