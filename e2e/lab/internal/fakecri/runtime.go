// Package fakecri is a container runtime that keeps sandboxes and containers in memory.
// It starts no process, unless it is given a Launcher for the image.
package fakecri

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/headroom/headroom/e2e/lab/recording"
)

// Socket is where the runtime listens, as the node sees it.
const Socket = "/run/cri.sock"

// ExitCommand makes a container succeed as soon as it starts. Others run until they are stopped.
const ExitCommand = "exit"

var errNotFound = status.Error(codes.NotFound, "not found")

// Launcher starts a container's program.
type Launcher func(*cri.ContainerConfig) (Program, error)

// Program is the process of a container.
type Program interface {
	Stop()
	ExitCode() (code int, hasEnded bool)
}

// Runtime is the runtime of one node.
type Runtime struct {
	server  *grpc.Server
	service *service
}

type service struct {
	cri.UnimplementedRuntimeServiceServer
	cri.UnimplementedImageServiceServer
	root string

	mu         sync.Mutex
	serial     int
	sandboxes  map[string]*cri.PodSandboxStatus
	containers map[string]*container
	launchers  map[string]Launcher                    // by image
	cpusets    map[string]map[string]recording.Cpuset // by pod UID, then container name
}

// Start serves a runtime for the node whose files lie under root.
func Start(root string) (*Runtime, error) {
	listener, err := net.Listen("unix", filepath.Join(root, Socket))
	if err != nil {
		return nil, err
	}
	s := &service{
		root:       root,
		sandboxes:  map[string]*cri.PodSandboxStatus{},
		containers: map[string]*container{},
		launchers:  map[string]Launcher{},
		cpusets:    map[string]map[string]recording.Cpuset{},
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(s.oneAtATime))
	cri.RegisterRuntimeServiceServer(server, s)
	cri.RegisterImageServiceServer(server, s)
	go server.Serve(listener) //nolint:errcheck // The kubelet does not start if its runtime is not served.
	return &Runtime{server: server, service: s}, nil
}

// Stop ends the runtime and the programs that it started.
func (r *Runtime) Stop() {
	r.server.Stop()
	r.service.mu.Lock()
	defer r.service.mu.Unlock()
	for _, c := range r.service.containers {
		c.stop()
	}
}

// AddImage has the containers of an image started by launch.
func (r *Runtime) AddImage(name string, launch Launcher) {
	r.service.mu.Lock()
	defer r.service.mu.Unlock()
	r.service.launchers[name] = launch
}

// Cpusets returns what each started container of a pod was created with.
func (r *Runtime) Cpusets(podUID string) map[string]recording.Cpuset {
	r.service.mu.Lock()
	defer r.service.mu.Unlock()
	return maps.Clone(r.service.cpusets[podUID])
}

func (s *service) oneAtATime(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.containers {
		c.noteEnd()
	}
	reply, err := handle(ctx, request)
	if err != nil {
		return nil, err
	}
	// The reply is encoded after the lock is released.
	return proto.Clone(reply.(proto.Message)), nil
}

func (s *service) newID() string {
	s.serial++
	// Programs shorten an id to its first digits, so those must differ.
	return fmt.Sprintf("%012x%052x", s.serial, 0)
}

func hasLabels(have, want map[string]string) bool {
	for key, value := range want {
		if have[key] != value {
			return false
		}
	}
	return true
}

func (*service) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{
		Version:           "0.1.0",
		RuntimeName:       "lab",
		RuntimeVersion:    "0.1.0",
		RuntimeApiVersion: "v1",
	}, nil
}

func (*service) Status(context.Context, *cri.StatusRequest) (*cri.StatusResponse, error) {
	return &cri.StatusResponse{Status: &cri.RuntimeStatus{Conditions: []*cri.RuntimeCondition{
		{Type: cri.RuntimeReady, Status: true}, {Type: cri.NetworkReady, Status: true},
	}}}, nil
}

func (*service) ListImages(context.Context, *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	return &cri.ListImagesResponse{}, nil
}

func (*service) ImageStatus(context.Context, *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	return &cri.ImageStatusResponse{Image: &cri.Image{Id: "lab", Size: 1}}, nil
}

func (*service) ImageFsInfo(context.Context, *cri.ImageFsInfoRequest) (*cri.ImageFsInfoResponse, error) {
	usage := []*cri.FilesystemUsage{{
		Timestamp:  time.Now().UnixNano(),
		FsId:       &cri.FilesystemIdentifier{Mountpoint: "/var/lib"},
		UsedBytes:  &cri.UInt64Value{Value: 1},
		InodesUsed: &cri.UInt64Value{Value: 1},
	}}
	return &cri.ImageFsInfoResponse{ImageFilesystems: usage, ContainerFilesystems: usage}, nil
}
