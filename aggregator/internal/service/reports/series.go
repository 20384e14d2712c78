package reports

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/when"
)

const (
	defaultSeriesPeriod = 7 * when.Day
	defaultPoints       = 10_000
	maxPoints           = 100_000
	maxFilters          = 1000
)

// SeriesRequest asks for time series. Each field may be empty.
type SeriesRequest struct {
	// The times are text, since a time such as "7d ago" depends on the service's clock.
	Since, Until string
	// GroupBy is "namespace", a group label, or a level of the first topology. It is empty for the whole fleet.
	GroupBy string
	// Resources and Groups select series. An empty list selects all series.
	Resources, Groups []string
	Step              time.Duration
}

// Series has the points of some time series.
type Series struct {
	// Rows has a row for each point, in order of resource, group and time.
	Rows []capacity.Row
	Step time.Duration
	// PendingHours counts the hours whose rollups are still to be made or corrected.
	PendingHours int
	// Sample is set if the fleet has a made-up node.
	Sample bool
}

// GetSeries returns time series. It lengthens their step until the points are few enough.
func (s *Service) GetSeries(ctx context.Context, request SeriesRequest) (*Series, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	now := s.now()
	period, err := requestedPeriod(request.Since, request.Until).parse(now, now, defaultSeriesPeriod)
	if err != nil {
		return nil, err
	}
	request.Resources, err = s.withFullNames(ctx, request.Resources, snapshot)
	if err != nil {
		return nil, err
	}
	query, err := s.seriesQuery(request, s.scopeOf(request.GroupBy, snapshot), period, snapshot)
	if err != nil {
		return nil, err
	}
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	// Pending hours are counted first. Otherwise an hour that is corrected after it was read would be reported as final.
	pending, err := s.store.PendingHours(ctx, period.Since, period.Until)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	rows, step, err := s.readWithinPointLimit(ctx, query)
	if err != nil {
		return nil, err
	}
	if err := s.checkSeriesNames(ctx, request, query.Scope, rows, snapshot); err != nil {
		return nil, err
	}
	return &Series{Rows: rows, Step: step, PendingHours: pending, Sample: isSample(snapshot)}, nil
}

// readWithinPointLimit reads a query's rows, and returns the step that it used. The query's own step may be zero or too short.
func (s *Service) readWithinPointLimit(ctx context.Context, query capacity.Query) ([]capacity.Row, time.Duration, error) {
	seriesCount, err := s.store.CountSeries(ctx, query)
	if err != nil {
		return nil, 0, service.Mark(service.ErrUnavailable, err)
	}
	seriesCount = max(1, seriesCount)
	period := Period{Since: query.Since, Until: query.Until}
	requestedStep := query.Step
	points := maxPoints
	if requestedStep == 0 {
		points = defaultPoints
	}
	for {
		query.Step = max(requestedStep, period.stepFor(points/seriesCount))
		rows, err := s.readRows(ctx, query)
		if !errors.Is(err, errTooManyPoints) || query.Step >= period.length() {
			return rows, query.Step, err
		}
		// The store counts the series of the latest hour only, and earlier hours can have more.
		seriesCount *= 2
	}
}

// seriesQuery checks a request, and returns its query. The query's step is the requested one, rounded up to hours.
// scope is empty if the request's GroupBy names none.
func (s *Service) seriesQuery(request SeriesRequest, scope string, period Period, snapshot cache.Snapshot) (capacity.Query, error) {
	var problem error
	switch {
	case request.Step < 0:
		problem = errors.New("step: negative")
	case len(request.Resources)+len(request.Groups) > maxFilters:
		problem = fmt.Errorf("resources and groups: past the limit of %d", maxFilters)
	case scope == capacity.ScopeFleet && len(request.Groups) > 0:
		problem = errors.New("groups: needs groupBy, which says what they are groups of")
	case scope == "":
		choices := strings.Join(s.seriesGroupings(snapshot), ", ")
		problem = fmt.Errorf("groupBy: %.253q is not one of %s; 'headroom serve --group-label' adds a label", request.GroupBy, choices)
	}
	if problem != nil {
		return capacity.Query{}, service.Mark(service.ErrInvalid, problem)
	}
	for _, name := range slices.Concat(request.Resources, request.Groups) {
		if err := input.CheckText("resources and groups", name); err != nil {
			return capacity.Query{}, err
		}
	}
	var resources []string
	for _, name := range request.Resources {
		resources = append(resources, capacity.Spellings(name)...)
	}
	step := min(request.Step, period.length())
	return capacity.Query{
		Scope:     scope,
		Since:     period.Since,
		Until:     period.Until,
		Resources: resources,
		Names:     request.Groups,
		Step:      (step + time.Hour - 1).Truncate(time.Hour),
		Figures:   capacity.PointFigures,
		Limit:     maxPoints,
	}, nil
}

// seriesGroupings returns what series can be grouped by. The lowest level is left out, since its units are single nodes.
func (s *Service) seriesGroupings(snapshot cache.Snapshot) []string {
	levels := snapshot.Topologies.List()[0].LevelNames()
	return slices.Concat([]string{capacity.ScopeNamespace}, s.retention.GroupLabels(), levels[:len(levels)-1])
}
