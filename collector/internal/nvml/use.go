//go:build nvml

package nvml

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// ReadUse measures every GPU and MIG instance. It returns ErrAbsent on a host without the driver.
// When some GPUs fail, it returns the others together with the error.
func ReadUse() ([]Use, error) {
	return readUse(nvml.New())
}

func readUse(library nvml.Interface) ([]Use, error) {
	count, err := open(library)
	if err != nil {
		return nil, err
	}
	defer library.Shutdown() //nolint:errcheck // What was read stays true.

	var uses []Use
	var failures []error
	for index := range count {
		q := query{library: library}
		ofGPU := q.uses(index)
		if q.err != nil {
			failures = append(failures, fmt.Errorf("GPU %d: %w", index, q.err))
			continue
		}
		uses = append(uses, ofGPU...)
	}
	return uses, errors.Join(failures...)
}

// uses returns the use of one GPU, and then that of each of its MIG instances.
func (q *query) uses(index int) []Use {
	gpu, status := q.library.DeviceGetHandleByIndex(index)
	if !q.required("handle", status) {
		return nil
	}
	uuid, status := gpu.GetUUID()
	if !q.required("UUID", status) {
		return nil
	}

	instances := q.migDevices(gpu)
	if len(instances) == 0 {
		return []Use{{UUID: uuid, Utilization: q.utilization(gpu), MemoryBytes: q.usedMemory(gpu)}}
	}
	var uses []Use
	for _, device := range instances {
		instance := q.migInstance(device)
		uses = append(uses, Use{UUID: instance.UUID, ParentUUID: uuid, GPUInstance: instance.GPUInstance, MemoryBytes: q.usedMemory(device)})
	}
	return uses
}

// utilization returns that of the GPU's busiest engine, since a GPU that only encodes or decodes video is not idle.
func (q *query) utilization(gpu nvml.Device) *float64 {
	rates, status := gpu.GetUtilizationRates()
	if !q.optional("utilization", status) {
		return nil
	}
	percent := rates.Gpu
	if encoder, _, status := gpu.GetEncoderUtilization(); status == nvml.SUCCESS {
		percent = max(percent, encoder)
	}
	if decoder, _, status := gpu.GetDecoderUtilization(); status == nvml.SUCCESS {
		percent = max(percent, decoder)
	}
	return new(float64(percent) / 100)
}

// usedMemory leaves out what the driver reserves, if the driver can tell that.
func (q *query) usedMemory(device nvml.Device) *float64 {
	if q.offers("nvmlDeviceGetMemoryInfo_v2") {
		if memory, status := device.GetMemoryInfo_v2(); status == nvml.SUCCESS {
			return new(float64(memory.Used))
		}
	}
	memory, status := device.GetMemoryInfo()
	if !q.optional("memory", status) {
		return nil
	}
	return new(float64(memory.Used))
}
