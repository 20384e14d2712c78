package aggregator

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/samplefleet"
	"github.com/headroom/headroom/aggregator/internal/edge/store"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// sampler plays the exporters of the sample fleet.
type sampler struct {
	*Aggregator
	backend   *backend
	seed      uint64
	sequences map[string]int64
}

func (c ServeConfig) checkSampleFleet() error {
	if c.SampleFleet != nil && (c.DatabaseURL != "" || c.Kubeconfig != "" || c.InCluster) {
		return errors.New("the sample fleet has a database of its own, and goes with neither a database URL nor a cluster")
	}
	return nil
}

// fill gives an empty store the fleet's history. Since the fleet stands still within a step, one look gives each hour's rollups.
func (s *sampler) fill(ctx context.Context, db *store.Store) error {
	shadow := New(Options{Log: s.log})
	for _, a := range []*Aggregator{s.Aggregator, shadow} {
		if _, err := a.AddObjects(strings.NewReader(samplefleet.Definitions), "the sample fleet"); err != nil {
			return err
		}
	}
	_, err := s.AddObjects(strings.NewReader(samplefleet.PendingWork(time.Now())), "the sample fleet's pending work")
	if err != nil {
		return err
	}
	workers, working := errgroup.WithContext(ctx)
	batches := make(chan []history.Entry, 1000)
	moments := make(chan func() ([]capacity.Row, error), 1000)
	workers.Go(func() error { return s.commit(working, db, batches) })
	var rows []capacity.Row
	workers.Go(func() error {
		for moment := range moments {
			more, err := moment()
			rows = append(rows, more...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	var rejections []samplefleet.Rejection
	var running samplefleet.RunningPods
	for step := range samplefleet.Steps(s.seed, time.Now()) {
		running.Follow(step)
		var entries []history.Entry
		entries, err = s.entriesOf(step, shadow.cluster.Fleet.Batch())
		if err != nil || working.Err() != nil {
			break
		}
		batches <- entries
		then := placement.Fleet{Snapshot: shadow.cluster.Fleet.Publish()}
		moments <- func() ([]capacity.Row, error) {
			return s.rollUp(working, db, then, step)
		}
		rejections = append(rejections, step.Rejections...)
	}
	close(batches)
	close(moments)
	if err := errors.Join(err, workers.Wait()); err != nil {
		return err
	}
	if err := s.addPodObjects(&running); err != nil {
		return err
	}
	// These vouch for each node since its last change, as the rollups do.
	var beats []history.Entry
	for name, sequence := range s.sequences {
		if name != samplefleet.Silent {
			beats = append(beats, history.Entry{Record: model.Record{Name: name, Position: model.Position{Epoch: 1, Sequence: sequence}, LastSeen: time.Now()}})
		}
	}
	if _, err := db.Commit(ctx, beats, history.Bounds{StaleAfter: time.Minute}); err != nil {
		return err
	}
	const recent = 40
	var unsaved []*incidents.Unsaved
	for _, rejection := range rejections[max(0, len(rejections)-recent):] {
		incident, err := incidentOf(ctx, rejection)
		if err != nil {
			return err
		}
		unsaved = append(unsaved, incident)
	}
	return errors.Join(db.ImportRollups(ctx, rows, s.backend.retention.GroupLabels()), db.SaveIncidents(ctx, unsaved))
}

// incidentOf gives a made-up rejection the evidence that a real one has: its node, and the advice on that node.
func incidentOf(ctx context.Context, rejection samplefleet.Rejection) (*incidents.Unsaved, error) {
	report, err := nodereport.New(rejection.Node)
	if err != nil {
		return nil, err
	}
	alone := placement.Fleet{Snapshot: cache.SnapshotOfNode(report.Name, model.Sources{Report: report})}
	request, err := placement.NewRequest(alone, placement.QueryFor(rejection.Spec))
	if err != nil {
		return nil, err
	}
	advice, err := placement.Advise(ctx, request)
	if err != nil {
		return nil, err
	}
	return &incidents.Unsaved{
		Incident:   rejection.Incident,
		Spec:       rejection.Spec,
		Advice:     advice,
		NodeBefore: alone.Get(report.Name),
	}, nil
}

func (s *sampler) addPodObjects(running *samplefleet.RunningPods) error {
	objects, err := running.Objects()
	if err != nil {
		return err
	}
	_, err = s.AddObjects(bytes.NewReader(objects), "the sample fleet's pods")
	return err
}

func (s *sampler) entriesOf(step *samplefleet.Step, shadow cache.Writer) (entries []history.Entry, _ error) {
	for _, changed := range step.Changed {
		received, err := nodereport.Check(proto.CloneOf(changed))
		if err == nil {
			err = shadow.SetReport(received.Report, 0, time.Time{})
		}
		if err != nil {
			return nil, err
		}
		name := received.Report.Name
		s.sequences[name]++
		entry := history.Entry{
			Record: model.Record{
				Name:       name,
				Position:   model.Position{Epoch: 1, Sequence: s.sequences[name]},
				ObservedAt: step.Start,
				LastSeen:   step.Start,
			},
			Since:    step.Start,
			Replayed: true,
		}
		edgehistory.SetParts(&entry, received)
		entries = append(entries, entry)
	}
	return entries, nil
}

// rollUp saves the hours by owner of one step, and returns the step's other rollups.
func (s *sampler) rollUp(ctx context.Context, db *store.Store, fleet placement.Fleet, step *samplefleet.Step) ([]capacity.Row, error) {
	labels := s.backend.retention.GroupLabels()
	rollup := &capacity.Rollup{
		Start:       step.Start,
		End:         step.Start.Add(time.Hour),
		Labels:      labels,
		Usage:       step.Usage,
		DeviceUsage: step.DeviceUsage,
		TeamLabels:  capacity.TeamLabels(labels),
	}
	ofFirstHour, err := rollup.Steady(ctx, fleet)
	if err != nil {
		return nil, err
	}
	var hours []time.Time
	var rows []capacity.Row
	for hour := step.Start; hour.Before(step.End); hour = hour.Add(time.Hour) {
		hours = append(hours, hour)
		for _, row := range ofFirstHour {
			row.Start = hour
			rows = append(rows, row)
		}
	}
	return rows, db.SaveHours(ctx, rollup.Hours(), hours...)
}

func (s *sampler) commit(ctx context.Context, db *store.Store, batches <-chan []history.Entry) error {
	for entries := range batches {
		if _, err := db.Commit(ctx, entries, history.Bounds{StaleAfter: time.Minute}); err != nil {
			return err
		}
	}
	return nil
}

// beat sends each node's heartbeat. One that fails leaves its node to go stale, as a real one would.
func (s *sampler) beat(ctx context.Context) {
	var beating sync.WaitGroup
	defer beating.Wait()
	for name, sequence := range s.sequences {
		if name == samplefleet.Silent {
			continue
		}
		now := time.Now().Truncate(time.Microsecond)
		position := model.Position{Epoch: 1, Sequence: sequence}
		heartbeat := history.Entry{Record: model.Record{Name: name, Position: position, LastSeen: now}}
		beating.Go(func() { _, _ = s.backend.Ingest.Submit(ctx, heartbeat, nil) })
	}
}

// start takes the sample hold, and returns a function that sends heartbeats until ctx ends. The backend must be running.
func (s *sampler) start(ctx context.Context) (sendHeartbeats func(), _ error) {
	s.beat(ctx)
	workers := sample.Pod{Namespace: "research", Name: "evaluate", CPUs: 8, MemoryGiB: 64, GPUs: 1}.Spec()
	workers.Count = 4
	request, err := message.ParseHoldRequest(&headroomv1.CreateHoldRequest{
		Id:      "sample-evaluation",
		Owner:   "sample",
		Ttl:     durationpb.New(12 * time.Hour),
		Request: &headroomv1.PlacementRequest{Gangs: []*headroomv1.Gang{{Workers: workers}}},
	})
	if err == nil {
		_, err = s.backend.Holds.CreateHold(ctx, holds.Holder{Name: "sample"}, request)
	}
	return func() {
		for {
			select {
			case <-time.After(10 * time.Second):
				s.beat(ctx)
			case <-ctx.Done():
				return
			}
		}
	}, err
}
