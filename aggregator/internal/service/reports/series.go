package reports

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
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/when"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultPoints = 10_000
	maxPoints     = 100_000
	maxFilters    = 1000
)

// GetSeries returns time series. It lengthens their step until the points are few enough.
func (s *Service) GetSeries(ctx context.Context, request *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	p, err := periodOf(s.now(), "", request.GetSince(), request.GetUntil(), s.now(), 7*when.Day)
	if err != nil {
		return nil, err
	}
	q, err := s.seriesQuery(request, p, snapshot)
	err = cmp.Or(err, s.health.CheckStore())
	if err != nil {
		return nil, err
	}
	// Pending hours are counted first. Otherwise an hour that is corrected after it was read would be reported as final.
	pending, err := s.store.PendingHours(ctx, p.since, p.until)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	count, err := s.store.CountSeries(ctx, q)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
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
	err = s.checkSeriesNames(ctx, request, q.Scope, rows, snapshot)
	if err != nil {
		return nil, err
	}
	return &headroomv1.GetSeriesResponse{
		Series:       capacity.Series(rows, q.Step),
		Step:         durationpb.New(q.Step),
		PendingHours: int32(pending),
		Sample:       isSample(snapshot),
	}, nil
}

func (s *Service) seriesQuery(request *headroomv1.GetSeriesRequest, p period, snapshot cache.Snapshot) (capacity.Query, error) {
	step := min(request.GetStep().AsDuration(), p.length())
	q := capacity.Query{
		Scope:   s.scopeOf(request.GetGroupBy(), snapshot),
		Since:   p.since,
		Until:   p.until,
		Names:   request.GetGroups(),
		Step:    (step + time.Hour - 1).Truncate(time.Hour),
		Figures: capacity.PointFigures,
		Limit:   maxPoints,
	}
	switch {
	case step < 0:
		return q, service.Mark(service.ErrInvalid, errors.New("step: negative"))
	case len(request.GetResources())+len(q.Names) > maxFilters:
		return q, service.Mark(service.ErrInvalid, fmt.Errorf("resources and groups: past the limit of %d", maxFilters))
	case q.Scope == capacity.ScopeFleet && len(q.Names) > 0:
		return q, service.Mark(service.ErrInvalid, errors.New("groups: needs groupBy, which says what they are groups of"))
	case q.Scope == "":
		choices := append([]string{capacity.ScopeNamespace}, s.retention.GroupLabels()...)
		levels := snapshot.Topologies.List()[0].LevelNames()
		choices = append(choices, levels[:len(levels)-1]...)
		return q, service.Mark(service.ErrInvalid, fmt.Errorf("groupBy: %.253q is not one of %s; 'headroom serve --group-label' adds a label", request.GetGroupBy(), strings.Join(choices, ", ")))
	}
	var err error
	for _, name := range slices.Concat(request.GetResources(), q.Names) {
		err = cmp.Or(err, input.CheckText("resources and groups", name))
	}
	for _, name := range request.GetResources() {
		q.Resources = append(q.Resources, capacity.Spellings(name)...)
	}
	return q, err
}
