package podresources

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector/internal/source"
)

// SocketFile is the socket, below the kubelet's folder.
const SocketFile = "pod-resources/kubelet.sock"

const (
	maxReplyBytes = 32 << 20
	// A call that the kubelet's rate limit refuses is tried up to maxTries times. The pause between tries doubles.
	maxTries     = 5
	firstPause   = 20 * time.Millisecond
	longestPause = 160 * time.Millisecond
)

// AskList calls List on the socket.
func AskList(ctx context.Context, socket string) (*List, error) {
	reply, err := call(ctx, socket, func(client api.PodResourcesListerClient) (*api.ListPodResourcesResponse, error) {
		return client.List(ctx, &api.ListPodResourcesRequest{})
	})
	if err != nil {
		return nil, err
	}
	return newList(reply)
}

// AskAllocatable calls GetAllocatableResources on the socket.
func AskAllocatable(ctx context.Context, socket string) (*Allocatable, error) {
	reply, err := call(ctx, socket, func(client api.PodResourcesListerClient) (*api.AllocatableResourcesResponse, error) {
		return client.GetAllocatableResources(ctx, &api.AllocatableResourcesRequest{})
	})
	if err != nil {
		return nil, err
	}
	return newAllocatable(reply)
}

// call connects anew each time. Calls are rare, and a restarted kubelet
// replaces its socket while the old one may still answer.
func call[Reply any](ctx context.Context, socket string, method func(api.PodResourcesListerClient) (*Reply, error)) (*Reply, error) {
	_, err := os.Stat(socket)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, source.Absent("there is no " + socket + " (is the kubelet running, and its folder mounted?)")
	}
	if err != nil {
		return nil, fmt.Errorf("%w (only the kubelet's own user, usually root, may use it)", err)
	}
	connection, err := grpc.NewClient("passthrough:///kubelet",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	if err != nil {
		return nil, err
	}
	defer connection.Close()

	client := api.NewPodResourcesListerClient(connection)
	try := func() (*Reply, error) {
		reply, err := method(client)
		if err == nil {
			return reply, nil
		}
		failure := status.Convert(err)
		err = errors.New(failure.Message())
		if !isRateLimit(failure) {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2}
	reply, err := backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", socket, err)
	}
	return reply, nil
}

// isRateLimit reports whether the kubelet refused a call because of the rate limit that all its clients share.
// A reply that is too large has the same code, so only the message tells the two apart.
func isRateLimit(failure *status.Status) bool {
	return failure.Code() == codes.ResourceExhausted && strings.Contains(failure.Message(), "rate limit")
}
