package synthetic

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Reporter sends one node's reports over one stream, to any of some aggregators.
type Reporter struct {
	Clients []headroomv1.IngestServiceClient
	// Patience is how long a reply may take. It is 20 s when zero, as an exporter's.
	Patience time.Duration
	// Retries counts the attempts that failed.
	Retries int

	stream headroomv1.IngestService_ReportClient
	cancel context.CancelFunc
}

// Tell tries until a report of a state that began at a time is answered, refused for good, or ctx ends.
func (r *Reporter) Tell(ctx context.Context, report *headroomv1.ReportRequest, since time.Time) (*headroomv1.ReportResponse, error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		report.Age = durationpb.New(max(0, time.Since(since)))
		reply, err := r.exchange(ctx, report)
		if err == nil {
			return reply, nil
		}
		r.Close()
		r.Retries++
		if status.Code(err) == codes.InvalidArgument {
			return nil, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w, after %w", ctx.Err(), err)
		}
	}
}

func (r *Reporter) exchange(ctx context.Context, report *headroomv1.ReportRequest) (_ *headroomv1.ReportResponse, err error) {
	opening := r.stream == nil
	if opening {
		ctx, r.cancel = context.WithCancel(ctx)
	}
	defer time.AfterFunc(cmp.Or(r.Patience, 20*time.Second), r.cancel).Stop()
	if opening {
		r.stream, err = r.Clients[rand.IntN(len(r.Clients))].Report(ctx)
		if err != nil {
			return nil, err
		}
	}
	_ = r.stream.Send(report) // Recv has the cause.
	return r.stream.Recv()
}

// Close ends the stream. The next report opens another.
func (r *Reporter) Close() {
	r.stream = nil
	if r.cancel != nil {
		r.cancel()
	}
}
