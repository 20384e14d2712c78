package hardware

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

const pciDevices = "sys/bus/pci/devices"

// Reader reads one host again and again, and remembers what cannot change. The
// zero value works. It is not safe for concurrent use, and only its first Read
// touches every file that the result depends on.
type Reader struct {
	// functions is keyed by PCI address.
	functions map[string]*function
}

// function is what is remembered of one PCI function until its driver changes.
type function struct {
	path       string
	identity   Device
	driverInfo driverInfo
}

// driverInfo is what a PCI function's driver has reported. A driver shows in sysfs before it has finished probing, so
// a field that is still empty is read again.
type driverInfo struct {
	driver string
	nvidia nvidiaGPU
	amd    amdGPU
	drive  drive
	// cards are DRM names such as "card0".
	cards []string
	// uplinks says of each network interface whether it is a physical port.
	uplinks map[string]bool
}

// Read lists the devices of the host whose "/" is root. The error is
// fs.ErrNotExist when the host has no PCI tree.
func (r *Reader) Read(root fs.FS) (*Inventory, error) {
	if err := r.rescan(root); err != nil {
		return nil, err
	}
	inv := &Inventory{devices: make(map[string]Device, len(r.functions)), aliases: map[string]string{}}
	var virtual []*function
	for _, f := range r.functions {
		switch {
		case f.identity.Kind == kindOther:
			inv.add(f.identity)
		case f.identity.Parent != "":
			virtual = append(virtual, f)
		default:
			f.describe(root, inv)
		}
	}
	// Virtual functions come last, since they inherit from their parents.
	for _, f := range virtual {
		f.describe(root, inv)
	}
	addSubfunctions(root, inv)
	return inv, nil
}

// rescan identifies the functions that are new or have a new driver, and
// forgets those that have gone.
func (r *Reader) rescan(root fs.FS) error {
	entries, err := fs.ReadDir(root, pciDevices)
	if err != nil {
		return fmt.Errorf("list PCI devices: %w", err)
	}
	present := make(map[string]*function, len(entries))
	for _, entry := range entries {
		address := entry.Name()
		f := r.functions[address]
		if f == nil && !pciAddressPattern.MatchString(address) {
			continue
		}
		if f == nil || f.driverChanged(root) {
			f, err = readFunction(root, address)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
				continue // The device was unplugged after the folder was listed.
			}
			if err != nil {
				return fmt.Errorf("PCI device %s: %w", address, err)
			}
		}
		present[address] = f
	}
	r.functions = present
	return nil
}

func readFunction(root fs.FS, address string) (*function, error) {
	dir := folder{root, pciDevices}.follow(address)
	identity, err := identify(dir, address)
	if err != nil {
		return nil, err
	}
	f := &function{path: dir.path, identity: identity}
	if identity.Kind != kindOther {
		f.driverInfo.driver = dir.linkName("driver")
		f.identity.set(attrDriver, f.driverInfo.driver)
	}
	return f, nil
}

// driverChanged reports whether the function has another driver now. That also catches a virtual function that was
// first seen before the kernel had linked it to its parent.
func (f *function) driverChanged(root fs.FS) bool {
	return f.identity.Kind != kindOther && folder{root, f.path}.linkName("driver") != f.driverInfo.driver
}

// describe adds the function to inv as it is now.
func (f *function) describe(root fs.FS, inv *Inventory) {
	dir := folder{root, f.path}
	device := f.identity.clone()
	var aliases []string
	parent, isVirtual := inv.devices[device.Parent]
	switch {
	case device.Kind == kindGPU:
		aliases = f.driverInfo.describeGPU(&device, dir)
		if isVirtual {
			inheritFromParent(&device, parent)
		}
	case isVirtual:
		inheritFromParent(&device, parent)
	case device.Kind == kindNIC, device.Kind == kindInfiniBand:
		f.driverInfo.describeNetwork(&device, dir)
	case device.Kind == kindNVMe:
		f.driverInfo.drive.describe(&device, dir)
	}
	inv.add(device, aliases...)
	f.driverInfo.amd.addPartitions(inv, device)
}

// inheritFromParent gives a virtual function or subfunction the links and health of its parent. The child's own
// cannot be read once it is bound to vfio-pci or moved into a pod.
func inheritFromParent(child *Device, parent Device) {
	for _, key := range []string{attrLinkState, attrLinkSpeed, attrRDMA, attrPCIeGeneration, attrPCIeWidth} {
		child.set(key, parent.Attributes[key])
	}
	if parent.Kind == kindInfiniBand {
		child.setKind(kindInfiniBand)
	}
	if child.NUMANode == unknownNUMANode {
		child.NUMANode = parent.NUMANode
	}
	switch {
	case parent.Unhealthy:
		child.setFault(parent.Attributes[attrFault])
	case parent.Attributes[attrLinkState] == linkDown:
		child.setFault(faultLinkDown)
	}
}
