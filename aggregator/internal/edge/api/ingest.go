package api

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/wire"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/ingest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// smallReportBytes is a size up to which a report does not wait behind whole snapshots. Heartbeats and most changes are smaller.
const smallReportBytes = 1024

var nodeLimits = wire.Limits{
	"headroom.v1.NodeSnapshot.pods":       {Most: model.MaxPods, Of: "pods for one node"},
	"headroom.v1.NodeSnapshot.devices":    {Most: model.MaxDevices, Of: "devices for one node"},
	"headroom.v1.NodeSnapshot.containers": {Most: model.MaxHostContainers, Of: "containers outside Kubernetes for one node"},
	"headroom.v1.NodeChange.pods":         {Most: model.MaxPods, Of: "pods for one node"},
	"headroom.v1.NodeChange.containers":   {Most: model.MaxHostContainers, Of: "containers outside Kubernetes for one node"},
	"headroom.v1.NodeChange.removed":      {Most: model.MaxPods + model.MaxHostContainers + 1, Of: "parts of one node"},
	"headroom.v1.Machine.numa_nodes":      {Most: model.MaxNUMANodes, Of: "NUMA nodes for one node"},
	"headroom.v1.Machine.cores":           {Most: model.MaxCPUs, Of: "CPUs for one node"},
}

type ingestServer struct {
	headroomv1.UnimplementedIngestServiceServer
	*Server
}

// Report implements IngestService.
func (in ingestServer) Report(stream headroomv1.IngestService_ReportServer) error {
	ended := make(chan error, 1)
	busy := make(chan struct{}, 1)
	// Only this handler's return can end a receive, so a stopping server must not wait in one.
	go func() { ended <- in.receiveReports(stream, busy) }()
	select {
	case err := <-ended:
		return err
	case <-in.stopping:
		busy <- struct{}{}
		return errStopping
	}
}

var errStopping = status.Error(codes.Unavailable, "the aggregator is stopping")

// receiveReports answers a stream's reports. It fills busy while it works on one.
func (in ingestServer) receiveReports(stream headroomv1.IngestService_ReportServer, busy chan struct{}) error {
	for {
		data, release, err := receive(stream.Context(), in.load.reports, checkReportSize)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			in.countShedReport(err)
			return err
		}
		select {
		case busy <- struct{}{}:
		default:
			release()
			return errStopping
		}
		response, err := in.handleReport(stream.Context(), data)
		// A node that does not read its answer must not keep the memory.
		release()
		in.metrics.countReport(response)
		if err == nil {
			err = stream.Send(response)
		}
		<-busy
		if err != nil {
			code := status.Code(err)
			if code == codes.InvalidArgument || code == codes.PermissionDenied {
				in.log.Warn("refused a report", "error", status.Convert(err).Message())
			}
			return err
		}
	}
}

func checkReportSize(size int64) error {
	const most = model.MaxSnapshotBytes + envelopeBytes
	if size > most {
		return status.Errorf(codes.ResourceExhausted,
			"a report of %d bytes is past the limit of %d MiB for a snapshot", size, model.MaxSnapshotBytes>>20)
	}
	return nil
}

// countShedReport counts a report that was refused before it was received. A stream that merely broke had no report.
func (in ingestServer) countShedReport(err error) {
	if status.Code(err) == codes.ResourceExhausted {
		in.metrics.countReport(nil)
	}
}

func (in ingestServer) handleReport(ctx context.Context, data []byte) (_ *headroomv1.ReportResponse, err error) {
	defer in.recoverPanic(headroomv1.IngestService_Report_FullMethodName, &err)
	// A stream outlives the token that opened it.
	caller, err := in.admit(ctx, access.Node)
	if err != nil {
		return nil, err
	}
	received := time.Now()
	if len(data) > smallReportBytes {
		leave, err := in.load.snapshots.enter(ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
	}
	var entry history.Entry
	var report *model.Report
	// Parsing needs a large stack, and a goroutine keeps its stack. This goroutine lasts as long as its exporter's stream.
	var parsing sync.WaitGroup
	parsing.Go(func() {
		defer in.recoverPanic(headroomv1.IngestService_Report_FullMethodName, &err)
		entry, report, err = in.parseReport(ctx, caller, data, received)
	})
	parsing.Wait()
	if errors.Is(err, nodereport.ErrSnapshotNeeded) {
		return message.ReportResponse(ingest.Result{Outcome: ingest.SnapshotNeeded}), nil
	}
	if err != nil {
		return nil, err
	}
	result, err := in.services.Ingest.Submit(ctx, entry, report)
	if err != nil {
		return nil, grpcError(err)
	}
	return message.ReportResponse(result), nil
}

// parseReport decodes and checks a report. Its errors are gRPC statuses, or nodereport.ErrSnapshotNeeded.
func (in ingestServer) parseReport(
	ctx context.Context, caller access.Caller, data []byte, received time.Time,
) (history.Entry, *model.Report, error) {
	if len(data) > smallReportBytes {
		leave, err := in.load.reading.enter(ctx)
		if err != nil {
			return history.Entry{}, nil, err
		}
		defer leave()
	}
	request, err := decodeReport(caller, data)
	if err != nil {
		return history.Entry{}, nil, err
	}
	// Parsing a snapshot is most of a report's cost, so it is skipped while the report could not be stored.
	if err := in.services.Database.CheckStore(); err != nil {
		return history.Entry{}, nil, grpcError(err)
	}
	entry, report, err := message.HistoryEntry(request, in.services.Ingest.Report(request.GetNode()), received)
	if errors.Is(err, nodereport.ErrSnapshotNeeded) {
		in.log.Debug("asking for a whole snapshot", "node", request.GetNode(), "cause", err)
		return history.Entry{}, nil, nodereport.ErrSnapshotNeeded
	}
	return entry, report, grpcError(err)
}

func decodeReport(caller access.Caller, data []byte) (*headroomv1.ReportRequest, error) {
	request := &headroomv1.ReportRequest{}
	if err := wire.Decode(data, request, nodeLimits); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "a report of %s: %v", caller.Name, err)
	}
	if !caller.Reports(request.GetNode()) {
		return nil, status.Errorf(codes.PermissionDenied, "the credential of %s cannot report the node %.253q", caller.Name, request.GetNode())
	}
	return request, grpcError(message.CheckReportRequest(request))
}
