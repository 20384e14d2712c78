// Package aggregator keeps a fleet of nodes and advises on it. It answers in
// process from snapshots and files, or serves gRPC and REST from Postgres.
package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/api"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ErrBadInput is wrapped by errors that the caller's files or settings caused.
var ErrBadInput = errors.New("bad input")

// Options configure an Aggregator. The zero value is valid.
type Options struct {
	// StaleAfter is how long an exporter may be silent. It is a minute when zero.
	StaleAfter time.Duration
	// ForgetAfter is how long an exporter may be silent before its node leaves the fleet. It is 24 hours when zero.
	ForgetAfter time.Duration
	// Log is slog's default when nil.
	Log *slog.Logger
}

// Aggregator is one fleet. It is safe for concurrent use.
type Aggregator struct {
	cluster *cluster.Cluster
	// services has no store until Serve replaces it.
	services    atomic.Pointer[api.Services]
	forgetAfter time.Duration
	files       *kube.Files
	log         *slog.Logger
}

// New returns an aggregator with no nodes.
func New(opts Options) *Aggregator {
	c := cluster.New(time.Now, cmp.Or(opts.StaleAfter, time.Minute))
	a := &Aggregator{
		cluster:     c,
		forgetAfter: cmp.Or(opts.ForgetAfter, 24*time.Hour),
		files:       kube.NewFiles(c),
		log:         cmp.Or(opts.Log, slog.Default()),
	}
	a.services.Store(inProcessServices(c))
	return a
}

func (a *Aggregator) handlers() api.Handlers { return api.Handlers{Services: a.services.Load} }

// AddSnapshot adds a node that never goes stale and is not stored. A report
// from an exporter of the same name replaces it.
func (a *Aggregator) AddSnapshot(snapshot *headroomv1.NodeSnapshot) error {
	received, err := nodereport.Check(proto.CloneOf(snapshot))
	if err == nil {
		err = a.cluster.Fleet.AddCapture(received.Report)
	}
	if err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("node %.253q: %w", snapshot.GetName(), err))
	}
	return nil
}

// ApplyReports checks and applies the snapshots or the changes in some reports, without storing them. It leaves in place
// what an exporter has reported to a server. The reports before an error stay applied.
func (a *Aggregator) ApplyReports(reports []*headroomv1.ReportRequest) error {
	batch := a.cluster.Fleet.Batch()
	defer batch.Publish()
	for _, report := range reports {
		var received nodereport.Received
		var err error
		if report.GetSnapshot() != nil {
			received, err = nodereport.Check(proto.CloneOf(report.GetSnapshot()))
		} else {
			received, err = nodereport.Apply(a.cluster.Fleet.Sources(report.GetNode()).Report, report.GetChange())
		}
		if err == nil {
			err = batch.SetReport(received.Report, 0, time.Time{})
		}
		if err != nil {
			return service.Mark(ErrBadInput, fmt.Errorf("node %.253q: %w", report.GetNode(), err))
		}
	}
	return nil
}

// AddObjects adds the Kubernetes objects in YAML or JSON that r holds, as
// kubectl prints them, and Headroom's own. source names r in errors and in the notes, which say
// what was passed over. The objects before an error stay added.
//
// Of two copies of one object, the one with the newer resourceVersion counts. It is an error if they
// differ and neither is newer, unless an earlier call with the same source added the first.
func (a *Aggregator) AddObjects(r io.Reader, source string) (notes []string, err error) {
	notes, err = a.files.Load(r, source)
	return notes, markBadManifest(err)
}

// AddSamples adds made-up nodes, which every answer marks as samples. It
// leaves out any whose name the fleet already has.
func (a *Aggregator) AddSamples() {
	for _, snapshot := range sample.Fleet() {
		if err := a.AddSnapshot(snapshot); err != nil {
			a.log.Warn("leaving out a sample", "error", err)
		}
	}
}

// Fleet answers in process as a server would, with gRPC status errors.
func (a *Aggregator) Fleet() headroomv1.FleetServiceServer { return a.handlers() }

// Advice answers in process as a server would, with gRPC status errors.
func (a *Aggregator) Advice() headroomv1.AdviceServiceServer { return a.handlers() }

// Classes answers in process as a server would, with gRPC status errors.
func (a *Aggregator) Classes() headroomv1.ClassServiceServer { return a.handlers() }

// Topologies answers in process as a server would, with gRPC status errors.
func (a *Aggregator) Topologies() headroomv1.TopologyServiceServer { return a.handlers() }

// Objects answers in process as a server would, with gRPC status errors. It
// stores objects only while Serve runs.
func (a *Aggregator) Objects() headroomv1.ObjectServiceServer { return a.handlers() }

// Holds answers in process as a server would, with gRPC status errors. It
// keeps holds only while Serve runs.
func (a *Aggregator) Holds() headroomv1.HoldServiceServer { return a.handlers() }

// Diagnosis answers in process as a server would, with gRPC status errors. It
// has incidents only while Serve runs.
func (a *Aggregator) Diagnosis() headroomv1.DiagnosisServiceServer { return a.handlers() }

// History answers in process as a server would, with gRPC status errors. It has history only while Serve runs.
func (a *Aggregator) History() headroomv1.HistoryServiceServer { return a.handlers() }

// Reports answers in process as a server would, with gRPC status errors. Unless Serve runs, it reports on one moment.
func (a *Aggregator) Reports() headroomv1.ReportServiceServer { return a.handlers() }

// Planning answers in process as a server would, with gRPC status errors.
func (a *Aggregator) Planning() headroomv1.PlanningServiceServer { return a.handlers() }

// ParseRequest reads the workloads and PlacementRequests of a YAML or JSON
// file as one request. source names the file in errors and in the notes, which
// say what was passed over.
func ParseRequest(file []byte, source string) (_ *headroomv1.PlacementRequest, notes []string, _ error) {
	request, notes, err := manifest.Request(file, source)
	return request, notes, markBadManifest(err)
}

// File is the content of a file, and the name that messages give it.
type File = manifest.File

// Reading is the request that files make, with notes on what was passed over.
type Reading = manifest.Reading

// ParseRequestFiles is ParseRequest for files that are applied together, so that an object of one
// can bear on the pods of another. Workloads that name no namespace get the one given.
// If the reading has files ForFleet, give those to the fleet's ReadManifests for a fuller request.
func ParseRequestFiles(files []File, namespace string) (Reading, error) {
	reading, err := manifest.Read(files, namespace, manifest.Fleet{})
	return reading, markBadManifest(err)
}

func markBadManifest(err error) error {
	if _, bad := errors.AsType[*manifest.Error](err); bad {
		return service.Mark(ErrBadInput, err)
	}
	return err
}
