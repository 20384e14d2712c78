package hardware

import (
	"cmp"
	"fmt"
	"path"
	"slices"
)

// The device plugin resources that every made-up machine has.
const (
	GPU    = "example.com/gpu"    // on every NUMA node, unless the machine's shape names some
	NIC    = "example.com/nic"    // on the even NUMA nodes
	Bridge = "example.com/bridge" // most are on two NUMA nodes
	FPGA   = "example.com/fpga"   // only some have a topology
	Dongle = "example.com/dongle" // none has a topology
)

// Device is one device as its plugin describes it.
type Device struct {
	ID       string `json:"id"`
	Resource string `json:"resource"`
	NUMA     []int  `json:"numa"`
}

// Devices spreads devices over the machine's NUMA nodes. Their ids are unique across resources.
func (m Machine) Devices() []Device {
	var devices []Device
	counts := map[string]int{}
	add := func(count int, resource string, numa ...int) {
		for range count {
			id := fmt.Sprint(path.Base(resource), counts[resource])
			devices = append(devices, Device{ID: id, Resource: resource, NUMA: append([]int{}, numa...)})
			counts[resource]++
		}
	}
	last := len(m.NUMA) - 1
	for numa := range m.NUMA {
		if m.GPUNUMANodes == nil || slices.Contains(m.GPUNUMANodes, numa) {
			add(max(2, 8/cmp.Or(len(m.GPUNUMANodes), len(m.NUMA))), GPU, numa)
		}
		if numa%2 == 0 {
			add(3, NIC, numa)
		}
		if numa < last {
			add(max(1, 2/last), Bridge, numa, numa+1)
		}
	}
	add(1, Bridge, 0)
	add(1, Bridge, last)
	add(2, FPGA, 0)
	add(1, FPGA, last)
	add(2, FPGA)
	add(3, Dongle)
	return devices
}
