// Package plugins offers made-up devices to a kubelet, with one device plugin per resource.
package plugins

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/headroom/headroom/e2e/lab/hardware"
)

// Set is the plugins of one node.
type Set struct {
	devices []hardware.Device
	servers []*grpc.Server

	mu        sync.Mutex
	unhealthy map[string]bool
	changed   chan struct{} // closed and replaced whenever a device's health changes
}

// New returns plugins for devices, all of them healthy.
func New(devices []hardware.Device) *Set {
	return &Set{devices: devices, unhealthy: map[string]bool{}, changed: make(chan struct{})}
}

// Register serves the plugins in the kubelet's device-plugins folder and announces them.
// A kubelet empties that folder when it starts, so call Register after each start.
func (s *Set) Register(ctx context.Context, dir string) error {
	s.Stop()
	conn, err := grpc.NewClient("unix://"+filepath.Join(dir, "kubelet.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	for resource := range s.Healthy() {
		socket := path.Base(resource) + ".sock"
		listener, err := net.Listen("unix", filepath.Join(dir, socket))
		if err != nil {
			return err
		}
		server := grpc.NewServer()
		pluginapi.RegisterDevicePluginServer(server, &plugin{resource: resource, set: s})
		s.servers = append(s.servers, server)
		go server.Serve(listener) //nolint:errcheck // Registration fails if the plugin is not served.
		request := &pluginapi.RegisterRequest{Version: pluginapi.Version, Endpoint: socket, ResourceName: resource}
		if _, err := pluginapi.NewRegistrationClient(conn).Register(ctx, request, grpc.WaitForReady(true)); err != nil {
			return fmt.Errorf("register %s: %w", resource, err)
		}
	}
	return nil
}

// Stop ends the plugins.
func (s *Set) Stop() {
	for _, server := range s.servers {
		server.Stop()
	}
	s.servers = nil
}

// SetHealth changes what the plugins report of one device.
func (s *Set) SetHealth(id string, healthy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if healthy {
		delete(s.unhealthy, id)
	} else {
		s.unhealthy[id] = true
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

// Unhealthy returns the ids of the unhealthy devices, sorted.
func (s *Set) Unhealthy() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.unhealthy))
}

// Healthy counts the healthy devices of every resource.
func (s *Set) Healthy() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int64{}
	for _, device := range s.devices {
		counts[device.Resource]++
		if s.unhealthy[device.ID] {
			counts[device.Resource]--
		}
	}
	return counts
}

func (s *Set) report(resource string) (reply *pluginapi.ListAndWatchResponse, outdated <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply = &pluginapi.ListAndWatchResponse{}
	for _, device := range s.devices {
		if device.Resource != resource {
			continue
		}
		offer := &pluginapi.Device{ID: device.ID, Health: pluginapi.Healthy}
		if s.unhealthy[device.ID] {
			offer.Health = pluginapi.Unhealthy
		}
		if len(device.NUMA) > 0 {
			offer.Topology = &pluginapi.TopologyInfo{}
		}
		for _, numa := range device.NUMA {
			offer.Topology.Nodes = append(offer.Topology.Nodes, &pluginapi.NUMANode{ID: int64(numa)})
		}
		reply.Devices = append(reply.Devices, offer)
	}
	return reply, s.changed
}

// plugin has no GetPreferredAllocation, so the kubelet alone chooses devices.
type plugin struct {
	pluginapi.UnimplementedDevicePluginServer
	resource string
	set      *Set
}

func (*plugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (p *plugin) ListAndWatch(_ *pluginapi.Empty, stream grpc.ServerStreamingServer[pluginapi.ListAndWatchResponse]) error {
	for {
		reply, outdated := p.set.report(p.resource)
		if err := stream.Send(reply); err != nil {
			return err
		}
		select {
		case <-outdated:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (*plugin) Allocate(_ context.Context, request *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	reply := &pluginapi.AllocateResponse{}
	for range request.ContainerRequests {
		reply.ContainerResponses = append(reply.ContainerResponses, &pluginapi.ContainerAllocateResponse{Envs: map[string]string{"LAB": "1"}})
	}
	return reply, nil
}
