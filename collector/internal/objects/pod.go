// Package objects reads the few fields of Pods and Nodes that the account
// needs. Its types stand in for k8s.io/api, which is too large for the
// exporter, and have no field that could hold a secret.
package objects

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/vgpu"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Pods is a list of Pod objects.
type Pods struct {
	Items []*Pod `json:"items"`
}

// Pod is a Pod object.
type Pod struct {
	Metadata struct {
		Namespace   string `json:"namespace"`
		Name        string `json:"name"`
		UID         string `json:"uid"`
		Annotations struct {
			ConfigHash string `json:"kubernetes.io/config.hash,omitempty"`
			Mirror     string `json:"kubernetes.io/config.mirror,omitempty"`
			Hold       string `json:"headroom.dev/hold,omitempty"`
			// WorkloadTarget marks a platform pod under OpenShift's workload partitioning.
			WorkloadTarget string `json:"target.workload.openshift.io/management,omitempty"`
			Indexes
			vgpu.PodAnnotations
		} `json:"annotations,omitzero"`
		Labels       Indexes `json:"labels,omitzero"`
		GenerateName string  `json:"generateName,omitempty"`
	} `json:"metadata"`
	Spec struct {
		NodeName       string       `json:"nodeName,omitempty"`
		HostNetwork    bool         `json:"hostNetwork,omitempty"`
		InitContainers []Container  `json:"initContainers,omitempty"`
		Containers     []Container  `json:"containers"`
		Overhead       Resources    `json:"overhead,omitempty"`
		Resources      Requirements `json:"resources,omitzero"`
	} `json:"spec"`
	Status struct {
		Phase                 string            `json:"phase,omitempty"`
		QOSClass              string            `json:"qosClass,omitempty"`
		InitContainerStatuses []ContainerStatus `json:"initContainerStatuses,omitempty"`
		ContainerStatuses     []ContainerStatus `json:"containerStatuses,omitempty"`
	} `json:"status"`
}

// Container is a container in a pod's spec.
type Container struct {
	Name          string       `json:"name"`
	RestartPolicy string       `json:"restartPolicy,omitempty"`
	Resources     Requirements `json:"resources,omitzero"`
	Ports         []Port       `json:"ports,omitempty"`
}

// Port is a port of a container.
type Port struct {
	ContainerPort int32  `json:"containerPort,omitempty"`
	HostPort      int32  `json:"hostPort,omitempty"`
	HostIP        string `json:"hostIP,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
}

// IsSidecar reports whether an init container keeps running.
func (c Container) IsSidecar() bool { return c.RestartPolicy == "Always" }

// ContainerStatus is a container in a pod's status.
type ContainerStatus struct {
	Name        string `json:"name"`
	ContainerID string `json:"containerID,omitempty"`
	State       struct {
		Terminated *struct {
			ExitCode int `json:"exitCode"`
		} `json:"terminated,omitempty"`
	} `json:"state,omitzero"`
	AllocatedResources Resources `json:"allocatedResources,omitempty"`
}

// ID returns the runtime's id without its scheme.
func (s ContainerStatus) ID() string { return s.ContainerID[strings.LastIndex(s.ContainerID, "/")+1:] }

// NodeNames returns the nodes that the pods are bound to, sorted.
func (p *Pods) NodeNames() []string {
	names := map[string]bool{}
	for _, pod := range p.Items {
		names[pod.Spec.NodeName] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

// UID returns the UID that the kubelet uses. For a static pod, that differs from the UID of its mirror pod.
func (p *Pod) UID() string {
	return cmp.Or(p.Metadata.Annotations.Mirror, p.Metadata.Annotations.ConfigHash, p.Metadata.UID)
}

// Ended reports whether the pod has finished or was rejected.
func (p *Pod) Ended() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// Running reports whether the pod is past its init containers and has not ended.
func (p *Pod) Running() bool { return p.Status.Phase == "Running" }

// VGPUs returns what the scheduler of HAMi or Volcano has given the pod.
func (p *Pod) VGPUs() []*headroomv1.VGPU {
	return p.Metadata.Annotations.Assigned(vgpu.Containers{
		Init:          len(p.Spec.InitContainers),
		App:           len(p.Spec.Containers),
		InitHaveEnded: p.Running() && !slices.ContainsFunc(p.Spec.InitContainers, Container.IsSidecar),
	})
}

// Statuses returns the status of every container.
func (p *Pod) Statuses() []ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// HostPorts returns the host ports that the pod's app containers and sidecars take.
func (p *Pod) HostPorts() []Port {
	var taken []Port
	sidecars := slices.DeleteFunc(slices.Clone(p.Spec.InitContainers), func(c Container) bool { return !c.IsSidecar() })
	for _, container := range slices.Concat(sidecars, p.Spec.Containers) {
		for _, port := range container.Ports {
			if p.Spec.HostNetwork {
				port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
			}
			if port.HostPort > 0 {
				taken = append(taken, port)
			}
		}
	}
	return taken
}

// Requests returns what the kubelet counts against the node for the pod. While
// a resize is pending, that is what it has allocated and not the spec.
func (p *Pod) Requests() Resources {
	allocated := map[string]Resources{}
	for _, status := range p.Statuses() {
		allocated[status.Name] = status.AllocatedResources
	}
	total := p.peak(func(c Container) Resources {
		requests := Resources{}
		maps.Copy(requests, c.Resources.Limits) // The default of a request.
		maps.Copy(requests, c.Resources.Requests)
		maps.Copy(requests, allocated[c.Name])
		return requests
	})
	maps.Copy(total, p.Spec.Resources.Requests)
	total.Add(p.Spec.Overhead)
	return total
}

// Limits returns the limits that the pod's containers set, added up.
func (p *Pod) Limits() Resources {
	total := p.peak(func(c Container) Resources { return c.Resources.Limits })
	maps.Copy(total, p.Spec.Resources.Limits)
	for name, amount := range p.Spec.Overhead {
		if _, limited := total[name]; limited {
			total.Add(Resources{name: amount})
		}
	}
	return total
}

// peak returns the most that the containers need at any one time.
func (p *Pod) peak(of func(Container) Resources) Resources {
	peak := Resources{}
	lasting := Resources{}
	for _, container := range p.Spec.InitContainers {
		if container.IsSidecar() {
			lasting.Add(of(container))
			continue
		}
		during := maps.Clone(lasting)
		during.Add(of(container))
		peak.RaiseTo(during)
	}
	for _, container := range p.Spec.Containers {
		lasting.Add(of(container))
	}
	peak.RaiseTo(lasting)
	return peak
}
