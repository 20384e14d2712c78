// Package live asks a running host's kubelet, API server and GPU driver.
package live

import (
	"context"
	"errors"
	"io"
	"net/url"

	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/nvml"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/collector/internal/tree"
)

// Services implements gather.Services. An endpoint that is nil is absent.
type Services struct {
	Host               tree.Host
	Kubelet, APIServer *Endpoint
	// OnlyConfigz keeps the kubelet from being asked for its pods.
	OnlyConfigz bool

	podList objects.PodListParser
}

const errNoKubeletURL = source.Absent("no URL of the kubelet was given")

// List calls the kubelet's socket, which is below the host's root.
func (s *Services) List(ctx context.Context, socket string) (*podresources.List, error) {
	return podresources.AskList(ctx, s.Host.Path(socket))
}

// Allocatable calls the kubelet's socket, which is below the host's root.
func (s *Services) Allocatable(ctx context.Context, socket string) (*podresources.Allocatable, error) {
	return podresources.AskAllocatable(ctx, s.Host.Path(socket))
}

// Configz asks the kubelet for its configuration.
func (s *Services) Configz(ctx context.Context) (*kubeletconfig.Config, error) {
	if s.Kubelet == nil {
		return nil, errNoKubeletURL
	}
	return get(ctx, s.Kubelet, "/configz", whole(kubeletconfig.ParseConfigz))
}

// Pods asks the kubelet for its Pod objects.
func (s *Services) Pods(ctx context.Context) (*objects.Pods, error) {
	if s.Kubelet == nil {
		return nil, errNoKubeletURL
	}
	if s.OnlyConfigz {
		return nil, source.Absent("the kubelet is asked only for its configuration")
	}
	return get(ctx, s.Kubelet, "/pods", s.podList.Parse)
}

// Node asks the API server for a Node, from its cache, as every node of a cluster asks.
func (s *Services) Node(ctx context.Context, name string) (*objects.Node, error) {
	if s.APIServer == nil {
		return nil, source.Absent("no URL of the API server was given")
	}
	return get(ctx, s.APIServer, "/api/v1/nodes/"+url.PathEscape(name)+"?resourceVersion=0", whole(objects.ParseNode))
}

// GPUs asks NVML.
func (*Services) GPUs(context.Context) ([]nvml.GPU, error) {
	gpus, err := nvml.Read()
	if errors.Is(err, nvml.ErrAbsent) {
		return nil, source.Absent(err.Error())
	}
	return gpus, err
}

// Close drops idle connections.
func (s *Services) Close() {
	for _, endpoint := range []*Endpoint{s.Kubelet, s.APIServer} {
		if endpoint != nil {
			endpoint.client.CloseIdleConnections()
		}
	}
}

func whole[T any](parse func([]byte) (*T, error)) func(io.Reader) (*T, error) {
	return func(body io.Reader) (*T, error) {
		data, err := io.ReadAll(body)
		if err != nil {
			return nil, err
		}
		return parse(data)
	}
}
