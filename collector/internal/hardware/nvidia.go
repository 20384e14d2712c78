package hardware

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/headroom/headroom/collector/internal/nvml"
)

// nvidiaGPU is what proc/driver/nvidia reports about a GPU.
type nvidiaGPU struct {
	model, uuid, minor string
	excluded           bool
}

func (g *nvidiaGPU) describe(device *Device, dir folder) (aliases []string) {
	driver := folder{dir.root, "proc/driver/nvidia"}
	if g.uuid == "" || g.model == "" {
		*g = readNVIDIAInformation(driver.sub("gpus/" + device.PCIAddress))
	}
	device.UUID = g.uuid
	device.setModel(g.model, sourceDriver)
	if g.excluded {
		device.setFault("excluded by the driver")
	}
	if g.minor == "" {
		return nil
	}
	// The driver lists MIG instances here, but not the UUIDs that plugins use.
	mig := driver.sub("capabilities/gpu" + g.minor + "/mig")
	instances := 0
	for _, gpuInstance := range mig.names("gi") {
		instances += len(mig.sub(gpuInstance).names("ci"))
	}
	device.setCount(attrMIGInstances, instances)
	return []string{"nvidia" + g.minor}
}

func readNVIDIAInformation(dir folder) nvidiaGPU {
	fields := dir.fields("information", ":")
	gpu := nvidiaGPU{
		model:    fields["Model"],
		uuid:     fields["GPU UUID"],
		minor:    fields["Device Minor"],
		excluded: fields["GPU Excluded"] == "Yes",
	}
	// The driver prints placeholders for the UUID and the model until it has first started the GPU.
	if strings.Contains(gpu.uuid, "?") {
		gpu.uuid = ""
	}
	if gpu.model == "Unknown" {
		gpu.model = ""
	}
	return gpu
}

func (d *Device) setCount(key string, count int) {
	if count > 0 {
		d.set(key, strconv.Itoa(count))
	}
}

// unplacedNVIDIAGPU is a GPU that sysfs does not show, or that cannot be found there.
func unplacedNVIDIAGPU(id string) Device {
	device := Device{ID: id, NUMANode: unknownNUMANode, Attributes: map[string]string{}}
	device.setKind(kindGPU)
	device.set(attrVendor, vendorNames[vendorNVIDIA])
	device.set(attrVendorID, vendorNVIDIA)
	return device
}

// WithNVML returns the inventory with what NVML tells, which outranks other sources.
func (inv *Inventory) WithNVML(gpus []nvml.GPU) *Inventory {
	if len(gpus) == 0 {
		return inv
	}
	inv = inv.edit()
	for _, gpu := range gpus {
		device := inv.copyOfKnownGPU(gpu)
		device.UUID = gpu.UUID
		device.setModel(gpu.Model, sourceNVML)
		device.setMemory(gpu.MemoryBytes, sourceNVML)
		device.set(attrComputeCapability, gpu.ComputeCapability)
		device.set(attrClique, gpu.Clique)
		device.set(attrNVLinkPeers, strings.Join(gpu.NVLinkPeers, ","))
		device.setCount(attrNVLinks, gpu.NVLinks)
		device.setCount(attrMIGInstances, len(gpu.MIG))
		inv.add(device)
		if gpu.Minor != nil {
			inv.aliases[fmt.Sprintf("nvidia%d", *gpu.Minor)] = device.ID
		}
		for _, instance := range gpu.MIG {
			child := device.partition(instance.UUID, partitionMIG)
			child.UUID = instance.UUID
			child.set(attrProfile, instance.Profile)
			child.setMemory(instance.MemoryBytes, sourceNVML)
			inv.add(child, migAlias(device, strconv.Itoa(instance.GPUInstance), strconv.Itoa(instance.ComputeInstance)))
		}
	}
	return inv
}

// copyOfKnownGPU returns a copy of what is already known of a GPU.
func (inv *Inventory) copyOfKnownGPU(gpu nvml.GPU) Device {
	for _, name := range []string{gpu.PCIAddress, gpu.UUID} {
		if device, ok := inv.find(name); ok {
			return device.clone()
		}
	}
	if gpu.PCIAddress == "" {
		return unplacedNVIDIAGPU(gpu.UUID)
	}
	device := unplacedNVIDIAGPU(gpu.PCIAddress)
	device.PCIAddress = gpu.PCIAddress
	return device
}

// migAlias names a MIG instance by its place in a GPU.
func migAlias(gpu Device, gpuInstance, computeInstance string) string {
	return gpu.ID + "/gi" + gpuInstance + "/ci" + computeInstance
}

// nvidiaGPUs lists the whole GPUs that NVIDIA's driver may be running.
func (inv *Inventory) nvidiaGPUs() []Device {
	var gpus []Device
	for _, device := range inv.devices {
		driver := device.Attributes[attrDriver]
		isNVIDIAGPU := device.Kind == kindGPU && device.Attributes[attrVendorID] == vendorNVIDIA
		isWhole := device.Attributes[attrPartition] != partitionMIG
		mayUseDriver := driver == "nvidia" || driver == ""
		if isNVIDIAGPU && isWhole && mayUseDriver {
			gpus = append(gpus, device)
		}
	}
	return gpus
}
