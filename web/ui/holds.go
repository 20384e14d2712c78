package ui

import (
	"context"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (s *site) holdsPage(ctx context.Context, v *visit) (any, error) {
	return s.holds.ListHolds(ctx, &headroomv1.ListHoldsRequest{Ended: v.Get("ended") != "", PageSize: pageSize, PageToken: v.Get("page")})
}

type holdView struct{ *headroomv1.Hold }

func (s *site) holdPage(ctx context.Context, v *visit) (any, error) {
	hold, err := s.holds.GetHold(ctx, &headroomv1.GetHoldRequest{Id: v.request.PathValue("name")})
	if err != nil {
		return nil, err
	}
	v.Title = "Hold " + hold.GetId()
	return holdView{hold}, nil
}

// PodOf returns the pod of a lost place with its namespace, which only the hold's advice has.
func (h holdView) PodOf(place *headroomv1.LostPlace) string {
	for _, placement := range h.GetAdvice().GetPlacements() {
		if placement.GetPod() == place.GetPod() && placement.GetNode() == place.GetNode() {
			return figure.PodName(placement.GetNamespace(), placement.GetPod())
		}
	}
	return place.GetPod()
}
