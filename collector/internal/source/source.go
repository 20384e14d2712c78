// Package source holds what all readers of a node agree on: the sources'
// names, how one says that it is absent, and the limits of one node.
package source

import (
	"errors"
	"fmt"
	"io/fs"
)

// The names of the sources, as snapshots and metrics show them.
const (
	Machine       = "machine"
	Cgroups       = "cgroups"
	PodResources  = "pod_resources"
	Allocatable   = "pod_resources_allocatable"
	CPUManager    = "cpu_manager"
	MemoryManager = "memory_manager"
	DeviceManager = "device_manager"
	AllocatedPods = "allocated_pods"
	Configz       = "configz"
	KubeletConfig = "kubelet_config"
	Pods          = "pods"
	Node          = "node"
	PodLogs       = "pod_logs"
	Runtimes      = "runtimes"
	PCI           = "pci"
	NVML          = "nvml"
	Declared      = "declared"
)

// The limits of one node.
const (
	MaxCPUs          = 4096
	MaxNUMANodes     = 1024
	MaxDevices       = 16384
	MaxPods          = 2000
	MaxSnapshotBytes = 16 << 20
)

// ErrLimit is wrapped by every refusal of something too large.
var ErrLimit = errors.New("over the limit")

// CheckLimit refuses a count above limit.
func CheckLimit(count, limit int, what string) error {
	if count > limit {
		return fmt.Errorf("%d %s are %w of %d for one node", count, what, ErrLimit, limit)
	}
	return nil
}

// Absent is the error of a source that this host does not have, which is not a fault.
type Absent string

func (a Absent) Error() string { return string(a) }

// IsAbsent reports whether err says that a source is absent.
func IsAbsent(err error) bool {
	var absent Absent
	return errors.As(err, &absent)
}

// Failed reports whether err is a fault.
func Failed(err error) bool { return err != nil && !IsAbsent(err) }

// ReadFile reads the file that a source consists of: without it the source is absent.
func ReadFile(root fs.FS, name string) ([]byte, error) {
	data, err := fs.ReadFile(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Absent("there is no " + name)
	}
	return data, err
}
