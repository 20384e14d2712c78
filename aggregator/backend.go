package aggregator

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/api"
	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/store"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/dbhealth"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/ingest"
	"github.com/headroom/headroom/aggregator/internal/service/leader"
	"github.com/headroom/headroom/aggregator/internal/service/nodes"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/service/replica"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/aggregator/internal/service/retention"
	"github.com/headroom/headroom/aggregator/internal/service/rollups"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const unwatchedHint = "the aggregator watches no cluster; start it with --kubeconfig"

// backend is the services of an aggregator that serves from Postgres.
type backend struct {
	api.ServerServices
	db          *store.Store
	log         *slog.Logger
	forgetAfter time.Duration

	replica   *replica.Replica
	retention *retention.Service
	retirer   *nodes.Retirer
	tracker   *holds.Tracker
}

// newBackend connects the services to each other and to Postgres. It reads nothing and starts nothing.
func (a *Aggregator) newBackend(db *store.Store, settings history.Settings, quota holds.Quota) *backend {
	c := a.cluster
	b := &backend{db: db, log: a.log, forgetAfter: a.forgetAfter}
	b.Cluster = c
	b.Queries = api.NewQueries(c)

	b.Database = dbhealth.New(time.Now, db, a.log)
	b.retention = retention.New(time.Now, db, retention.Config{
		Chosen:             settings,
		DefaultGroupLabels: DefaultGroupLabels(),
		StaleAfter:         c.StaleAfter(),
	}, a.log)
	b.replica = replica.New(time.Now, c, db, b.retention, a.log)
	b.Elector = leader.New(db, b.replica, a.log)

	b.Ingest = ingest.New(time.Now, c.Fleet, db, b.replica, b.Database, b.retention)
	b.Definitions = definitions.New(time.Now, c.Fleet, db, db, b.replica, b.Database)
	b.NodeRemover = nodes.NewRemover(time.Now, c, db, b.replica, b.Database, b.retention)
	b.retirer = nodes.NewRetirer(time.Now, c, db, b.retention, b.replica.Wake)

	b.tracker = holds.NewTracker(time.Now, c, db, b.replica, b.Database, wording.LostPlace)
	b.replica.Reloading.Subscribe(b.tracker.DropChangesToLostHolds)
	b.Holds = holds.New(c, db, b.replica, b.Database, b.tracker, quota)
	b.Scheduling = scheduling.New(c, db, b.Holds, b.replica, b.Database)

	b.Recorder = incidents.NewRecorder(time.Now, c, db, b.replica.Wake)
	b.Incidents = incidents.New(db, b.Database)
	b.Diagnosis = diagnosis.New(c, db, b.Database, unwatchedHint)
	b.Past = past.New(time.Now, c, db, edgehistory.NewReplayer(db, kube.ReadObject), b.Database, b.retention)
	b.Reports = reports.New(time.Now, c, db, b.Database, b.retention)
	return b
}

// restore stores the chosen history settings, and loads what Postgres has into the fleet.
func (b *backend) restore(ctx context.Context) error {
	err := b.retention.SaveChosenSettings(ctx)
	if errors.Is(err, service.ErrInvalid) {
		return service.Mark(ErrBadInput, err)
	}
	if err != nil {
		return err
	}
	return b.replica.CatchUp(ctx)
}

// run does the services' background work until ctx ends. Call it once, after restore.
// Each of the extra duties runs for as long as this aggregator leads.
func (b *backend) run(ctx context.Context, extraDuties ...func(context.Context)) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { b.Ingest.Run(ctx) })
	running.Go(func() { b.tracker.Run(ctx, b.log, b.Elector.Leading) })
	running.Go(func() { b.Elector.Run(ctx, append(b.leaderDuties(), extraDuties...)...) })
	running.Go(func() { b.retention.Follow(ctx, b.replica.Reloads) })
	running.Go(func() { b.Database.WatchWrites(ctx) })
	running.Go(func() { b.Recorder.Run(ctx) })
	b.replica.Run(ctx, b.Database, replica.Round{
		Prepare: b.tracker.SettleChangedNodes,
		Saves:   []replica.SaveFunc{b.tracker.SaveFinished, b.retirer.Save, b.Recorder.Save},
		Tidy: func() {
			b.retirer.Tidy()
			b.tracker.ForgetOldGrants()
		},
	})
}

// leaderDuties returns the work that only the leader does. Each duty starts without state when it is called.
func (b *backend) leaderDuties() []func(context.Context) {
	return []func(context.Context){
		func(ctx context.Context) { rollups.New(time.Now, b.Cluster, b.db, b.Past, b.retention).Run(ctx, b.log) },
		func(ctx context.Context) { past.RecordCluster(ctx, time.Now, b.Cluster, b.db, b.log) },
		func(ctx context.Context) { b.retirer.ForgetSilent(ctx, b.log, b.forgetAfter, b.Database.StoreFault) },
		func(ctx context.Context) { b.Pending.RecordDemand(ctx, b.db, b.log) },
		b.retention.PruneRegularly,
	}
}
