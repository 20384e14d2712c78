package objects

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
)

// Captured returns the pods of the named node as a capture keeps them.
func (p *Pods) Captured(node string, rename source.Rename) *Pods {
	kept := &Pods{Items: []*Pod{}}
	for _, pod := range p.Items {
		kept.Items = append(kept.Items, pod.captured(node, rename))
	}
	return kept
}

func (p *Pod) captured(node string, rename source.Rename) *Pod {
	kept := *p
	metadata := &kept.Metadata
	metadata.Namespace = rename("namespace", metadata.Namespace)
	metadata.Name = rename("pod", metadata.Name)
	// A static pod's file can choose its UID.
	metadata.UID = rename.ID(metadata.UID)
	metadata.Annotations.ConfigHash = rename.ID(metadata.Annotations.ConfigHash)
	metadata.Annotations.Mirror = rename.ID(metadata.Annotations.Mirror)
	metadata.Annotations.WorkloadTarget = rename("value", metadata.Annotations.WorkloadTarget)
	metadata.Annotations.PodAnnotations = metadata.Annotations.Renamed(rename.Words)
	p.captureHold(&kept, rename)

	spec := &kept.Spec
	spec.NodeName = rename("node", node)
	spec.InitContainers = capturedContainers(spec.InitContainers, rename)
	spec.Containers = capturedContainers(spec.Containers, rename)
	spec.Overhead = spec.Overhead.captured(rename)
	spec.Resources = spec.Resources.Captured(rename)

	status := &kept.Status
	status.Phase = rename.Words(status.Phase)
	status.QOSClass = rename.Words(status.QOSClass)
	status.InitContainerStatuses = capturedStatuses(status.InitContainerStatuses, rename)
	status.ContainerStatuses = capturedStatuses(status.ContainerStatuses, rename)
	return &kept
}

func capturedContainers(containers []Container, rename source.Rename) []Container {
	kept := slices.Clone(containers)
	for i := range kept {
		container := &kept[i]
		container.Name = rename("container", container.Name)
		container.RestartPolicy = rename.Words(container.RestartPolicy)
		container.Resources = container.Resources.Captured(rename)
		container.Ports = slices.Clone(container.Ports)
		for j := range container.Ports {
			port := &container.Ports[j]
			port.Protocol = rename.Words(port.Protocol)
			if !isAddressOfEveryHost(port.HostIP) {
				port.HostIP = rename("address", port.HostIP)
			}
		}
	}
	return kept
}

func isAddressOfEveryHost(text string) bool {
	address, _ := netip.ParseAddr(text) // A text that is not an address is neither unspecified nor loopback.
	return (address.IsUnspecified() || address.IsLoopback()) && address.Zone() == ""
}

func capturedStatuses(statuses []ContainerStatus, rename source.Rename) []ContainerStatus {
	kept := slices.Clone(statuses)
	for i := range kept {
		status := &kept[i]
		status.Name = rename("container", status.Name)
		status.ContainerID = rename.ID(status.ContainerID)
		status.AllocatedResources = status.AllocatedResources.captured(rename)
	}
	return kept
}

// Captured returns the requests and limits as a capture keeps them.
func (r Requirements) Captured(rename source.Rename) Requirements {
	return Requirements{Requests: r.Requests.captured(rename), Limits: r.Limits.captured(rename)}
}

func (r Resources) captured(rename source.Rename) Resources {
	return source.RenameMap(r, rename.Words, nil)
}

// Captured returns the Node, under the given name, as a capture keeps it.
func (n *Node) Captured(name string, rename source.Rename) *Node {
	kept := *n
	kept.Kind = "Node"
	kept.Metadata.Name = rename("node", name)
	kept.Metadata.Labels = RenameLabels(n.Metadata.Labels, rename)
	kept.Metadata.Annotations = n.Metadata.Annotations.Renamed(rename.Words)
	kept.Spec.Taints = slices.Clone(n.Spec.Taints)
	for i := range kept.Spec.Taints {
		taint := &kept.Spec.Taints[i]
		taint.Key, taint.Value = renameLabel(taint.Key, taint.Value, rename)
		taint.Effect = rename.Words(taint.Effect)
	}

	status := &kept.Status
	status.Conditions = slices.Clone(status.Conditions)
	for i := range status.Conditions {
		condition := &status.Conditions[i]
		condition.Type = rename.Words(condition.Type)
		condition.Status = rename.Words(condition.Status)
	}
	status.DeclaredFeatures = slices.Clone(status.DeclaredFeatures)
	for i, feature := range status.DeclaredFeatures {
		status.DeclaredFeatures[i] = rename(source.FeatureGate, feature)
	}
	status.Capacity = status.Capacity.captured(rename)
	status.Allocatable = status.Allocatable.captured(rename)
	status.NodeInfo.KubeletVersion = rename(source.Version, status.NodeInfo.KubeletVersion)
	return &kept
}

// RenameLabels keeps the safe words of the labels that describe hardware, and of the keys that Kubernetes defines.
func RenameLabels(labels map[string]string, rename source.Rename) map[string]string {
	renamed := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		newKey, value := renameLabel(key, labels[key], rename)
		renamed[newKey] = value
	}
	return renamed
}

func renameLabel(key, value string, rename source.Rename) (string, string) {
	domain, name, _ := strings.Cut(key, "/")
	switch domain {
	case "nvidia.com":
		return rename.Words(key), rename.Value(key, value)
	case "kubernetes.io", "beta.kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io":
		switch name {
		case "arch", "os", "instance-type":
			return key, rename.Words(value)
		case "hostname":
			return key, rename("node", value)
		}
		return rename.Words(key), rename("value", value)
	}
	return rename("label", key), rename("value", value)
}
