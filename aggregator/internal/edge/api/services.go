package api

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/classes"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/dbhealth"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/ingest"
	"github.com/headroom/headroom/aggregator/internal/service/leader"
	"github.com/headroom/headroom/aggregator/internal/service/nodes"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
	"github.com/headroom/headroom/aggregator/internal/service/planning"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
	"github.com/headroom/headroom/aggregator/internal/service/topologies"
)

// Queries has the services that need nothing but a cluster. They answer alike for the present and for a past time.
type Queries struct {
	Advice     *advice.Service
	Classes    *classes.Service
	Nodes      *nodes.Service
	Pending    *pending.Service
	Planning   *planning.Service
	Topologies *topologies.Service
}

// NewQueries returns the services that answer from a cluster.
func NewQueries(c *cluster.Cluster) Queries {
	return Queries{
		Advice:     advice.New(c),
		Classes:    classes.New(c),
		Nodes:      nodes.New(c),
		Pending:    pending.New(c),
		Planning:   planning.New(c),
		Topologies: topologies.New(c),
	}
}

// Services has the services behind the unary RPCs.
type Services struct {
	Queries
	Definitions *definitions.Service
	Diagnosis   *diagnosis.Service
	Holds       *holds.Service
	Incidents   *incidents.Service
	NodeRemover *nodes.Remover
	Past        *past.Service
	Reports     *reports.Service
}

// ServerServices adds the services that only a Server uses, for reports, probes and metrics.
type ServerServices struct {
	Services
	Cluster    *cluster.Cluster
	Database   *dbhealth.Monitor
	Elector    *leader.Elector
	Ingest     *ingest.Service
	Recorder   *incidents.Recorder
	Scheduling *scheduling.Service
}

// StoreWarning is empty while Postgres answers and takes writes.
func (s *ServerServices) StoreWarning() string { return message.DatabaseWarning(s.Database.Status()) }

// Ready fails while the server cannot give advice. The warnings name the faults that it can work without.
func (s *ServerServices) Ready(ctx context.Context) (warnings []string, _ error) {
	// A fault of Postgres is only a warning, since every replica would fail alike and advice goes on from memory.
	if warning := message.DatabaseWarning(s.Database.Probe(ctx)); warning != "" {
		warnings = append(warnings, warning)
	}
	failingOptional, err := s.Cluster.Ready()
	for _, watch := range failingOptional {
		warnings = append(warnings, watch.Err().Error())
	}
	return warnings, err
}
