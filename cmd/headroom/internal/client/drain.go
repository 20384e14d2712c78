package client

import (
	"context"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CheckDrain asks what a drain or an outage of some nodes would do.
func (c *Client) CheckDrain(ctx context.Context, request *headroomv1.DrainRequest) (*headroomv1.DrainCheck, error) {
	check := &headroomv1.DrainCheck{}
	return check, c.post(ctx, "/v1/drain-check", request, check)
}

// Consolidate looks for pods to move so that whole nodes or units are empty.
func (c *Client) Consolidate(ctx context.Context, request *headroomv1.ConsolidateRequest) (*headroomv1.Consolidation, error) {
	plan := &headroomv1.Consolidation{}
	return plan, c.post(ctx, "/v1/consolidate", request, plan)
}
