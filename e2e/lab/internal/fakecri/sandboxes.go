package fakecri

import (
	"context"
	"encoding/binary"
	"maps"
	"net/netip"
	"sync/atomic"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// PodNetwork has the pods' addresses. The lab puts all of it on its loopback device.
var PodNetwork = netip.MustParsePrefix("10.64.0.0/16")

var podCount atomic.Uint32

func newPodAddress() string {
	address := PodNetwork.Addr().As4()
	binary.BigEndian.PutUint16(address[2:], uint16(1+podCount.Add(1)))
	return netip.AddrFrom4(address).String()
}

func (s *service) RunPodSandbox(_ context.Context, r *cri.RunPodSandboxRequest) (*cri.RunPodSandboxResponse, error) {
	id := s.newID()
	config := r.Config
	s.sandboxes[id] = &cri.PodSandboxStatus{
		Id:          id,
		Metadata:    config.Metadata,
		Labels:      config.Labels,
		Annotations: config.Annotations,
		State:       cri.PodSandboxState_SANDBOX_READY,
		CreatedAt:   time.Now().UnixNano(),
		Network:     &cri.PodSandboxNetworkStatus{Ip: newPodAddress()},
		Linux:       &cri.LinuxPodSandboxStatus{Namespaces: &cri.Namespace{Options: config.GetLinux().GetSecurityContext().GetNamespaceOptions()}},
	}
	return &cri.RunPodSandboxResponse{PodSandboxId: id}, nil
}

func (s *service) StopPodSandbox(_ context.Context, r *cri.StopPodSandboxRequest) (*cri.StopPodSandboxResponse, error) {
	if sandbox := s.sandboxes[r.PodSandboxId]; sandbox != nil {
		sandbox.State = cri.PodSandboxState_SANDBOX_NOTREADY
	}
	for _, c := range s.containers {
		if c.sandbox == r.PodSandboxId {
			c.stop()
		}
	}
	return &cri.StopPodSandboxResponse{}, nil
}

func (s *service) RemovePodSandbox(_ context.Context, r *cri.RemovePodSandboxRequest) (*cri.RemovePodSandboxResponse, error) {
	delete(s.sandboxes, r.PodSandboxId)
	maps.DeleteFunc(s.containers, func(_ string, c *container) bool { return c.sandbox == r.PodSandboxId })
	return &cri.RemovePodSandboxResponse{}, nil
}

func (s *service) PodSandboxStatus(_ context.Context, r *cri.PodSandboxStatusRequest) (*cri.PodSandboxStatusResponse, error) {
	sandbox := s.sandboxes[r.PodSandboxId]
	if sandbox == nil {
		return nil, errNotFound
	}
	return &cri.PodSandboxStatusResponse{Status: sandbox}, nil
}

func (s *service) ListPodSandbox(_ context.Context, r *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	reply := &cri.ListPodSandboxResponse{}
	filter := r.Filter
	for id, sandbox := range s.sandboxes {
		if (filter.GetId() == "" || filter.Id == id) &&
			(filter.GetState() == nil || filter.State.State == sandbox.State) &&
			hasLabels(sandbox.Labels, filter.GetLabelSelector()) {
			reply.Items = append(reply.Items, &cri.PodSandbox{
				Id:          id,
				Metadata:    sandbox.Metadata,
				State:       sandbox.State,
				CreatedAt:   sandbox.CreatedAt,
				Labels:      sandbox.Labels,
				Annotations: sandbox.Annotations,
			})
		}
	}
	return reply, nil
}
