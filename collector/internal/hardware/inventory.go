// Package hardware finds a host's GPUs, accelerators, network cards and NVMe
// drives in sysfs, and maps device plugins' ids to them.
package hardware

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const unknownNUMANode = -1

const (
	kindGPU         = "gpu"
	kindAccelerator = "accelerator"
	kindNIC         = "nic"
	kindInfiniBand  = "infiniband"
	kindNVMe        = "nvme"
	// kindOther is reported only when a device plugin offers it.
	kindOther = "other"
)

// Attribute keys. Users' classes select on them; docs/concepts/devices.md lists them.
const (
	attrKind              = "kind"
	attrVendor            = "vendor"
	attrVendorID          = "vendorID"
	attrDeviceID          = "deviceID"
	attrModel             = "model"
	attrModelSource       = "modelSource"
	attrDriver            = "driver"
	attrPCIeRoot          = "pcieRoot"
	attrPCIeBridges       = "pcieBridges"
	attrPCIeGeneration    = "pcieGeneration"
	attrPCIeWidth         = "pcieWidth"
	attrPartition         = "partition"
	attrFault             = "fault"
	attrLinkState         = "linkState"
	attrLinkSpeed         = "linkSpeed"
	attrRDMA              = "rdma"
	attrCapacity          = "capacity"
	attrMemory            = "memory"
	attrMemorySource      = "memorySource"
	attrComputeCapability = "computeCapability"
	attrProfile           = "profile"
	attrMIGInstances      = "migInstances"
	attrNVLinks           = "nvlinks"
	attrNVLinkPeers       = "nvlinkPeers"
	attrClique            = "clique"
)

// Values of attrModelSource and attrMemorySource.
const (
	sourcePCI    = "pci"
	sourceDriver = "driver"
	sourceNVML   = "nvml"
	sourceLabels = "gpu-feature-discovery"
)

// Values of attrPartition.
const (
	partitionVF          = "vf"
	partitionSubfunction = "subfunction"
	partitionMIG         = "mig"
	partitionXCP         = "xcp"
)

// Device is a PCI function or a partition of one.
type Device struct {
	// ID is a function's PCI address, or the name that a partition's driver gives it.
	ID   string
	Kind string
	// PCIAddress is empty for a partition that is not a PCI function.
	PCIAddress string
	UUID       string
	// Parent is the PCI address of the device that this is a part of.
	Parent string
	// NUMANode is -1 when unknown.
	NUMANode  int
	Unhealthy bool
	// Attributes are shared between readings and must not be modified.
	Attributes map[string]string
}

// set records an attribute, unless its value is unknown.
func (d *Device) set(key, value string) {
	if value != "" {
		d.Attributes[key] = value
	}
}

func (d *Device) setKind(kind string) {
	d.Kind = kind
	d.set(attrKind, kind)
}

func (d *Device) setModel(model, source string) {
	if model != "" {
		d.set(attrModel, model)
		d.set(attrModelSource, source)
	}
}

func (d *Device) setMemory(bytes uint64, source string) {
	if bytes > 0 {
		d.set(attrMemory, mebibytes(bytes))
		d.set(attrMemorySource, source)
	}
}

func (d *Device) setFault(fault string) {
	d.Unhealthy = true
	d.set(attrFault, fault)
}

func mebibytes(bytes uint64) string {
	return fmt.Sprintf("%dMi", bytes>>20)
}

func (d Device) clone() Device {
	d.Attributes = maps.Clone(d.Attributes)
	return d
}

// partition returns a child that has d's place, make and health, but not its size.
func (d Device) partition(id, scheme string) Device {
	child := d.clone()
	child.ID = id
	child.Parent = d.PCIAddress
	child.PCIAddress = ""
	child.UUID = ""
	for _, key := range []string{attrMemory, attrMemorySource, attrMIGInstances, attrNVLinks, attrNVLinkPeers, attrClique} {
		delete(child.Attributes, key)
	}
	child.set(attrPartition, scheme)
	return child
}

// Inventory is one reading of a host's devices. It never changes, and a nil
// Inventory is an empty one.
type Inventory struct {
	// devices is keyed by Device.ID.
	devices map[string]Device
	// aliases maps other names, such as "card0" and a UUID, to a Device.ID.
	aliases map[string]string
	labels  gpuLabels
}

// edit returns a copy whose maps, but not its devices' attributes, may be written.
func (inv *Inventory) edit() *Inventory {
	copied := &Inventory{devices: map[string]Device{}, aliases: map[string]string{}}
	if inv != nil {
		maps.Copy(copied.devices, inv.devices)
		maps.Copy(copied.aliases, inv.aliases)
		copied.labels = inv.labels
	}
	return copied
}

func (inv *Inventory) add(device Device, aliases ...string) {
	inv.devices[device.ID] = device
	if device.UUID != "" {
		inv.aliases[device.UUID] = device.ID
	}
	for _, alias := range aliases {
		inv.aliases[alias] = device.ID
	}
}

func (inv *Inventory) find(name string) (Device, bool) {
	if id, ok := inv.aliases[name]; ok {
		name = id
	}
	device, ok := inv.devices[name]
	return device, ok
}

// Devices lists the GPUs, accelerators, network cards and NVMe drives, with
// their partitions, in order of ID.
func (inv *Inventory) Devices() []Device {
	if inv == nil {
		return nil
	}
	var devices []Device
	for _, device := range inv.devices {
		if device.Kind != kindOther {
			devices = append(devices, device)
		}
	}
	slices.SortFunc(devices, func(a, b Device) int { return strings.Compare(a.ID, b.ID) })
	return devices
}
