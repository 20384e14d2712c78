// Package vgpu reads the annotations of HAMi and of Volcano's vGPU plugin. Under both, a scheduler gives containers parts
// of a card's memory and cores, and records that on the pod. The kubelet only counts slots, and the slots that it picks
// need not belong to the card that the container really gets.
package vgpu

import "regexp"

// System names the resources by which a container asks one scheduler for parts of cards.
type System struct {
	// Cards is the number of different cards. It is also the resource whose slots the kubelet counts.
	Cards string
	// MemoryMiB, MemoryPercent and Cores are what the container needs of each of those cards.
	MemoryMiB, MemoryPercent, Cores string
}

// These are the systems, with the names that their resources have by default.
var (
	HAMi = System{
		Cards:         "nvidia.com/gpu",
		MemoryMiB:     "nvidia.com/gpumem",
		MemoryPercent: "nvidia.com/gpumem-percentage",
		Cores:         "nvidia.com/gpucores",
	}
	Volcano = System{
		Cards:         "volcano.sh/vgpu-number",
		MemoryMiB:     "volcano.sh/vgpu-memory",
		MemoryPercent: "volcano.sh/vgpu-memory-percentage",
		Cores:         "volcano.sh/vgpu-cores",
	}
)

// Systems lists both.
var Systems = []System{HAMi, Volcano}

// WholeCard is the cores of a whole card, and its memory in percent.
const WholeCard = 100

// LimitsForShare returns the limits on memory and cores by which a container asks the scheduler of a resource for some
// thousandths of one GPU. It returns nil for a resource that is not the Cards of a system.
func LimitsForShare(resource string, thousandths int64) map[string]int64 {
	percent := (thousandths + 9) / 10
	for _, system := range Systems {
		if system.Cards == resource {
			return map[string]int64{system.MemoryPercent: percent, system.Cores: percent}
		}
	}
	return nil
}

// hamiPriority orders the processes on a card, and takes nothing of the card.
const hamiPriority = "nvidia.com/priority"

// IsSchedulerOnly reports whether a resource is one that a scheduler reads, and that no node has as allocatable.
func IsSchedulerOnly(resource string) bool {
	switch resource {
	case HAMi.MemoryMiB, HAMi.MemoryPercent, HAMi.Cores, hamiPriority, Volcano.MemoryPercent:
		return true
	}
	return false
}

var (
	uuidPattern = regexp.MustCompile(`^GPU-[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	slotPattern = regexp.MustCompile(`^(GPU-.{36})-\d+$`)
)

// IsCardUUID reports whether a text is the UUID of a GPU.
func IsCardUUID(text string) bool { return uuidPattern.MatchString(text) }

// CardOfSlot returns the card of a device id of the form UUID-NUMBER, or "" for any other id.
func CardOfSlot(id string) string {
	if match := slotPattern.FindStringSubmatch(id); match != nil && IsCardUUID(match[1]) {
		return match[1]
	}
	return ""
}
