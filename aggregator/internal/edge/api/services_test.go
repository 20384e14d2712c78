package api

import (
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/dbhealth"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/leader"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/aggregator/internal/service/retention"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

// noHistory refuses to read rollups, so a report covers the fleet as it stands.
type noHistory struct{ reports.Store }

func (noHistory) PendingHours(context.Context, time.Time, time.Time) (int, error) {
	return 0, service.ErrRefused
}

// newServices returns the services that the tests of routes reach, for an empty fleet.
func newServices(log *slog.Logger) *ServerServices {
	c := cluster.New(time.Now, time.Minute)
	health := dbhealth.New(time.Now, nil, log)
	return &ServerServices{
		Services: Services{
			Queries:     NewQueries(c),
			Definitions: definitions.New(time.Now, c.Fleet, nil, nil, nil, health),
			Holds:       holds.New(c, nil, nil, health, nil, holds.Quota{}),
			Reports:     reports.New(time.Now, c, noHistory{}, health, retention.New(time.Now, nil, retention.Config{}, log)),
		},
		Cluster:    c,
		Database:   health,
		Elector:    leader.New(nil, nil, log),
		Recorder:   incidents.NewRecorder(time.Now, c, nil, func() {}),
		Scheduling: scheduling.New(c, nil, nil, nil, health),
	}
}
