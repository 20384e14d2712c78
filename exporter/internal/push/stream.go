package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxMessageBytes = 16 << 20
	// replyTimeout leaves time to reconnect before a node turns stale.
	replyTimeout = 20 * time.Second
)

var errNoReply = fmt.Errorf("no reply in %v", replyTimeout)

// stream is one Report call on a connection of its own. A fresh connection for
// each attempt looks the name up again, gets away from a hung replica, and
// keeps gRPC's own backoff from adding to ours.
type stream struct {
	// ctx is cancelled, with the cause, when the stream fails or is closed.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	conn     *grpc.ClientConn
	call     headroomv1.IngestService_ReportClient
	replies  chan *headroomv1.ReportResponse
	receiver sync.WaitGroup
}

func openStream(ctx context.Context, config Config, options []grpc.DialOption) (*stream, error) {
	transport := insecure.NewCredentials()
	if config.Credentials != nil {
		secure, token, err := config.Credentials()
		if err != nil {
			return nil, err
		}
		if secure != nil {
			transport = credentials.NewTLS(secure)
		}
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
		}
	}
	conn, err := grpc.NewClient("passthrough:///"+config.Address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallSendMsgSize(maxMessageBytes)),
		grpc.WithDisableRetry(),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	s := &stream{conn: conn, replies: make(chan *headroomv1.ReportResponse)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	defer s.startReplyTimer().Stop()
	s.call, err = headroomv1.NewIngestServiceClient(conn).Report(s.ctx)
	if err != nil {
		s.cancel(err)
		s.close()
		return nil, context.Cause(s.ctx)
	}
	s.receiver.Go(s.receive)
	return s, nil
}

func (s *stream) startReplyTimer() *time.Timer {
	return time.AfterFunc(replyTimeout, func() { s.cancel(errNoReply) })
}

// receive runs between reports too, so that a lost aggregator is noticed at once.
func (s *stream) receive() {
	for {
		reply, err := s.call.Recv()
		if errors.Is(err, io.EOF) {
			err = errors.New("the aggregator ended the stream")
		}
		if err != nil {
			s.cancel(err)
			return
		}
		select {
		case s.replies <- reply:
		case <-s.ctx.Done():
			return
		}
	}
}

// exchange sends one report and waits for its reply.
func (s *stream) exchange(report *headroomv1.ReportRequest) (*headroomv1.ReportResponse, error) {
	defer s.startReplyTimer().Stop()
	// If Send returns io.EOF, the receiver gets the real cause.
	if err := s.call.Send(report); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	select {
	case reply := <-s.replies:
		return reply, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	}
}

func (s *stream) close() {
	s.cancel(nil)
	s.conn.Close()
	s.receiver.Wait()
}
