package ui

import (
	"context"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (s *site) holdsPage(ctx context.Context, v *visit) (any, error) {
	return s.holds.ListHolds(ctx, &headroomv1.ListHoldsRequest{Ended: v.Get("ended") != "", PageSize: pageSize, PageToken: v.Get("page")})
}

func (s *site) holdPage(ctx context.Context, v *visit) (any, error) {
	hold, err := s.holds.GetHold(ctx, &headroomv1.GetHoldRequest{Id: v.request.PathValue("name")})
	if err != nil {
		return nil, err
	}
	v.Title = "Hold " + hold.GetId()
	return hold, nil
}
