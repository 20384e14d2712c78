//go:build nvml

package nvml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Read describes every GPU. It returns ErrAbsent on a host without the driver.
// When some GPUs fail, it returns the others together with the error.
//
// The library is open only during the call, because an open handle stops the
// driver from being unloaded and a GPU from being reset.
func Read() ([]GPU, error) {
	return read(nvml.New())
}

// open starts the library, and counts the GPUs. Unless it fails, the caller must shut the library down.
func open(library nvml.Interface) (count int, _ error) {
	switch status := library.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND, nvml.ERROR_DRIVER_NOT_LOADED:
		return 0, fmt.Errorf("%w: %w", ErrAbsent, failure("start", status))
	default:
		return 0, failure("start NVML", status)
	}

	count, status := library.DeviceGetCount()
	if status != nvml.SUCCESS {
		defer library.Shutdown() //nolint:errcheck // The failure to count is the one to report.
		return 0, failure("count GPUs", status)
	}
	return count, nil
}

func read(library nvml.Interface) ([]GPU, error) {
	count, err := open(library)
	if err != nil {
		return nil, err
	}
	defer library.Shutdown() //nolint:errcheck // What was read stays true.

	var gpus []GPU
	var onSwitch []int
	var failures []error
	for index := range count {
		q := query{library: library}
		gpu, switched := q.gpu(index)
		if q.err != nil {
			failures = append(failures, fmt.Errorf("GPU %d: %w", index, q.err))
			continue
		}
		if switched {
			onSwitch = append(onSwitch, len(gpus))
		}
		gpus = append(gpus, gpu)
	}
	joinThroughSwitches(gpus, onSwitch)
	return gpus, errors.Join(failures...)
}

// failure spells the status out at once, since its text comes from the library,
// which is closed by the time the error is printed.
func failure(action string, status nvml.Return) error {
	return fmt.Errorf("%s: %s", action, status.String())
}

// query reads one GPU and keeps the first failure.
type query struct {
	library nvml.Interface
	err     error
}

// required reports whether a call worked.
func (q *query) required(what string, status nvml.Return) bool {
	if status != nvml.SUCCESS && q.err == nil {
		q.err = failure("read its "+what, status)
	}
	return status == nvml.SUCCESS
}

// optional is like required, but accepts that a GPU lacks a feature or hides it from an unprivileged caller.
func (q *query) optional(what string, status nvml.Return) bool {
	switch status {
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_NO_PERMISSION, nvml.ERROR_FUNCTION_NOT_FOUND:
		return false
	}
	return q.required(what, status)
}

// offers reports whether the driver has a function. Calling one that an older
// driver lacks would end the process.
func (q *query) offers(symbol string) bool {
	return q.library.Extensions().LookupSymbol(symbol) == nil
}

func (q *query) gpu(index int) (gpu GPU, switched bool) {
	device, status := q.library.DeviceGetHandleByIndex(index)
	if !q.required("handle", status) {
		return GPU{}, false
	}
	gpu.UUID, status = device.GetUUID()
	if !q.required("UUID", status) {
		return GPU{}, false
	}
	if info, status := device.GetPciInfo(); q.optional("PCI address", status) {
		gpu.PCIAddress = pciAddress(info)
	}
	if name, status := device.GetName(); q.optional("name", status) {
		gpu.Model = name
	}
	if memory, status := device.GetMemoryInfo(); q.optional("memory", status) {
		gpu.MemoryBytes = memory.Total
	}
	if major, minor, status := device.GetCudaComputeCapability(); q.optional("compute capability", status) {
		gpu.ComputeCapability = fmt.Sprintf("%d.%d", major, minor)
	}
	if minor, status := device.GetMinorNumber(); q.optional("minor number", status) {
		gpu.Minor = &minor
	}
	for _, instance := range q.migDevices(device) {
		gpu.MIG = append(gpu.MIG, q.migInstance(instance))
	}
	gpu.Clique = q.clique(device)
	gpu.NVLinks, gpu.NVLinkPeers, switched = q.nvlinks(device)
	return gpu, switched
}

// pciAddress drops the zeros with which NVML pads a domain to eight digits.
func pciAddress(info nvml.PciInfo) string {
	var id []byte
	for _, c := range info.BusId {
		if c == 0 {
			break
		}
		id = append(id, byte(c))
	}
	address := strings.ToLower(string(id))
	for len(address) > len("0000:00:00.0") && address[0] == '0' {
		address = address[1:]
	}
	return address
}

func (q *query) migDevices(gpu nvml.Device) []nvml.Device {
	if !q.offers("nvmlDeviceGetMigMode") {
		return nil
	}
	if mode, _, status := gpu.GetMigMode(); !q.optional("MIG mode", status) || mode != nvml.DEVICE_MIG_ENABLE {
		return nil
	}
	slots, status := gpu.GetMaxMigDeviceCount()
	if !q.optional("MIG capacity", status) {
		return nil
	}
	var instances []nvml.Device
	for slot := range slots {
		// Destroyed instances leave gaps.
		if device, status := gpu.GetMigDeviceHandleByIndex(slot); status != nvml.ERROR_NOT_FOUND && q.optional("MIG instance", status) {
			instances = append(instances, device)
		}
	}
	return instances
}

func (q *query) migInstance(device nvml.Device) MIGInstance {
	var instance MIGInstance
	var status nvml.Return
	instance.UUID, status = device.GetUUID()
	q.required("MIG UUID", status)
	instance.GPUInstance, status = device.GetGpuInstanceId()
	q.required("GPU instance id", status)
	instance.ComputeInstance, status = device.GetComputeInstanceId()
	q.required("compute instance id", status)
	if name, status := device.GetName(); q.optional("MIG name", status) {
		_, instance.Profile, _ = strings.Cut(name, " MIG ")
	}
	if memory, status := device.GetMemoryInfo(); q.optional("MIG memory", status) {
		instance.MemoryBytes = memory.Total
	}
	return instance
}
