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

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector/internal/source"
)

// SocketFile is the socket, below the kubelet's folder.
const SocketFile = "pod-resources/kubelet.sock"

const maxReplyBytes = 32 << 20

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
	if _, err := os.Stat(socket); errors.Is(err, fs.ErrNotExist) {
		return nil, source.Absent("there is no " + socket + " (is the kubelet running, and its folder mounted?)")
	} else if err != nil {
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
	for pause := 20 * time.Millisecond; ; pause *= 2 {
		reply, err := method(api.NewPodResourcesListerClient(connection))
		if err == nil {
			return reply, nil
		}
		// All of a node's clients share one rate limit. Too large a reply has the same code.
		failure := status.Convert(err)
		if failure.Code() != codes.ResourceExhausted || !strings.Contains(failure.Message(), "rate limit") || pause > 200*time.Millisecond {
			return nil, fmt.Errorf("%s: %s", socket, failure.Message())
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
