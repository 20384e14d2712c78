package podresources

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector/internal/source"
)

// SocketFile is the socket, below the kubelet's folder.
const SocketFile = "pod-resources/kubelet.sock"

const (
	// A call that the kubelet's rate limit refuses is tried up to maxTries times. The pause between tries doubles.
	maxTries     = 5
	firstPause   = 20 * time.Millisecond
	longestPause = 160 * time.Millisecond
	// receiveWindow bounds how much of a reply waits in memory to be read.
	receiveWindow = 256 << 10
	// A gRPC message starts with one byte that says whether it is compressed, and four bytes of length.
	messageHeaderBytes = 5
)

// AskList calls List on the socket.
func AskList(ctx context.Context, socket string) (*List, error) {
	reply := &api.ListPodResourcesResponse{}
	if err := call(ctx, socket, api.PodResourcesLister_List_FullMethodName, pathInList, reply); err != nil {
		return nil, err
	}
	return newList(reply)
}

// AskAllocatable calls GetAllocatableResources on the socket.
func AskAllocatable(ctx context.Context, socket string) (*Allocatable, error) {
	reply := &api.AllocatableResourcesResponse{}
	if err := call(ctx, socket, api.PodResourcesLister_GetAllocatableResources_FullMethodName, pathInAllocatable, reply); err != nil {
		return nil, err
	}
	return newAllocatable(reply)
}

// call makes a gRPC call with an empty request. It uses plain HTTP/2, because gRPC's client holds a whole reply in memory.
// It connects anew each time. Calls are rare, and a restarted kubelet replaces its socket while the old one may still answer.
func call(ctx context.Context, socket, method string, path []protowire.Number, reply proto.Message) error {
	_, err := os.Stat(socket)
	if errors.Is(err, fs.ErrNotExist) {
		return source.Absent("there is no " + socket + " (is the kubelet running, and its folder mounted?)")
	}
	if err != nil {
		return fmt.Errorf("%w (only the kubelet's own user, usually root, may use it)", err)
	}
	transport := &http.Transport{
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{MaxReceiveBufferPerStream: receiveWindow},
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()

	try := func() (struct{}, error) {
		err := callOnce(ctx, transport, method, path, reply)
		// All of the kubelet's clients share one rate limit.
		if err != nil && !errors.Is(err, errRateLimited) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2}
	_, err = backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries))
	if err != nil {
		return fmt.Errorf("%s: %w", socket, err)
	}
	return nil
}

func callOnce(ctx context.Context, transport http.RoundTripper, method string, path []protowire.Number, reply proto.Message) error {
	var header [messageHeaderBytes]byte
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://kubelet"+method, bytes.NewReader(make([]byte, len(header))))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	_, err = io.ReadFull(response.Body, header[:])
	if errors.Is(err, io.EOF) {
		return cmp.Or(statusOf(response), errors.New("the reply is empty"))
	}
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header[1:]))
	if err := readReply(response.Body, size, path, reply); err != nil {
		return err
	}
	// The status follows the body.
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	return statusOf(response)
}

// These are values of the header Grpc-Status.
const (
	statusOK                = "0"
	statusResourceExhausted = "8"
)

var errRateLimited = errors.New("the kubelet's rate limit refused the call")

// statusOf returns the error that a finished call ended with. A call that fails at once has it in its headers.
func statusOf(response *http.Response) error {
	field := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	switch field("Grpc-Status") {
	case statusOK:
		return nil
	case statusResourceExhausted:
		return errRateLimited
	}
	message, _ := url.PathUnescape(field("Grpc-Message")) // A message that cannot be decoded leaves the status.
	return errors.New(cmp.Or(message, "the call failed with gRPC status "+strconv.Quote(field("Grpc-Status"))))
}
