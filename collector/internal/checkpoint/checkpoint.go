// Package checkpoint reads the state files of the kubelet's resource managers.
// They show what PodResources hides, and they keep dead pods until the next
// admission. Their checksums depend on the kubelet's build and are ignored.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/internal/cpuset"
)

// The files, below the kubelet's folder.
const (
	CPUFile       = "cpu_manager_state"
	MemoryFile    = "memory_manager_state"
	DeviceFile    = "device-plugins/kubelet_internal_checkpoint"
	AllocatedFile = "allocated_pods_state"
)

var errLayout = errors.New("the layout is not one that this version of Headroom knows")

// Owner identifies a container by its pod's UID and its name.
type Owner struct{ UID, Container string }

// decode also reads the newer layout, which wraps the state as a string in "data".
func decode(data []byte, into any) error {
	var wrapper struct {
		Data json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(data, &wrapper); err != nil {
		return err
	}
	var inner string
	if json.Unmarshal(wrapper.Data, &inner) == nil && inner != "" {
		data = []byte(inner)
	}
	return json.Unmarshal(data, into)
}

// CPUs is the CPU Manager's state.
type CPUs struct {
	Policy string
	// Default is the shared pool, less what dead pods have not yet given back.
	Default cpuset.Set
	Entries map[Owner]cpuset.Set
	file    cpuFile
}

type cpuFile struct {
	PolicyName    string                       `json:"policyName"`
	DefaultCPUSet *string                      `json:"defaultCpuSet"`
	Entries       map[string]map[string]string `json:"entries,omitempty"`
}

// ParseCPUs reads CPUFile.
func ParseCPUs(data []byte) (*CPUs, error) {
	state := &CPUs{Entries: map[Owner]cpuset.Set{}}
	err := decode(data, &state.file)
	if err != nil {
		return nil, err
	}
	state.Policy = state.file.PolicyName
	knownPolicy := state.Policy == "none" || state.Policy == "static"
	if !knownPolicy || state.file.DefaultCPUSet == nil {
		return nil, errLayout
	}
	state.Default, err = cpuset.Parse(*state.file.DefaultCPUSet)
	if err != nil {
		return nil, fmt.Errorf("defaultCpuSet: %w", err)
	}
	for uid, containers := range state.file.Entries {
		for name, list := range containers {
			state.Entries[Owner{uid, name}], err = cpuset.Parse(list)
			if err != nil {
				return nil, fmt.Errorf("entries.%s.%s: %w", uid, name, err)
			}
		}
	}
	return state, nil
}

// Memory is the Memory Manager's state.
type Memory struct {
	Policy  string
	Nodes   map[int]MemoryNode
	Entries map[Owner][]grant.Block
	file    memoryFile
}

// MemoryNode is the Memory Manager's account of one NUMA node.
type MemoryNode struct {
	// Assignments counts the blocks that touch the node.
	Assignments int `json:"numberOfAssignments"`
	// Types is keyed by resource name.
	Types map[string]MemoryTable `json:"memoryMap"`
	// Group lists the NUMA nodes that this node's memory blocks span, the node itself included.
	Group []int64 `json:"cells"`
}

// MemoryTable is one type of memory on one NUMA node, in bytes.
type MemoryTable struct {
	Allocatable int64 `json:"allocatable"`
	Pinned      int64 `json:"reserved"`
}

type memoryFile struct {
	PolicyName   string                              `json:"policyName"`
	MachineState map[int]MemoryNode                  `json:"machineState"`
	Entries      map[string]map[string][]memoryBlock `json:"entries,omitempty"`
}

type memoryBlock struct {
	Nodes []int64 `json:"numaAffinity"`
	Type  string  `json:"type"`
	Size  int64   `json:"size"`
}

// ParseMemory reads MemoryFile.
func ParseMemory(data []byte) (*Memory, error) {
	state := &Memory{Entries: map[Owner][]grant.Block{}}
	if err := decode(data, &state.file); err != nil {
		return nil, err
	}
	state.Policy = state.file.PolicyName
	state.Nodes = state.file.MachineState
	isStatic := state.Policy == "Static" && len(state.Nodes) > 0
	if state.Policy != "None" && !isStatic {
		return nil, errLayout
	}
	isSize := func(bytes int64) bool { return bytes >= 0 && bytes <= grant.MaxBytes }
	for id, node := range state.Nodes {
		if _, err := grant.IDs(append([]int64{int64(id)}, node.Group...)); err != nil {
			return nil, fmt.Errorf("machineState.%d: %w", id, err)
		}
		for resource, table := range node.Types {
			if !isSize(table.Allocatable) || !isSize(table.Pinned) {
				return nil, fmt.Errorf("machineState.%d.memoryMap.%s: a size is out of range", id, resource)
			}
		}
	}
	for uid, containers := range state.file.Entries {
		for name, blocks := range containers {
			owner := Owner{uid, name}
			for i, block := range blocks {
				nodes, err := grant.IDs(block.Nodes)
				if !isSize(block.Size) {
					err = errors.New("size is out of range")
				}
				if err != nil {
					return nil, fmt.Errorf("entries.%s.%s[%d]: %w", uid, name, i, err)
				}
				state.Entries[owner] = append(state.Entries[owner], grant.Block{Resource: block.Type, Bytes: block.Size, Nodes: nodes})
			}
			grant.SortBlocks(state.Entries[owner])
		}
	}
	return state, nil
}

// Devices is the Device Manager's state.
type Devices struct {
	// Registered has, for each resource, the device ids that were healthy when the file was written.
	Registered map[string][]string
	Entries    map[Owner][]grant.Device
	file       deviceFile
}

type deviceFile struct {
	Data *deviceData
}

type deviceData struct {
	PodDeviceEntries  []deviceEntry
	RegisteredDevices map[string][]string
}

// deviceEntry has no AllocResp, which can hold a container's environment.
type deviceEntry struct {
	PodUID, ContainerName, ResourceName string
	DeviceIDs                           map[string][]string
}

// ParseDevices reads DeviceFile.
func ParseDevices(data []byte) (*Devices, error) {
	state := &Devices{Entries: map[Owner][]grant.Device{}}
	if err := json.Unmarshal(data, &state.file); err != nil {
		return nil, err
	}
	if state.file.Data == nil {
		return nil, errLayout
	}
	state.Registered = state.file.Data.RegisteredDevices
	for i, entry := range state.file.Data.PodDeviceEntries {
		owner := Owner{entry.PodUID, entry.ContainerName}
		for key, ids := range entry.DeviceIDs {
			node, errKey := strconv.ParseInt(key, 10, 64)
			nodes, errNode := grant.Nodes([]int64{node})
			if errKey != nil || errNode != nil {
				return nil, fmt.Errorf("Data.PodDeviceEntries[%d].DeviceIDs: %.40q is not a NUMA node", i, key)
			}
			for _, id := range ids {
				slot := grant.Slot{Resource: entry.ResourceName, ID: id}
				state.Entries[owner] = append(state.Entries[owner], grant.Device{Slot: slot, Nodes: nodes})
			}
		}
	}
	for owner, devices := range state.Entries {
		state.Entries[owner] = grant.MergeDevices(devices)
	}
	return state, nil
}

// Allocated is the requests that the kubelet admitted, by pod UID. It leaves
// out ordinary init containers and overhead, so it gives a lower bound.
type Allocated struct {
	Entries map[string]AllocatedPod `json:"entries"`
}

// AllocatedPod is the resources of a pod's app containers and sidecars, by name.
type AllocatedPod struct {
	ContainerResources map[string]objects.Requirements
}

// ParseAllocated reads AllocatedFile.
func ParseAllocated(data []byte) (*Allocated, error) {
	state := &Allocated{}
	return state, decode(data, state)
}
