package hardware

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/headroom/headroom/internal/cpuset"
)

var pageKB = map[string]int64{"2Mi": 2 << 10, "1Gi": 1 << 20}

type tree fstest.MapFS

func (t tree) put(path string, value any) {
	t[path] = &fstest.MapFile{Data: fmt.Appendln(nil, value), Mode: 0o644}
}

// Files returns the parts of sysfs and procfs that describe the machine, by their path below "/".
func (m Machine) Files() fstest.MapFS {
	files := tree{}
	m.putCPUs(files)
	m.putMemory(files)
	return fstest.MapFS(files)
}

func (m Machine) putCPUs(files tree) {
	for _, name := range []string{"online", "possible", "present"} {
		files.put("sys/devices/system/cpu/"+name, m.cpusWhere(func(CPU) bool { return true }))
	}
	var cpuinfo strings.Builder
	for _, cpu := range m.CPUs {
		sharingCache := m.cpusWhere(func(o CPU) bool { return o.cache() == cpu.cache() })
		for name, value := range map[string]any{
			"online":                        1,
			"topology/core_id":              cpu.Core,
			"topology/physical_package_id":  cpu.Socket,
			"topology/thread_siblings_list": m.cpusWhere(func(o CPU) bool { return o.Socket == cpu.Socket && o.Core == cpu.Core }),
			"cache/index3/id":               cpu.cache(),
			"cache/index3/level":            3,
			"cache/index3/type":             "Unified",
			"cache/index3/size":             "32768K",
			"cache/index3/shared_cpu_list":  sharingCache,
			"cache/index3/shared_cpu_map":   mask(sharingCache, len(m.CPUs)),
		} {
			files.put(fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu.ID, name), value)
		}
		files[fmt.Sprintf("sys/devices/system/node/node%d/cpu%d", cpu.NUMA, cpu.ID)] = &fstest.MapFile{
			Data: fmt.Appendf(nil, "../../cpu/cpu%d", cpu.ID), Mode: fs.ModeSymlink,
		}
		fmt.Fprintf(&cpuinfo, "processor\t: %d\nvendor_id\t: GenuineIntel\ncpu MHz\t\t: 2000.000\nphysical id\t: %d\ncore id\t\t: %d\n\n",
			cpu.ID, cpu.Socket, cpu.Core)
	}
	files.put("proc/cpuinfo", cpuinfo.String())
}

func (m Machine) putMemory(files tree) {
	var ids []int
	var totalKB int64
	pages := map[string]int64{}
	for _, node := range m.NUMA {
		dir := fmt.Sprint("sys/devices/system/node/node", node.ID)
		kb := node.MemoryBytes >> 10
		ids = append(ids, node.ID)
		totalKB += kb
		files.put(dir+"/cpulist", m.CPUsOn(node.ID))
		files.put(dir+"/distance", strings.Trim(fmt.Sprint(node.Distances), "[]"))
		files.put(dir+"/meminfo", fmt.Sprintf("Node %d MemTotal: %d kB\nNode %[1]d MemFree: %[3]d kB", node.ID, kb, kb/2))
		for size, count := range node.HugePages {
			pages[size] += count
			files.put(fmt.Sprintf("%s/hugepages/hugepages-%dkB/nr_hugepages", dir, pageKB[size]), count)
		}
	}
	files.put("sys/devices/system/node/online", cpuset.Of(ids...))
	files.put("sys/devices/system/node/possible", cpuset.Of(ids...))
	for size, count := range pages {
		files.put(fmt.Sprintf("sys/kernel/mm/hugepages/hugepages-%dkB/nr_hugepages", pageKB[size]), count)
	}
	files.put("proc/meminfo", fmt.Sprintf("MemTotal: %d kB\nMemFree: %d kB\nMemAvailable: %[2]d kB\nSwapTotal: 0 kB\nSwapFree: 0 kB",
		totalKB, totalKB/2))
}

// mask writes a set as the kernel does: 32-bit words, the highest first.
func mask(set cpuset.Set, width int) string {
	words := make([]uint32, (width+31)/32)
	for id := range set.All() {
		words[id/32] |= 1 << (id % 32)
	}
	var text []string
	for _, word := range slices.Backward(words) {
		text = append(text, fmt.Sprintf("%08x", word))
	}
	return strings.Join(text, ",")
}
