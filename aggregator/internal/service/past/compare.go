package past

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Comparison is the fleet at two times.
type Comparison struct {
	Since, Until  time.Time
	Before, After placement.Fleet
	// Names has the nodes that were in the fleet at either time, in order.
	Names []string
}

// Compare rebuilds the fleet at two times, which are given as users write them. An empty untilText is the present.
// Unless node is empty, both fleets have only the node of that name.
func (s *Service) Compare(ctx context.Context, sinceText, untilText, node string) (*Comparison, error) {
	if sinceText == "" {
		return nil, service.Mark(service.ErrInvalid, errors.New(`since: missing; give a time such as "2h ago"`))
	}
	since, badSince := s.detailTime(ctx, "since", sinceText)
	until, badUntil := s.detailTime(ctx, "until", untilText)
	if err := cmp.Or(badSince, badUntil, input.CheckText("node", node), checkPeriod(since, until)); err != nil {
		return nil, err
	}
	first, err := s.Replay(ctx, history.Replay{Node: node, Start: since, End: since})
	if err != nil {
		return nil, err
	}
	last, err := s.Replay(ctx, history.Replay{Node: node, Start: until, End: until})
	if err != nil {
		return nil, err
	}
	names := slices.Concat(first.Fleet.Names(), last.Fleet.Names())
	if node != "" && len(names) == 0 {
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("the fleet had no node %.253q at either time", node))
	}
	comparison := &Comparison{Since: since, Until: until, Before: first.Now(), After: last.Now()}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// A name can have pods or devices without being a member of the fleet.
		if comparison.Before.Get(name) != nil || comparison.After.Get(name) != nil {
			comparison.Names = append(comparison.Names, name)
		}
	}
	return comparison, nil
}
