package whatif

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// ErrBadInput is wrapped by the errors that a scenario or a request has caused.
var ErrBadInput = errors.New("bad input")

type badInputError struct{ error }

func (b badInputError) Unwrap() []error { return []error{ErrBadInput, b.error} }

func badInputf(format string, args ...any) error { return badInputError{fmt.Errorf(format, args...)} }

// withoutSilent removes the stale nodes from a fleet. Advice would put on such a node any pod that fits the empty node.
func withoutSilent(fleet placement.Fleet) (_ placement.Fleet, _ []reason.Warning) {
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
	return fleet, []reason.Warning{reason.SilentNodesLeftOut{Nodes: len(silent)}}
}

func advise(ctx context.Context, fleet placement.Fleet, query placement.Query) (*placement.Advice, error) {
	request, err := placement.NewRequest(fleet, query)
	if err != nil {
		return nil, badInputError{err}
	}
	return placement.Advise(ctx, request)
}
