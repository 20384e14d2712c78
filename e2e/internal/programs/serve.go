package programs

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// FreeAddress returns one on loopback, for a program that must come back on the same.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Server is a running 'headroom serve'.
type Server struct {
	*Process
	HTTP, GRPC string
}

// Serve waits until it answers. It listens on free ports of loopback, unless args say otherwise.
func Serve(t testing.TB, args ...string) *Server {
	t.Helper()
	p := Start(t, "headroom", append([]string{"serve", "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0", "--in-cluster=false"}, args...)...)
	addresses := p.Await(`msg=serving http=(\S+) grpc=(\S+)`)
	return &Server{p, addresses[0], addresses[1]}
}

// Dial returns a connection without TLS, which lasts until the test ends.
func Dial(t testing.TB, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// WithToken has the calls that are given the context send a token.
func WithToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}
