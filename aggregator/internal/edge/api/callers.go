package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type (
	credentialsKey struct{}
	callInfoKey    struct{}
)

// callInfo has the caller of one call, and what the call has changed, for the audit log.
type callInfo struct {
	access.Caller
	changes []string
	// warnings are added to the response, if it has a field for them.
	warnings []string
}

func credentialsOf(authorization []string, connection *tls.ConnectionState) (c access.Credentials) {
	if connection != nil && len(connection.VerifiedChains) > 0 {
		c.Certificate = connection.VerifiedChains[0][0]
	}
	if len(authorization) == 0 {
		return c
	}
	// Some clients and proxies can send a token only as a password.
	request := http.Request{Header: http.Header{"Authorization": authorization}}
	if _, password, isBasic := request.BasicAuth(); isBasic {
		c.Token = password
		return c
	}
	scheme, token, _ := strings.Cut(authorization[0], " ")
	if strings.EqualFold(scheme, "Bearer") {
		c.Token = strings.TrimSpace(token)
	}
	return c
}

// credentialsFrom returns the credentials of a gRPC call, or of the HTTP request behind an in-process call.
// A token in the in-process call's metadata replaces the request's token.
func credentialsFrom(ctx context.Context) access.Credentials {
	if c, local := ctx.Value(credentialsKey{}).(access.Credentials); local {
		if sent, _ := metadata.FromOutgoingContext(ctx); len(sent.Get("authorization")) > 0 {
			c.Token = credentialsOf(sent.Get("authorization"), nil).Token
		}
		return c
	}
	var connection *tls.ConnectionState
	if from, known := peer.FromContext(ctx); known {
		if info, secure := from.AuthInfo.(credentials.TLSInfo); secure {
			connection = &info.State
		}
	}
	return credentialsOf(metadata.ValueFromIncomingContext(ctx, "authorization"), connection)
}

// identify returns the caller. A call from the UI with a browser session is identified by that session, and any
// other call by its credentials.
func (s *Server) identify(ctx context.Context) (access.Caller, error) {
	secret, hasSession := ctx.Value(sessionKey{}).(string)
	if hasSession && !s.Guard.Open {
		return s.Sessions.Identify(ctx, secret)
	}
	return s.Guard.Identify(ctx, credentialsFrom(ctx))
}

// admit returns the caller if the caller has the role. Its error is a gRPC status.
func (s *Server) admit(ctx context.Context, role headroomv1.Role) (access.Caller, error) {
	caller, err := s.identify(ctx)
	switch {
	case errors.Is(err, access.ErrUnknown):
		return caller, status.Error(codes.Unauthenticated, err.Error())
	case err != nil:
		return caller, status.Error(codes.Unavailable, err.Error())
	case role != anyRole && !caller.Has(role):
		return caller, status.Errorf(codes.PermissionDenied, "this needs the role %s, and %s has the role %s",
			access.RoleName(role), caller.Name, access.RoleName(caller.Role))
	}
	return caller, nil
}

func (s *Server) admitToMethod(ctx context.Context, method string) (access.Caller, error) {
	r, known := rules[method]
	if !known {
		return access.Caller{}, status.Errorf(codes.PermissionDenied, "%s has no rule of access", method)
	}
	return s.admit(ctx, r.role)
}

// callInfoFrom returns the callInfo of a call. A call that did not come through a server, as from the CLI, is an administrator's.
func callInfoFrom(ctx context.Context) *callInfo {
	if c, known := ctx.Value(callInfoKey{}).(*callInfo); known {
		return c
	}
	return &callInfo{Caller: access.Caller{Name: "anonymous", Role: access.Admin, Anonymous: true}}
}

func holderIn(ctx context.Context) holds.Holder {
	c := callInfoFrom(ctx)
	return holds.Holder{
		Name:  c.Name,
		Admin: c.Has(access.Admin),
		Changed: func(h *holds.Record) {
			c.changes = append(c.changes, fmt.Sprintf("hold %s of %s, for %d pods", h.ID, h.Owner, h.Pods))
		},
	}
}

// GetCaller implements AccessService.
func (Handlers) GetCaller(ctx context.Context, _ *headroomv1.GetCallerRequest) (*headroomv1.Caller, error) {
	caller := callInfoFrom(ctx)
	return &headroomv1.Caller{Name: caller.Name, Role: caller.Role, Anonymous: caller.Anonymous}, nil
}

// changedDefinitions describes the definitions and nodes that a call has changed, for the audit log.
func changedDefinitions(request, response any) (changes []string) {
	switch response := response.(type) {
	case *headroomv1.ApplyResponse:
		if request.(*headroomv1.ApplyRequest).GetDryRun() {
			return nil
		}
		for _, result := range response.GetResults() {
			if result.GetOutcome() != headroomv1.ApplyOutcome_APPLY_OUTCOME_UNCHANGED {
				o := result.GetObject()
				changes = append(changes, fmt.Sprintf("%s %s at revision %d", o.GetKind(), o.GetName(), o.GetRevision()))
			}
		}
	case *headroomv1.DeleteNodeResponse:
		changes = []string{"node " + response.GetName()}
	case *headroomv1.Object:
		changes = []string{response.GetKind() + " " + response.GetName()}
	}
	return changes
}
