package api

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// sessionKey is the context key of a session's secret. Only pagesConn sets it.
type sessionKey struct{}

// pagesConn is the API as the pages call it. It alone accepts a session and answers SessionService,
// so a session is of no use over REST or gRPC, or to the extender.
type pagesConn struct {
	grpc.ClientConnInterface
	server *Server
}

// Invoke implements grpc.ClientConnInterface.
func (c pagesConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	switch method {
	case headroomv1.SessionService_CreateSession_FullMethodName:
		return c.createSession(ctx, reply.(*headroomv1.Session))
	case headroomv1.SessionService_DeleteSession_FullMethodName:
		c.server.Sessions.End(ctx, request.(*headroomv1.DeleteSessionRequest).GetSecret())
		return nil
	}
	sent, _ := metadata.FromOutgoingContext(ctx)
	secrets := sent.Get("headroom-session")
	if len(secrets) > 0 {
		ctx = context.WithValue(ctx, sessionKey{}, secrets[0])
	}
	return c.ClientConnInterface.Invoke(ctx, method, request, reply, options...)
}

func (c pagesConn) createSession(ctx context.Context, reply *headroomv1.Session) error {
	caller, err := c.server.admit(ctx, access.Reader)
	if err != nil || caller.Anonymous {
		return err
	}
	reply.Secret, err = c.server.Sessions.Start(ctx, credentialsFrom(ctx).Token)
	if err != nil {
		c.server.log.Warn("cannot sign a browser in", "error", err)
		return status.Error(codes.Unavailable, "signing in needs Postgres, which cannot store the session just now")
	}
	reply.Lifetime = durationpb.New(access.SessionLifetime)
	return nil
}
