package hardware

import (
	"fmt"
	"io/fs"
	"strings"
)

// amdGPU is what the amdgpu driver reports about a GPU.
type amdGPU struct {
	model string
	bytes uint64
	// mode is how the GPU is split: "SPX" is whole, "CPX" is the finest.
	mode       string
	partitions []amdPartition
}

type amdPartition struct {
	// name is the name of a platform device, such as "amdgpu_xcp_3". The first partition has no name.
	name  string
	bytes uint64
}

func (g *amdGPU) describe(device *Device, dir folder) {
	mode := dir.text("current_compute_partition")
	if g.bytes == 0 || mode != g.mode {
		*g = amdGPU{model: dir.text("product_name"), bytes: dir.number("mem_info_vram_total"), mode: mode}
	}
	if mode != "" && mode != "SPX" && len(g.partitions) < 2 {
		g.partitions = readAMDPartitions(dir.root, device.PCIAddress)
	}
	device.setModel(g.model, sourceDriver)
	device.setMemory(g.bytes, sourceDriver)
}

// addPartitions adds a split GPU's children. The plugin offers the first of
// them under the GPU's own PCI address.
func (g *amdGPU) addPartitions(inv *Inventory, gpu Device) {
	for _, p := range g.partitions {
		child := gpu.partition(p.name, partitionXCP)
		child.set(attrProfile, strings.ToLower(g.mode))
		child.setMemory(p.bytes, sourceDriver)
		if p.name == "" {
			child.ID = gpu.ID + "/xcp"
			inv.aliases[gpu.ID] = child.ID
		}
		inv.add(child)
	}
}

// readAMDPartitions joins platform devices to a GPU by way of their render
// nodes, since only the compute topology says which GPU has each of those.
func readAMDPartitions(root fs.FS, address string) []amdPartition {
	byRenderNode := map[string]string{}
	platform := folder{root, "sys/devices/platform"}
	for _, name := range platform.names("amdgpu_xcp_") {
		for _, renderNode := range platform.sub(name + "/drm").names("renderD") {
			byRenderNode[renderNode] = name
		}
	}
	partitions := []amdPartition{{}}
	nodes := folder{root, "sys/devices/virtual/kfd/kfd/topology/nodes"}
	for _, number := range nodes.names("") {
		properties := nodes.fields(number+"/properties", " ")
		// The low three bits of the location number the partition, not a PCI function.
		location := parseNumber(properties["location_id"])
		slot := fmt.Sprintf("%04x:%02x:%02x.", parseNumber(properties["domain"]), location>>8, location>>3&0x1f)
		if location == 0 || !strings.HasPrefix(address, slot) {
			continue
		}
		bytes := parseNumber(nodes.fields(number+"/mem_banks/0/properties", " ")["size_in_bytes"])
		if name, ok := byRenderNode["renderD"+properties["drm_render_minor"]]; ok {
			partitions = append(partitions, amdPartition{name, bytes})
		} else {
			partitions[0].bytes = bytes
		}
	}
	return partitions
}
