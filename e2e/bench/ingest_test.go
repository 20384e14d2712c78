//go:build bench

package bench

import (
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ingest accepts every report of one exporter, and notes when snapshots come.
type ingest struct {
	headroomv1.UnimplementedIngestServiceServer
	address string

	mu       sync.Mutex
	arrivals []arrival
}

type arrival struct {
	at       time.Time
	snapshot *headroomv1.NodeSnapshot
}

func startIngest(t *testing.T) *ingest {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	in := &ingest{address: listener.Addr().String()}
	server := grpc.NewServer()
	headroomv1.RegisterIngestServiceServer(server, in)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return in
}

func (in *ingest) Report(stream headroomv1.IngestService_ReportServer) error {
	var node nodeparts.Node
	for {
		report, err := stream.Recv()
		if err != nil {
			return err
		}
		at := time.Now()
		if report.Snapshot != nil && !report.Replayed {
			node, _ = nodeparts.Split(proto.CloneOf(report.Snapshot))
		}
		if change := report.Change; change != nil {
			isGone := func(part nodeparts.Part) bool { return slices.Contains(change.Removed, part.Digest) }
			node = nodeparts.Node{State: change.State, Parts: append(slices.DeleteFunc(node.Parts, isGone), nodeparts.Added(change)...)}
			report.Snapshot, err = nodeparts.Join(node, proto.Unmarshal)
			if err != nil {
				return err
			}
		}
		if report.Snapshot != nil {
			in.mu.Lock()
			in.arrivals = append(in.arrivals, arrival{at, report.Snapshot})
			in.mu.Unlock()
		}
		if err := stream.Send(&headroomv1.ReportResponse{Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT, Current: report.Position}); err != nil {
			return err
		}
	}
}

func (in *ingest) since(start time.Time) (found []arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, a := range in.arrivals {
		if a.at.After(start) {
			found = append(found, a)
		}
	}
	return found
}

// await returns how long after start the first snapshot came that passes check.
func (in *ingest) await(t *testing.T, start time.Time, check func(*headroomv1.NodeSnapshot) error) (delay time.Duration) {
	t.Helper()
	programs.Eventually(t, func() error {
		err := errors.New("no snapshot has come")
		for _, a := range in.since(start) {
			err = check(a.snapshot)
			if err == nil {
				delay = a.at.Sub(start)
				break
			}
		}
		return err
	})
	return delay
}
