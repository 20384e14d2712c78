package vgpu

import (
	"cmp"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These are the annotations in which a scheduler records what it gave a pod.
const (
	hamiAssignedKey    = "hami.io/vgpu-devices-allocated"
	volcanoAssignedKey = "volcano.sh/vgpu-ids-new"
)

// PodAnnotations has the annotations of a Pod that this package reads. It decodes from the Pod's JSON.
type PodAnnotations struct {
	HAMiAssigned    string `json:"hami.io/vgpu-devices-allocated,omitempty"`
	VolcanoAssigned string `json:"volcano.sh/vgpu-ids-new,omitempty"`
}

// OfPod picks them from all of a Pod's annotations.
func OfPod(all map[string]string) PodAnnotations {
	return PodAnnotations{HAMiAssigned: all[hamiAssignedKey], VolcanoAssigned: all[volcanoAssignedKey]}
}

// Containers describes a pod's containers, which an annotation lists by position.
type Containers struct {
	Init, App int
	// InitHaveEnded is set once every init container has ended. A sidecar does not end while its pod runs.
	InitHaveEnded bool
}

// Assigned returns what the pod has of each of its GPUs, with an entry for each slot. It returns nil if the annotation
// cannot be read, so that the pod counts as one whose GPUs are unknown.
func (a PodAnnotations) Assigned(containers Containers) []*headroomv1.VGPU {
	byContainer := a.byContainer()
	// Volcano, and HAMi's older releases, list only the app containers.
	listsInitContainers := a.HAMiAssigned != "" && len(byContainer) == containers.Init+containers.App
	if !listsInitContainers {
		return slices.Concat(byContainer...)
	}

	assigned := slices.Concat(byContainer[containers.Init:]...)
	if containers.InitHaveEnded {
		return assigned
	}
	for _, ofInit := range slices.Concat(byContainer[:containers.Init]...) {
		assigned = raiseTo(assigned, ofInit)
	}
	return assigned
}

// raiseTo makes a pod's entries on one GPU add up to at least what an init container has of that GPU.
// An init container runs before the others, so HAMi reserves the larger amount and not the sum.
func raiseTo(assigned []*headroomv1.VGPU, ofInit *headroomv1.VGPU) []*headroomv1.VGPU {
	var last *headroomv1.VGPU
	var memoryMiB, cores int64
	for _, entry := range assigned {
		if entry.Card == ofInit.Card {
			last = entry
			memoryMiB += entry.MemoryMib
			cores += entry.Cores
		}
	}
	if last == nil {
		return append(assigned, ofInit)
	}
	last.MemoryMib += max(0, ofInit.MemoryMib-memoryMiB)
	last.Cores += max(0, ofInit.Cores-cores)
	return assigned
}

// byContainer returns the entries of each container that the annotation lists, or nil if the annotation cannot be read.
func (a PodAnnotations) byContainer() [][]*headroomv1.VGPU {
	text := cmp.Or(a.HAMiAssigned, a.VolcanoAssigned)
	if text == "" {
		return nil
	}
	var byContainer [][]*headroomv1.VGPU
	total := 0
	// A semicolon ends one container's entries.
	for ofContainer := range strings.SplitSeq(strings.TrimSuffix(text, ";"), ";") {
		entries, err := parseEntries(ofContainer, parseAssigned)
		total += len(entries)
		if err != nil || max(total, len(byContainer)) > MaxCards {
			return nil
		}
		byContainer = append(byContainer, entries)
	}
	return byContainer
}

// parseAssigned reads UUID,VENDOR,MIB,CORES.
func parseAssigned(fields []string) (*headroomv1.VGPU, error) {
	if len(fields) < 4 {
		return nil, errTooFewFields
	}
	var memoryMiB, cores int32
	err := parseNumbers(fields[2:4], &memoryMiB, &cores)
	// The UUID of a card in MIG mode is followed by its instance in brackets.
	uuid, _, _ := strings.Cut(fields[0], "[")
	return &headroomv1.VGPU{Card: uuid, MemoryMib: int64(memoryMiB), Cores: int64(cores)}, err
}
