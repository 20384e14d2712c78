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
	Reliability
}

// Compare rebuilds the fleet at two times, which are given as users write them. An empty untilText is the present.
// Unless node is empty, both fleets have only the node of that name. If history began after sinceText, the
// comparison is from when it began.
func (s *Service) Compare(ctx context.Context, sinceText, untilText, node string) (*Comparison, error) {
	if sinceText == "" {
		return nil, service.Mark(service.ErrInvalid, errors.New(`since: missing; give a time such as "2h ago"`))
	}
	since, badSince := s.detailTime(ctx, "since", sinceText)
	reliability := Reliability{Completeness: AllKnown}
	if early, isEarly := errors.AsType[*beforeHistoryError](badSince); isEarly {
		since = early.begins
		badSince = nil
		reliability.warn(BeforeHistory{Begins: early.begins}, PartlyKnown)
	}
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
	comparison := &Comparison{Since: since, Until: until, Before: first.Now(), After: last.Now(), Reliability: reliability}
	isBeforeKnown, badBefore := s.checkKnownAt(ctx, comparison, since, comparison.Before, node)
	isAfterKnown, badAfter := s.checkKnownAt(ctx, comparison, until, comparison.After, node)
	if err := cmp.Or(badBefore, badAfter); err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// A name can have pods or devices without being a member of the fleet.
		wasThere := comparison.Before.Get(name) != nil
		isThere := comparison.After.Get(name) != nil
		// A node that is missing at a time of which nothing is known has not been seen to come or go.
		mayBeMissed := !wasThere && !isBeforeKnown || !isThere && !isAfterKnown
		if (wasThere || isThere) && !mayBeMissed {
			comparison.Names = append(comparison.Names, name)
		}
	}
	return comparison, nil
}

// checkKnownAt reports whether anything is known of the compared nodes at a time, and warns of what is not. fleet is of that time.
func (s *Service) checkKnownAt(ctx context.Context, c *Comparison, t time.Time, fleet placement.Fleet, node string) (bool, error) {
	query := history.CoverageQuery{Since: t, Until: t, StaleAfter: s.cluster.StaleAfter()}
	nodeWasThere := node != "" && fleet.Get(node) != nil
	if nodeWasThere {
		query.Nodes = []string{node}
	}
	coverage, err := s.store.Coverage(ctx, query)
	if err != nil {
		return false, err
	}
	if node != "" && !nodeWasThere {
		// The other nodes were asked about only to tell a gap from a time at which the fleet lacked this node.
		coverage.SilentNodes = nil
		coverage.FailingNodes = nil
	}
	c.addCoverage(coverage)
	return coverage.AnyKnown, nil
}
