package checkpoint

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/source"
)

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *CPUs) Captured(rename source.Rename) any {
	file := s.file
	file.Entries = renamePods(file.Entries, rename, nil)
	file.PodEntries = source.RenameMap(file.PodEntries, rename.ID, nil)
	return file
}

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *Memory) Captured(rename source.Rename) any {
	file := s.file
	file.MachineState = maps.Clone(file.MachineState)
	for _, id := range slices.Sorted(maps.Keys(file.MachineState)) {
		node := file.MachineState[id]
		node.Types = source.RenameMap(node.Types, rename.Words, nil)
		file.MachineState[id] = node
	}
	renameBlocks := func(blocks []memoryBlock) []memoryBlock {
		blocks = slices.Clone(blocks)
		for i := range blocks {
			blocks[i].Type = rename.Words(blocks[i].Type)
		}
		return blocks
	}
	file.Entries = renamePods(file.Entries, rename, renameBlocks)
	file.PodEntries = source.RenameMap(file.PodEntries, rename.ID, func(pod podMemory) podMemory { return podMemory{renameBlocks(pod.Blocks)} })
	return file
}

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *Devices) Captured(rename source.Rename) any {
	renameIDs := func(ids IDList) IDList { return grant.RenameIDs(ids, rename) }
	entries := slices.Clone(s.file.Data.PodDeviceEntries)
	for i := range entries {
		entry := &entries[i]
		entry.PodUID = rename.ID(entry.PodUID)
		entry.ContainerName = rename("container", entry.ContainerName)
		entry.ResourceName = rename.Words(entry.ResourceName)
		entry.DeviceIDs = source.RenameMap(entry.DeviceIDs, rename.Words, renameIDs)
		entry.Cards = rename.WordsOfEach(entry.Cards)
	}
	registered := source.RenameMap(s.Registered, rename.Words, renameIDs)
	return deviceFile{&deviceData{entries, registered}}
}

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *Allocated) Captured(rename source.Rename) any {
	renameRequirements := func(r objects.Requirements) objects.Requirements { return r.Captured(rename) }
	renamePod := func(pod AllocatedPod) AllocatedPod {
		return AllocatedPod{
			ContainerResources: renameContainers(pod.ContainerResources, rename, renameRequirements),
			PodLevelResources:  renameRequirements(pod.PodLevelResources),
		}
	}
	return Allocated{Entries: source.RenameMap(s.Entries, rename.ID, renamePod)}
}

// renamePods takes entries by pod UID and container. renameEntry may be nil.
func renamePods[Entry any](pods map[string]map[string]Entry, rename source.Rename, renameEntry func(Entry) Entry) map[string]map[string]Entry {
	return source.RenameMap(pods, rename.ID, func(containers map[string]Entry) map[string]Entry {
		return renameContainers(containers, rename, renameEntry)
	})
}

func renameContainers[Entry any](containers map[string]Entry, rename source.Rename, renameEntry func(Entry) Entry) map[string]Entry {
	return source.RenameMap(containers, func(name string) string { return rename("container", name) }, renameEntry)
}
