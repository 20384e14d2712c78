package hardware

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

type attrs = map[string]string

// host is a made-up root file system.
type host struct{ fstest.MapFS }

func newHost() host {
	return host{fstest.MapFS{pciDevices: {Mode: fs.ModeDir}}}
}

// place is a folder of a host.
type place struct {
	host host
	path string
}

func (h host) at(path string) place { return place{h, path} }

// with writes pairs of file names and contents.
func (p place) with(pairs ...string) place {
	for i := 0; i < len(pairs); i += 2 {
		p.host.MapFS[p.path+"/"+pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1] + "\n")}
	}
	return p
}

func (p place) link(name, target string) place {
	p.host.MapFS[p.path+"/"+name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
	return p
}

func (p place) driver(name string) place { return p.link("driver", "../../bus/pci/drivers/"+name) }

func (p place) remove(name string) {
	for file := range p.host.MapFS {
		if strings.HasPrefix(file+"/", path.Join(p.path, name)+"/") {
			delete(p.host.MapFS, file)
		}
	}
}

// pci adds a function on NUMA node 0. A bare address goes below pci0000:00.
func (h host) pci(route, class, vendor, product string) place {
	if !strings.Contains(route, "/") {
		route = "pci0000:00/" + route
	}
	h.at(pciDevices).link(path.Base(route), "../../../devices/"+route)
	return h.at("sys/devices/"+route).with("class", "0x"+class, "vendor", "0x"+vendor, "device", "0x"+product, "numa_node", "0")
}

func (h host) nic(address string) place {
	return h.pci(address, "020000", "15b3", "101d").driver("mlx5_core").
		with("net/eth0/operstate", "up", "net/eth0/speed", "100000", "net/eth0/flags", "0x1003", "net/eth0/type", "1")
}

func (h host) vf(address, parent, driver string) place {
	return h.pci(address, "020000", "15b3", "101e").driver(driver).link("physfn", "../"+parent)
}

// bareA100 is a GPU whose proc/driver/nvidia is out of sight.
func (h host) bareA100(address string) place {
	return h.pci(address, "030200", "10de", "20b0").driver("nvidia")
}

func (h host) a100(address, uuid string, minor int) place {
	h.nvidiaInformation(address, "NVIDIA A100-SXM4-40GB", uuid, minor, "No")
	return h.bareA100(address)
}

func (h host) nvidiaInformation(address, model, uuid string, minor int, excluded string) {
	h.at("proc/driver/nvidia/gpus/"+address).with("information", fmt.Sprintf(
		"Model: \t\t %s\nIRQ:   \t\t 16\nGPU UUID: \t %s\nBus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t %s",
		model, uuid, address, minor, excluded))
}

func (h host) migInstance(minor, gpuInstance int) {
	h.at(fmt.Sprintf("proc/driver/nvidia/capabilities/gpu%d/mig/gi%d/ci0", minor, gpuInstance)).with("access", "DeviceFileMinor: 4")
}

// splitMI300X adds a GPU in two partitions; the second is amdgpu_xcp_<index>.
func (h host) splitMI300X(bus, index int) place {
	for half := range 2 {
		h.at(fmt.Sprintf("sys/devices/virtual/kfd/kfd/topology/nodes/%d", 1+2*index+half)).with(
			"properties", fmt.Sprintf("simd_count 608\nlocation_id %d\ndomain 0\ndrm_render_minor %d", bus<<8|half, 128+8*index+half),
			"mem_banks/0/properties", fmt.Sprintf("heap_type 1\nsize_in_bytes %d", 96<<30))
	}
	h.at(fmt.Sprintf("sys/devices/platform/amdgpu_xcp_%d/drm/renderD%d", index, 129+8*index)).with("dev", "226:129")
	return h.pci(fmt.Sprintf("0000:%02x:00.0", bus), "120000", "1002", "74a1").driver("amdgpu").
		with("product_name", "AMD Instinct MI300X", "mem_info_vram_total", fmt.Sprint(192<<30), "current_compute_partition", "DPX")
}

func read(t testing.TB, root fs.FS) *Inventory {
	t.Helper()
	return reread(t, new(Reader), root)
}

func reread(t testing.TB, reader *Reader, root fs.FS) *Inventory {
	t.Helper()
	inv, err := reader.Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func device(t *testing.T, inv *Inventory, id string) Device {
	t.Helper()
	for _, d := range inv.Devices() {
		if d.ID == id {
			return d
		}
	}
	t.Fatalf("no device %s in %v", id, inv.Devices())
	return Device{}
}

// expect compares the named attributes; "" stands for absent. A fault must come with Unhealthy.
func expect(t *testing.T, d Device, want attrs) {
	t.Helper()
	got := attrs{}
	for key := range want {
		got[key] = d.Attributes[key]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", d.ID, diff)
	}
	if d.Unhealthy != (d.Attributes["fault"] != "") {
		t.Errorf("%s: unhealthy is %t with fault %q", d.ID, d.Unhealthy, d.Attributes["fault"])
	}
}
