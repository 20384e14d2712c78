package checkpoint

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/source"
)

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *CPUs) Captured(rename source.Rename) any {
	file := s.file
	file.Entries = renamePods(file.Entries, rename)
	return file
}

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *Memory) Captured(rename source.Rename) any {
	file := s.file
	file.Entries = renamePods(file.Entries, rename)
	return file
}

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *Devices) Captured(rename source.Rename) any {
	entries := slices.Clone(s.file.Data.PodDeviceEntries)
	for i := range entries {
		entries[i].ContainerName = rename("container", entries[i].ContainerName)
	}
	return deviceFile{&deviceData{entries, s.Registered}}
}

// Captured returns what a capture keeps of the file, to be written as JSON.
func (s *Allocated) Captured(rename source.Rename) any {
	kept := Allocated{Entries: map[string]AllocatedPod{}}
	for _, uid := range slices.Sorted(maps.Keys(s.Entries)) {
		kept.Entries[uid] = AllocatedPod{renameContainers(s.Entries[uid].ContainerResources, rename)}
	}
	return kept
}

func renamePods[Entry any](pods map[string]map[string]Entry, rename source.Rename) map[string]map[string]Entry {
	renamed := map[string]map[string]Entry{}
	for _, uid := range slices.Sorted(maps.Keys(pods)) {
		renamed[uid] = renameContainers(pods[uid], rename)
	}
	return renamed
}

func renameContainers[Entry any](containers map[string]Entry, rename source.Rename) map[string]Entry {
	renamed := map[string]Entry{}
	for _, name := range slices.Sorted(maps.Keys(containers)) {
		renamed[rename("container", name)] = containers[name]
	}
	return renamed
}
