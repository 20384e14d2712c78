package fakecri

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/headroom/headroom/e2e/lab/recording"
)

type container struct {
	sandbox string
	podUID  string
	cpuset  recording.Cpuset
	config  *cri.ContainerConfig
	status  *cri.ContainerStatus
	program Program
}

func (c *container) stop() {
	if c.program != nil {
		c.program.Stop()
	}
	if c.status.State != cri.ContainerState_CONTAINER_EXITED {
		c.status.State = cri.ContainerState_CONTAINER_EXITED
		c.status.FinishedAt = time.Now().UnixNano()
		c.status.Reason = "Completed"
	}
}

// noteEnd gives a container the exit code of its program, if that has ended by itself.
func (c *container) noteEnd() {
	if c.program == nil || c.status.State != cri.ContainerState_CONTAINER_RUNNING {
		return
	}
	if code, hasEnded := c.program.ExitCode(); hasEnded {
		c.stop()
		c.status.ExitCode = int32(code)
	}
}

func (s *service) CreateContainer(_ context.Context, r *cri.CreateContainerRequest) (*cri.CreateContainerResponse, error) {
	id := s.newID()
	config := r.Config
	resources := config.GetLinux().GetResources()
	// On removing a container the kubelet deletes whatever matches LogPath+"*".
	// An empty LogPath would match all of its working directory.
	logPath := filepath.Join(r.SandboxConfig.LogDirectory, config.LogPath)
	if err := os.WriteFile(filepath.Join(s.root, logPath), nil, 0o644); err != nil {
		return nil, err
	}
	s.containers[id] = &container{
		sandbox: r.PodSandboxId,
		podUID:  r.SandboxConfig.Metadata.Uid,
		cpuset:  recording.Cpuset{CPUs: resources.GetCpusetCpus(), Mems: resources.GetCpusetMems()},
		config:  config,
		status: &cri.ContainerStatus{
			Id:          id,
			Metadata:    config.Metadata,
			Labels:      config.Labels,
			Annotations: config.Annotations,
			State:       cri.ContainerState_CONTAINER_CREATED,
			CreatedAt:   time.Now().UnixNano(),
			LogPath:     logPath,
			Image:       config.Image,
			ImageRef:    "lab",
		},
	}
	return &cri.CreateContainerResponse{ContainerId: id}, nil
}

func (s *service) StartContainer(_ context.Context, r *cri.StartContainerRequest) (_ *cri.StartContainerResponse, err error) {
	c := s.containers[r.ContainerId]
	if c == nil {
		return nil, errNotFound
	}
	if launch := s.launchers[c.config.Image.UserSpecifiedImage]; launch != nil {
		c.program, err = launch(c.config)
		if err != nil {
			return nil, err
		}
	}
	c.status.State = cri.ContainerState_CONTAINER_RUNNING
	c.status.StartedAt = time.Now().UnixNano()
	// Not on creation: the kubelet frees the init containers' memory between that and the start.
	if s.cpusets[c.podUID] == nil {
		s.cpusets[c.podUID] = map[string]recording.Cpuset{}
	}
	s.cpusets[c.podUID][c.status.Metadata.Name] = c.cpuset
	if slices.Equal(c.config.Command, []string{ExitCommand}) {
		c.stop()
	}
	return &cri.StartContainerResponse{}, nil
}

func (s *service) StopContainer(_ context.Context, r *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	if c := s.containers[r.ContainerId]; c != nil {
		c.stop()
	}
	return &cri.StopContainerResponse{}, nil
}

func (s *service) RemoveContainer(_ context.Context, r *cri.RemoveContainerRequest) (*cri.RemoveContainerResponse, error) {
	delete(s.containers, r.ContainerId)
	return &cri.RemoveContainerResponse{}, nil
}

func (s *service) ListContainers(_ context.Context, r *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	reply := &cri.ListContainersResponse{}
	filter := r.Filter
	for id, c := range s.containers {
		status := c.status
		if (filter.GetId() == "" || filter.Id == id) &&
			(filter.GetPodSandboxId() == "" || filter.PodSandboxId == c.sandbox) &&
			(filter.GetState() == nil || filter.State.State == status.State) &&
			hasLabels(status.Labels, filter.GetLabelSelector()) {
			reply.Containers = append(reply.Containers, &cri.Container{
				Id:           id,
				PodSandboxId: c.sandbox,
				Metadata:     status.Metadata,
				Image:        status.Image,
				ImageRef:     status.ImageRef,
				State:        status.State,
				CreatedAt:    status.CreatedAt,
				Labels:       status.Labels,
				Annotations:  status.Annotations,
			})
		}
	}
	return reply, nil
}

func (s *service) ContainerStatus(_ context.Context, r *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	c := s.containers[r.ContainerId]
	if c == nil {
		return nil, errNotFound
	}
	return &cri.ContainerStatusResponse{Status: c.status}, nil
}

func (s *service) UpdateContainerResources(_ context.Context, r *cri.UpdateContainerResourcesRequest) (*cri.UpdateContainerResourcesResponse, error) {
	if s.containers[r.ContainerId] == nil {
		return nil, errNotFound
	}
	return &cri.UpdateContainerResourcesResponse{}, nil
}

func (*service) ListContainerStats(context.Context, *cri.ListContainerStatsRequest) (*cri.ListContainerStatsResponse, error) {
	return &cri.ListContainerStatsResponse{}, nil
}
