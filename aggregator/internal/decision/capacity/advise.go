package capacity

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ErrBadInput is wrapped by the errors that a scenario or a request has caused.
var ErrBadInput = errors.New("bad input")

type badInputError struct{ error }

func (b badInputError) Unwrap() []error { return []error{ErrBadInput, b.error} }

func badInputf(format string, args ...any) error { return badInputError{fmt.Errorf(format, args...)} }

// withoutSilent removes the stale nodes from a fleet. Advice would put on such a node any pod that fits the empty node.
func withoutSilent(fleet placement.Fleet) (_ placement.Fleet, warnings []string) {
	silent := map[string]*model.Node{}
	for node := range fleet.From("") {
		if node.StaleAt(fleet.StaleBefore) {
			silent[node.Name] = nil
		}
	}
	if len(silent) == 0 {
		return fleet, nil
	}
	fleet.Snapshot = fleet.WithNodes(silent)
	return fleet, []string{fmt.Sprintf("nodes that are left out because their exporters are silent: %d", len(silent))}
}

func advise(ctx context.Context, fleet placement.Fleet, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	checked, err := placement.NewRequest(fleet, request)
	if err != nil {
		return nil, badInputError{err}
	}
	return placement.Advise(ctx, checked)
}

func allPlaced(advice *headroomv1.Advice) bool {
	return advice.GetUnplaced() == 0 && advice.GetVerdict() != headroomv1.Verdict_VERDICT_NO_FIT
}
