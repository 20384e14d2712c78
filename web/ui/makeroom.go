package ui

import (
	"context"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// makeRoomView has the answer to whichever of the page's two forms was sent.
type makeRoomView struct {
	podForm
	Plan          *headroomv1.MovePlan
	Consolidation *headroomv1.Consolidation
}

func (s *site) makeRoomPage(ctx context.Context, v *visit) (any, error) {
	form, err := s.podForm(ctx)
	view := &makeRoomView{podForm: form}
	if err != nil {
		return view, err
	}
	moves, err := optionalNumber(v, "moves")
	if err != nil {
		return view, err
	}
	switch {
	case v.Query.Has("cpus"):
		view.Plan, err = s.makeRoom(ctx, v, moves)
	case v.Query.Has("level"):
		view.Consolidation, err = s.consolidate(ctx, v, moves)
	}
	return view, err
}

func (s *site) makeRoom(ctx context.Context, v *visit, moves int32) (*headroomv1.MovePlan, error) {
	request, err := requestOf(v, nil)
	if err != nil {
		return nil, err
	}
	return s.planning.MakeRoom(ctx, &headroomv1.MakeRoomRequest{Request: request, MaxMoves: moves, Permissions: permissionsOf(v)})
}

func (s *site) consolidate(ctx context.Context, v *visit, moves int32) (*headroomv1.Consolidation, error) {
	count, err := optionalNumber(v, "empty")
	if err != nil {
		return nil, err
	}
	return s.planning.Consolidate(ctx, &headroomv1.ConsolidateRequest{
		Nodes:       selectionOf(v),
		Level:       strings.TrimSpace(v.Get("level")),
		Count:       count,
		MaxMoves:    moves,
		Permissions: permissionsOf(v),
	})
}
