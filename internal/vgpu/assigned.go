package vgpu

import (
	"cmp"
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

// Assigned returns what the pod's containers have of each of their cards. It returns nil if that cannot be read,
// so that the pod counts as one whose cards are unknown.
func (a PodAnnotations) Assigned() []*headroomv1.VGPU {
	text := cmp.Or(a.HAMiAssigned, a.VolcanoAssigned)
	if text == "" {
		return nil
	}
	// A semicolon ends one container's entries.
	assigned, err := parseEntries(strings.ReplaceAll(text, ";", ":"), parseAssigned)
	if err != nil || len(assigned) > MaxCards {
		return nil
	}
	return assigned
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
