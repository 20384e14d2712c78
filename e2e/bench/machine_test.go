//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/cpuset"
)

// Two sockets of 64 cores, a NUMA node each. CPU n shares a core with CPU n+128.
const (
	cpuCount     = 256
	coreCount    = cpuCount / 2
	numaCount    = 2
	gpuCount     = 8
	numaBytes    = 512 << 30
	processCount = 2500
)

// tree is a host's files below a folder.
type tree struct {
	t      *testing.T
	root   string
	random *rand.Rand
}

func (tr tree) must(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

func (tr tree) path(name string) string {
	full := filepath.Join(tr.root, name)
	tr.must(os.MkdirAll(filepath.Dir(full), 0o755))
	return full
}

// write puts each value, and a newline, in a file of that name in folder.
func (tr tree) write(folder string, files map[string]any) {
	for name, value := range files {
		tr.must(os.WriteFile(tr.path(path.Join(folder, name)), fmt.Appendln(nil, value), 0o644))
	}
}

// replace changes a file in one step, as the kubelet does.
func (tr tree) replace(name string, content []byte) {
	draft := tr.path(path.Join(path.Dir(name), ".draft"))
	tr.must(os.WriteFile(draft, content, 0o644))
	tr.must(os.Rename(draft, tr.path(name)))
}

// link makes a relative link, as sysfs has.
func (tr tree) link(name, target string) {
	relative, err := filepath.Rel(path.Dir(name), target)
	tr.must(err)
	tr.must(os.Symlink(relative, tr.path(name)))
}

func threadsOf(firstCore, cores int) cpuset.Set {
	last := firstCore + cores - 1
	return cpuset.MustParse(fmt.Sprintf("%d-%d,%d-%d", firstCore, last, firstCore+coreCount, last+coreCount))
}

func numaOfCore(core int) int { return core / (coreCount / numaCount) }

func numaOfGPU(gpu int) int { return gpu / (gpuCount / numaCount) }

func gpuUUID(gpu int) string { return fmt.Sprintf("GPU-%08x-5d1c-4f0e-9a77-3c2b1a098f7e", gpu) }

func (tr tree) writeMachine() {
	all := threadsOf(0, coreCount)
	tr.write("sys/devices/system/cpu", map[string]any{"online": all, "possible": all, "present": all, "offline": "", "isolated": "", "nohz_full": "(null)"})
	tr.write("sys/devices/system/node", map[string]any{"online": "0-1", "possible": "0-1", "has_cpu": "0-1", "has_memory": "0-1"})
	for numa := range numaCount {
		tr.write(fmt.Sprint("sys/devices/system/node/node", numa), map[string]any{
			"cpulist":  threadsOf(numa*coreCount/numaCount, coreCount/numaCount),
			"distance": []string{"10 32", "32 10"}[numa],
			"meminfo":  fmt.Sprintf("Node %d MemTotal: %d kB\nNode %[1]d MemFree: 1000 kB", numa, numaBytes>>10),
			"hugepages/hugepages-2048kB/nr_hugepages":    0,
			"hugepages/hugepages-1048576kB/nr_hugepages": 0,
		})
	}
	for cpu := range cpuCount {
		tr.writeCPU(cpu)
	}
	for gpu := range gpuCount {
		tr.writePCIRoot(gpu)
	}
	tr.writeProc()
}

func (tr tree) writeCPU(cpu int) {
	core := cpu % coreCount
	folder := fmt.Sprint("sys/devices/system/cpu/cpu", cpu)
	numa := numaOfCore(core)
	tr.write(folder+"/topology", map[string]any{
		"core_id": core % (coreCount / numaCount), "physical_package_id": numa,
		"thread_siblings_list": threadsOf(core, 1), "core_cpus_list": threadsOf(core, 1),
		"package_cpus_list": threadsOf(numa*coreCount/numaCount, coreCount/numaCount),
	})
	for index, cache := range []struct {
		level, cores int
		kind         string
	}{{1, 1, "Data"}, {1, 1, "Instruction"}, {2, 1, "Unified"}, {3, 8, "Unified"}} {
		tr.write(fmt.Sprint(folder, "/cache/index", index), map[string]any{
			"level": cache.level, "type": cache.kind, "id": core / cache.cores, "shared_cpu_list": threadsOf(core-core%cache.cores, cache.cores),
		})
	}
	node := fmt.Sprint("sys/devices/system/node/node", numa)
	tr.link(fmt.Sprint(folder, "/node", numa), node)
	tr.link(fmt.Sprint(node, "/cpu", cpu), folder)
}

// writePCIRoot adds a GPU with a network card and a drive beside it, and the
// bridges and chipset functions that make up most of a real PCI tree.
func (tr tree) writePCIRoot(gpu int) {
	bus := 0x10 * (gpu + 1)
	root := fmt.Sprintf("sys/devices/pci0000:%02x", bus)
	add := func(parent string, bus, slot int, class, vendor, driver string) (folder, address string) {
		address = fmt.Sprintf("0000:%02x:%02x.0", bus, slot)
		folder = path.Join(parent, address)
		tr.write(folder, map[string]any{
			"class": class, "vendor": vendor, "device": "0x2330", "numa_node": numaOfGPU(gpu), "max_link_speed": "32.0 GT/s PCIe", "max_link_width": 16,
		})
		tr.link("sys/bus/pci/devices/"+address, folder)
		tr.write("sys/bus/pci/drivers/"+driver, map[string]any{"uevent": ""})
		tr.link(folder+"/driver", "sys/bus/pci/drivers/"+driver)
		return folder, address
	}
	var bridges []string
	for slot := range 16 {
		bridge, _ := add(root, bus, slot, "0x060400", "0x1022", "pcieport")
		bridges = append(bridges, bridge)
	}
	_, address := add(bridges[0], bus+1, 0, "0x030200", "0x10de", "nvidia")
	tr.write("proc/driver/nvidia/gpus/"+address, map[string]any{
		"information": fmt.Sprintf("Model: \t\t NVIDIA H100 80GB HBM3\nGPU UUID: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No", gpuUUID(gpu), gpu),
	})
	card, _ := add(bridges[1], bus+2, 0, "0x020000", "0x15b3", "mlx5_core")
	tr.write(fmt.Sprint(card, "/net/eth", gpu), map[string]any{"operstate": "up", "carrier": 1, "speed": 400000, "flags": "0x1003"})
	drive, _ := add(bridges[2], bus+3, 0, "0x010802", "0x144d", "nvme")
	tr.write(fmt.Sprint(drive, "/nvme/nvme", gpu), map[string]any{"model": "Drive", "state": "live", fmt.Sprintf("nvme%dn1/size", gpu): 1 << 32})
}

func (tr tree) writeProc() {
	var stat strings.Builder
	stat.WriteString("cpu  52220000 0 11534000 674040000 35500 0 73300 0 0 0\n")
	for cpu := range cpuCount {
		fmt.Fprintf(&stat, "cpu%d %d 0 157800 8195000 3100 0 16200 0 0 0\n", cpu, 647000+cpu)
	}
	stat.WriteString("intr 263155" + strings.Repeat(" 377", 4000) + "\nctxt 305695\nbtime 1798172224")
	tr.write("proc", map[string]any{
		"stat": stat.String(), "meminfo": fmt.Sprintf("MemTotal: %d kB", numaCount*numaBytes>>10),
		"self/mountinfo": "32 23 0:27 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
	})
	// The kubelet starts after the kernel's threads, so a search passes them all.
	for pid := 1; pid <= processCount; pid++ {
		tr.write(fmt.Sprint("proc/", pid), map[string]any{"comm": "kworker"})
	}
	tr.write("proc/9999", map[string]any{"comm": "kubelet", "cmdline": "/usr/bin/kubelet\x00--config=/var/lib/kubelet/config.yaml\x00"})
}
