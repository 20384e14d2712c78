package ui

import (
	"context"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (s *site) pendingPage(ctx context.Context, v *visit) (any, error) {
	list, err := s.diagnosis.ListPending(ctx, &headroomv1.ListPendingRequest{Namespace: strings.TrimSpace(v.Get("namespace")), Limit: pageSize})
	v.warn(list.GetWarnings())
	return list, err
}
