package ui

import (
	"context"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// makeRoomView has the answer to whichever of the page's two forms was sent.
type makeRoomView struct {
	Classes       []*headroomv1.Class
	Plan          *headroomv1.MovePlan
	Consolidation *headroomv1.Consolidation
}

func (s *site) makeRoomPage(ctx context.Context, v *visit) (any, error) {
	view := &makeRoomView{}
	classes, err := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{})
	if err != nil {
		return view, err
	}
	view.Classes = classes.GetClasses()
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

// optionalNumber returns the number in a field of a form, or 0 if the field is empty.
func optionalNumber(v *visit, field string) (int32, error) {
	text := strings.TrimSpace(v.Get(field))
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 {
		return 0, status.Errorf(codes.InvalidArgument, "%s: %.20q is not a number from 1 up", field, text)
	}
	return int32(number), nil
}
