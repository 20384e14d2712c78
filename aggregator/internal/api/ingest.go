package api

import (
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type ingest struct {
	headroomv1.UnimplementedIngestServiceServer
	*Server
}

// Report implements IngestService.
func (in ingest) Report(stream headroomv1.IngestService_ReportServer) (err error) {
	defer in.recoverPanic(headroomv1.IngestService_Report_FullMethodName, &err)
	ctx := stream.Context()
	reports, ended := make(chan *headroomv1.ReportRequest), make(chan error, 1)
	// Only this handler's return can end a Recv, so a stopping server must not wait in one.
	go func() {
		for {
			report, err := stream.Recv()
			if err != nil {
				ended <- err
				return
			}
			select {
			case reports <- report:
			case <-ctx.Done():
				ended <- ctx.Err()
				return
			}
		}
	}()
	for {
		select {
		case <-in.stopping:
			return status.Error(codes.Unavailable, "the aggregator is stopping")
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		case report := <-reports:
			response, err := answer(in.service.Report(ctx, report))
			in.metrics.countReport(response)
			if err != nil {
				if ctx.Err() == nil {
					in.log.Warn("refused a report", "error", status.Convert(err).Message())
				}
				return err
			}
			if err := stream.Send(response); err != nil {
				return err
			}
		}
	}
}
