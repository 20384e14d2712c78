package aggregator_test

import (
	"encoding/binary"
	"io"
	"net/http"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// wantLargeReportTaken sends a report that is too large to be received without a reservation.
func (s *server) wantLargeReportTaken() {
	s.t.Helper()
	request := state(1, 1, "large")
	padTo(request.Snapshot, 15<<20)
	response, err := s.report(request)
	if response.GetOutcome() != headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT {
		s.t.Fatalf("a large report got %v, %v", response, err)
	}
}

// stall announces reports of 16 MiB on streams of one connection, and sends none of them.
// The channel gets the status with which each stream ends.
func (s *server) stall(streams int) <-chan string {
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	s.t.Cleanup(transport.CloseIdleConnections)
	ended := make(chan string, streams)
	for range streams {
		body, writer := io.Pipe()
		s.t.Cleanup(func() { writer.Close() })
		request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, "http://"+s.conn.Target()+headroomv1.IngestService_Report_FullMethodName, body)
		request.Header.Set("Content-Type", "application/grpc")
		go func() {
			response, err := transport.RoundTrip(request)
			if err != nil {
				ended <- err.Error()
				return
			}
			response.Body.Close()
			ended <- response.Header.Get("Grpc-Message")
		}()
		_, err := writer.Write(binary.BigEndian.AppendUint32([]byte{0}, 16<<20))
		if err != nil {
			s.t.Fatal(err)
		}
	}
	return ended
}

func TestSlowSenderKeepsNoOneElseWaiting(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	// If each of these got its turn at the budget, a report behind them would be shed long before its own.
	ended := s.stall(100)
	s.wantLargeReportTaken()
	if got := <-ended; got != "the message arrives too slowly" {
		t.Errorf("the first stalled stream ended with %q", got)
	}
}

func TestSmallReportsPassWhileSlowSendersHaveTheWholeBudget(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	for range 50 {
		s.stall(1)
	}
	s.wantOutcome(state(1, 1, "small"), "CURRENT", "small")
	s.wantOutcome(state(1, 1, ""), "CURRENT", "small")
}

func TestIdleStreamsReserveNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	var streams []headroomv1.IngestService_ReportClient
	// One connection has at most 1,024 streams.
	for range 5 {
		conn, err := grpc.NewClient(s.conn.Target(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		for range 1000 {
			stream, err := headroomv1.NewIngestServiceClient(conn).Report(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			streams = append(streams, stream)
		}
	}
	s.wantLargeReportTaken()
	// Reports of one node are committed one at a time, so only the last streams are tried.
	streams = streams[len(streams)-20:]
	for _, stream := range streams {
		if err := stream.Send(state(1, 1, "")); err != nil {
			t.Fatal(err)
		}
	}
	for i, stream := range streams {
		response, err := stream.Recv()
		if response.GetOutcome() != headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT {
			t.Fatalf("the heartbeat of stream %d got %v, %v", i, response, err)
		}
	}
}
