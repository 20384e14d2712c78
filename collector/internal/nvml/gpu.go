// Package nvml asks NVIDIA's management library what sysfs cannot tell: memory,
// MIG layout and NVLink. It needs cgo, so it is built only with the tag nvml.
package nvml

import "errors"

// ErrAbsent means that there is no library to ask, which is not a fault.
var ErrAbsent = errors.New("NVML is absent")

// GPU is one physical GPU. Captures keep it as JSON. What the GPU or its driver
// does not support is left empty.
type GPU struct {
	UUID string `json:"uuid"`
	// PCIAddress is spelled as in sysfs.
	PCIAddress        string `json:"pciAddress,omitempty"`
	Model             string `json:"model,omitempty"`
	MemoryBytes       uint64 `json:"memoryBytes,omitempty"`
	ComputeCapability string `json:"computeCapability,omitempty"`
	// Minor is the N of /dev/nvidiaN.
	Minor *int          `json:"minor,omitempty"`
	MIG   []MIGInstance `json:"mig,omitempty"`
	// NVLinks counts the links that are up.
	NVLinks int `json:"nvlinks,omitempty"`
	// NVLinkPeers are the PCI addresses of the GPUs on this host that it
	// reaches, directly or through NVSwitches.
	NVLinkPeers []string `json:"nvlinkPeers,omitempty"`
	// Clique names its multi-node NVLink domain: "<cluster UUID>.<clique id>".
	Clique string `json:"clique,omitempty"`
}

// MIGInstance is one compute instance in one GPU instance.
type MIGInstance struct {
	UUID            string `json:"uuid"`
	GPUInstance     int    `json:"gpuInstance"`
	ComputeInstance int    `json:"computeInstance"`
	// Profile is a name such as "1g.10gb".
	Profile     string `json:"profile,omitempty"`
	MemoryBytes uint64 `json:"memoryBytes,omitempty"`
}

// Use is how much of a GPU or a MIG instance is in use now. A figure that NVML does not give is nil.
// NVML gives no utilization of a MIG instance.
type Use struct {
	UUID string
	// ParentUUID and GPUInstance are set only for a MIG instance.
	ParentUUID  string
	GPUInstance int
	// Utilization is from 0 to 1.
	Utilization, MemoryBytes *float64
}
