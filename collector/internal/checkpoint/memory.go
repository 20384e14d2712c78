package checkpoint

import (
	"errors"
	"fmt"

	"github.com/headroom/headroom/collector/internal/grant"
)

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
	// PodEntries is written under the feature gate PodLevelResourceManagers.
	PodEntries map[string]podMemory `json:"podEntries,omitempty"`
}

type podMemory struct {
	Blocks []memoryBlock `json:"memoryBlocks"`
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
	return state, state.readEntries()
}

// readEntries leaves out the containers of a pod that has memory as a whole. Their blocks are parts of the pod's,
// and the Memory Manager counts and releases only the pod's.
func (s *Memory) readEntries() (err error) {
	for uid, pod := range s.file.PodEntries {
		s.Entries[Owner{UID: uid}], err = parseBlocks(pod.Blocks)
		if err != nil {
			return fmt.Errorf("podEntries.%s%w", uid, err)
		}
	}
	for uid, containers := range s.file.Entries {
		if _, isWhole := s.file.PodEntries[uid]; isWhole {
			continue
		}
		for name, blocks := range containers {
			s.Entries[Owner{uid, name}], err = parseBlocks(blocks)
			if err != nil {
				return fmt.Errorf("entries.%s.%s%w", uid, name, err)
			}
		}
	}
	return nil
}

func parseBlocks(blocks []memoryBlock) ([]grant.Block, error) {
	var parsed []grant.Block
	for i, block := range blocks {
		nodes, err := grant.IDs(block.Nodes)
		if !isSize(block.Size) {
			err = errors.New("size is out of range")
		}
		if err != nil {
			return nil, fmt.Errorf("[%d]: %w", i, err)
		}
		parsed = append(parsed, grant.Block{Resource: block.Type, Bytes: block.Size, Nodes: nodes})
	}
	grant.SortBlocks(parsed)
	return parsed, nil
}

func isSize(bytes int64) bool { return bytes >= 0 && bytes <= grant.MaxBytes }
