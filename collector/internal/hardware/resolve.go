package hardware

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/vgpu"
)

// Target is what a device plugin's id stands for.
type Target struct {
	// ID is the physical device's or partition's id: "GPU-x" for "GPU-x::3".
	ID string
	// Hardware is nil when nothing is known of the device. It is not always
	// one of Devices: a GPU or MIG instance that cannot be singled out has
	// only what its candidates have in common, and no PCI address.
	Hardware *Device
}

var (
	// replicaPattern matches the ids of NVIDIA's replicas and of GKE's shared GPUs.
	replicaPattern = regexp.MustCompile(`^(.+?)(?:::\d+|/vgpu\d+)$`)
	// Intel's plugin numbers slots even on a card that is not shared.
	intelSlotPattern = regexp.MustCompile(`^(card\d+)-\d+$`)
	numberPattern    = regexp.MustCompile(`^\d+$`)
	oldMIGPattern    = regexp.MustCompile(`^MIG-(GPU-[^/]+)/(\d+)/(\d+)$`)
	gkeMIGPattern    = regexp.MustCompile(`^(nvidia\d+)/gi(\d+)$`)
	gkeGPUPattern    = regexp.MustCompile(`^nvidia\d+$`)
)

// Resolve returns a Target for each device id of a resource. Ids with the same Target.ID are slots of one shared
// device.
func (inv *Inventory) Resolve(resource string, pluginIDs []string) map[string]Target {
	if inv == nil {
		inv = &Inventory{}
	}
	targets := make(map[string]Target, len(pluginIDs))
	found := map[string]*Device{}
	for _, pluginID := range pluginIDs {
		id := inv.withoutSlot(resource, pluginID)
		hardware, seen := found[id]
		if !seen {
			hardware = inv.locate(resource, id)
			found[id] = hardware
		}
		targets[pluginID] = Target{ID: id, Hardware: hardware}
	}
	return targets
}

func (inv *Inventory) withoutSlot(resource, id string) string {
	if match := replicaPattern.FindStringSubmatch(id); match != nil {
		return match[1]
	}
	if card := vgpu.CardOfSlot(id); card != "" {
		return card
	}
	if match := intelSlotPattern.FindStringSubmatch(id); match != nil {
		if _, known := inv.find(match[1]); known || strings.HasPrefix(resource, "gpu.intel.com/") {
			return match[1]
		}
	}
	// The shared RDMA plugin numbers the slots of one pool of cards. Other
	// plugins number whole devices, so only the resource's name tells them apart.
	isSharedRDMA := strings.HasPrefix(resource, "rdma/") ||
		strings.Contains(resource, "rdma_shared") ||
		strings.Contains(resource, "hca_shared")
	if isSharedRDMA && numberPattern.MatchString(id) {
		return path.Base(resource)
	}
	return id
}

func (inv *Inventory) locate(resource, id string) *Device {
	for _, name := range []string{id, strings.ToLower(id)} {
		if device, ok := inv.find(name); ok {
			return &device
		}
	}
	if match := oldMIGPattern.FindStringSubmatch(id); match != nil {
		return inv.findMIG(resource, id, match[1], match[2], match[3])
	}
	// GKE makes one compute instance in each GPU instance.
	if match := gkeMIGPattern.FindStringSubmatch(id); match != nil {
		return inv.findMIG(resource, id, match[1], match[2], "0")
	}
	isUUID := strings.HasPrefix(id, "GPU-")
	switch {
	case strings.HasPrefix(id, "MIG-"):
		instance := inv.estimateMIG(inv.commonProperties(inv.partitionedGPUs()), resource, id)
		instance.UUID = id
		return instance
	// Other makers' GPUs have such UUIDs too.
	case isUUID && (strings.HasPrefix(resource, labelPrefix) || resource == vgpu.Volcano.Cards), gkeGPUPattern.MatchString(id):
		gpu := inv.commonProperties(inv.unnamedGPUs())
		gpu.ID = id
		gpu.PCIAddress = ""
		if isUUID {
			gpu.UUID = id
		}
		return &gpu
	}
	return nil
}

// findMIG finds a MIG instance whose id names its GPU.
func (inv *Inventory) findMIG(resource, id, gpuName, gpuInstance, computeInstance string) *Device {
	gpu, ok := inv.find(gpuName)
	if !ok {
		return inv.estimateMIG(inv.commonProperties(inv.unnamedGPUs()), resource, id)
	}
	if instance, ok := inv.find(migAlias(gpu, gpuInstance, computeInstance)); ok {
		return &instance
	}
	return inv.estimateMIG(gpu, resource, id)
}

// estimateMIG describes a MIG instance that NVML did not report, from its GPU and the node labels.
func (inv *Inventory) estimateMIG(gpu Device, resource, id string) *Device {
	instance := gpu.partition(id, partitionMIG)
	inv.labels.describeMIG(&instance, resource)
	return &instance
}

// unnamedGPUs returns the GPUs that an unknown UUID could belong to.
func (inv *Inventory) unnamedGPUs() []Device {
	return slices.DeleteFunc(inv.nvidiaGPUs(), func(gpu Device) bool { return gpu.UUID != "" })
}

// partitionedGPUs returns the GPUs that an unknown MIG instance could belong to.
func (inv *Inventory) partitionedGPUs() []Device {
	gpus := inv.nvidiaGPUs()
	partitioned := slices.DeleteFunc(slices.Clone(gpus), func(gpu Device) bool { return gpu.Attributes[attrMIGInstances] == "" })
	if len(partitioned) == 0 {
		return gpus
	}
	return partitioned
}

// commonProperties describes an NVIDIA GPU by what all the candidates have in common.
func (inv *Inventory) commonProperties(candidates []Device) Device {
	if len(candidates) == 0 {
		gpu := unplacedNVIDIAGPU("")
		inv.labels.describeGPU(&gpu)
		return gpu
	}
	common := candidates[0].clone()
	for _, other := range candidates[1:] {
		common.PCIAddress = ""
		common.Parent = ""
		common.Unhealthy = common.Unhealthy && other.Unhealthy
		if common.NUMANode != other.NUMANode {
			common.NUMANode = unknownNUMANode
		}
		maps.DeleteFunc(common.Attributes, func(key, value string) bool { return other.Attributes[key] != value })
	}
	for value, source := range map[string]string{attrModel: attrModelSource, attrMemory: attrMemorySource} {
		if common.Attributes[value] == "" {
			delete(common.Attributes, source)
		}
	}
	return common
}
