package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/when"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultPoints = 10_000
	maxPoints     = 100_000
	maxFilters    = 1000
	longestPeriod = 100 * 365 * when.Day
)

// period is from and to whole hours.
type period struct{ since, until time.Time }

func (p period) length() time.Duration { return p.until.Sub(p.since) }

// periodOf widens a request's to whole hours. prefix begins the names of its fields.
func periodOf(prefix, since, until string, end time.Time, length time.Duration) (p period, err error) {
	field := func(name string) string {
		return prefix + map[bool]string{true: name, false: strings.ToUpper(name[:1]) + name[1:]}[prefix == ""]
	}
	now := time.Now()
	p.until, err = timeOf(field("until"), until, now, end)
	if err != nil {
		return p, err
	}
	if p.until.After(now) {
		p.until = now
	}
	p.since, err = timeOf(field("since"), since, now, p.until.Add(-length))
	if err != nil {
		return p, err
	}
	if !p.since.Before(p.until) || p.length() > longestPeriod {
		return p, Mark(ErrInvalid, fmt.Errorf("%s: %s must lie before %s, by at most 100 years", field("since"), stamp(p.since), stamp(p.until)))
	}
	return period{p.since.Truncate(time.Hour), p.until.Add(time.Hour - time.Nanosecond).Truncate(time.Hour)}, nil
}

// stepFor returns a round one that makes at most so many steps of a period.
func (p period) stepFor(steps int) time.Duration {
	least := p.length() / time.Duration(max(1, steps))
	for _, hours := range []time.Duration{1, 2, 3, 6, 12} {
		if hours*time.Hour >= least {
			return hours * time.Hour
		}
	}
	return (least + when.Day - 1).Truncate(when.Day)
}

// scopeOf returns that of the rollups which a name groups by, or nothing if there are none.
func (s *Service) scopeOf(groupBy string, view cache.Snapshot) string {
	label := strings.TrimPrefix(groupBy, capacity.ScopeLabel)
	level := strings.TrimPrefix(groupBy, capacity.ScopeLevel)
	topology := view.Topologies.List()[0]
	switch depth := topology.Depth(level); {
	case groupBy == "":
		return capacity.ScopeFleet
	case groupBy == capacity.ScopeNamespace:
		return groupBy
	case slices.Contains(s.GroupLabels(), label):
		return capacity.ScopeLabel + label
	case depth > 0 && depth < len(topology.Levels):
		return capacity.ScopeLevel + topology.Levels[depth-1].Name
	}
	return ""
}

func isSample(view cache.Snapshot) bool {
	for node := range view.From("") {
		if node.Sample {
			return true
		}
	}
	return false
}

// GetSeries coarsens its steps until the points are few enough.
func (s *Service) GetSeries(ctx context.Context, request *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error) {
	view := s.Fleet.Snapshot()
	p, err := periodOf("", request.GetSince(), request.GetUntil(), time.Now(), 7*when.Day)
	if err != nil {
		return nil, err
	}
	q, err := s.seriesQuery(request, p, view)
	err = cmp.Or(err, s.checkStore())
	if err != nil {
		return nil, err
	}
	// This comes first, or an hour could be corrected after it was read and pass for settled.
	pending, err := s.store.PendingHours(ctx, p.since, p.until)
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	count, err := s.store.CountSeries(ctx, q)
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	var rows []capacity.Row
	for asked := q.Step; ; count *= 2 {
		q.Step = max(asked, p.stepFor(q.Limit/max(1, count)))
		if asked == 0 {
			q.Step = p.stepFor(defaultPoints / max(1, count))
		}
		rows, err = s.seriesRows(ctx, q)
		if !errors.Is(err, errTooManyPoints) || q.Step >= p.length() {
			break
		}
		count = max(1, count)
	}
	if err != nil {
		return nil, err
	}
	err = s.checkSeriesNames(ctx, request, q.Scope, rows, view)
	if err != nil {
		return nil, err
	}
	return &headroomv1.GetSeriesResponse{
		Series:       capacity.Series(rows, q.Step),
		Step:         durationpb.New(q.Step),
		PendingHours: int32(pending),
		Sample:       isSample(view),
	}, nil
}

func (s *Service) seriesQuery(request *headroomv1.GetSeriesRequest, p period, view cache.Snapshot) (capacity.Query, error) {
	step := min(request.GetStep().AsDuration(), p.length())
	q := capacity.Query{
		Scope:   s.scopeOf(request.GetGroupBy(), view),
		Since:   p.since,
		Until:   p.until,
		Names:   request.GetGroups(),
		Step:    (step + time.Hour - 1).Truncate(time.Hour),
		Figures: capacity.PointFigures,
		Limit:   maxPoints,
	}
	switch {
	case s.store == nil:
		return q, errNoHistory
	case step < 0:
		return q, Mark(ErrInvalid, errors.New("step: negative"))
	case len(request.GetResources())+len(q.Names) > maxFilters:
		return q, Mark(ErrInvalid, fmt.Errorf("resources and groups: past the limit of %d", maxFilters))
	case q.Scope == capacity.ScopeFleet && len(q.Names) > 0:
		return q, Mark(ErrInvalid, errors.New("groups: needs groupBy, which says what they are groups of"))
	case q.Scope == "":
		choices := append([]string{capacity.ScopeNamespace}, s.GroupLabels()...)
		levels := view.Topologies.List()[0].LevelNames()
		choices = append(choices, levels[:len(levels)-1]...)
		return q, Mark(ErrInvalid, fmt.Errorf("groupBy: %.253q is not one of %s; 'headroom serve --group-label' adds a label", request.GetGroupBy(), strings.Join(choices, ", ")))
	}
	var err error
	for _, name := range slices.Concat(request.GetResources(), q.Names) {
		err = cmp.Or(err, checkText("resources and groups", name))
	}
	for _, name := range request.GetResources() {
		q.Resources = append(q.Resources, capacity.Spellings(name)...)
	}
	return q, err
}

var errTooManyPoints = Mark(ErrInvalid, fmt.Errorf("the answer would be past the limit of %d points; ask for fewer resources or groups", maxPoints))

func (s *Service) rollups(ctx context.Context, q capacity.Query) ([]capacity.Row, error) {
	q.Limit++
	rows, err := s.store.Rollups(ctx, q)
	if len(rows) == q.Limit {
		return nil, errTooManyPoints
	}
	return rows, Mark(ErrUnavailable, err)
}

// seriesRows counts a namespace as having nothing while the fleet reported and it did not appear.
func (s *Service) seriesRows(ctx context.Context, q capacity.Query) ([]capacity.Row, error) {
	rows, err := s.rollups(ctx, q)
	if err != nil || q.Scope != capacity.ScopeNamespace {
		return rows, err
	}
	q.Scope = capacity.ScopeFleet
	q.Resources = []string{capacity.Nodes}
	q.Names = nil
	whole, err := s.rollups(ctx, q)
	if len(capacity.ByKey(rows))*len(whole) > q.Limit {
		return nil, errTooManyPoints
	}
	return capacity.OverFleetsTime(rows, whole), err
}
