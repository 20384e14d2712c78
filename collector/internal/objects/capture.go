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
	for _, original := range p.Items {
		pod := *original
		pod.Metadata.Namespace, pod.Metadata.Name = rename("namespace", pod.Metadata.Namespace), rename("pod", pod.Metadata.Name)
		pod.Spec.NodeName = rename("node", node)
		for _, containers := range []*[]Container{&pod.Spec.InitContainers, &pod.Spec.Containers} {
			*containers = slices.Clone(*containers)
			for i := range *containers {
				(*containers)[i].rename(rename)
			}
		}
		for _, statuses := range []*[]ContainerStatus{&pod.Status.InitContainerStatuses, &pod.Status.ContainerStatuses} {
			*statuses = slices.Clone(*statuses)
			for i, status := range *statuses {
				(*statuses)[i].Name = rename("container", status.Name)
			}
		}
		kept.Items = append(kept.Items, &pod)
	}
	return kept
}

func (c *Container) rename(rename source.Rename) {
	c.Name, c.Ports = rename("container", c.Name), slices.Clone(c.Ports)
	for i, port := range c.Ports {
		if address, _ := netip.ParseAddr(port.HostIP); !address.IsUnspecified() && !address.IsLoopback() {
			c.Ports[i].HostIP = rename("address", port.HostIP)
		}
	}
}

// Captured returns the Node, under the given name, as a capture keeps it.
func (n *Node) Captured(name string, rename source.Rename) *Node {
	kept := *n
	kept.Kind, kept.Metadata.Name, kept.Metadata.Labels = "Node", rename("node", name), RenameLabels(n.Metadata.Labels, rename)
	kept.Spec.Taints = slices.Clone(n.Spec.Taints)
	for i, taint := range kept.Spec.Taints {
		kept.Spec.Taints[i].Key, kept.Spec.Taints[i].Value = renameLabel(taint.Key, taint.Value, rename)
	}
	return &kept
}

// RenameLabels keeps the labels that describe hardware, and the keys that Kubernetes defines.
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
		return key, value
	case "kubernetes.io", "beta.kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io":
		switch name {
		case "arch", "os", "instance-type":
			return key, value
		case "hostname":
			return key, rename("node", value)
		}
		return key, rename("value", value)
	}
	return rename("label", key), rename("value", value)
}
