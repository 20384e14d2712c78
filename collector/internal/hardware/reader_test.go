package hardware

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
)

func TestGPUBehindASwitch(t *testing.T) {
	h := newHost()
	h.pci("pci0000:17/0000:17:00.0/0000:18:00.0/0000:19:08.0/0000:1b:00.0", "030200", "10de", "20b0").driver("nvidia").with(
		"numa_node", "1", "max_link_speed", "16.0 GT/s PCIe", "max_link_width", "16", "current_link_speed", "2.5 GT/s PCIe")
	h.nvidiaInformation("0000:1b:00.0", "NVIDIA A100-SXM4-40GB", "GPU-a", 0, "No")
	want := []Device{{
		ID: "0000:1b:00.0", Kind: "gpu", PCIAddress: "0000:1b:00.0", UUID: "GPU-a", NUMANode: 1,
		Attributes: attrs{
			"kind": "gpu", "vendor": "nvidia", "vendorID": "10de", "deviceID": "20b0", "driver": "nvidia",
			"model": "NVIDIA A100-SXM4-40GB", "modelSource": "driver", "pcieGeneration": "4", "pcieWidth": "16",
			"pcieRoot": "pci0000:17", "pcieBridges": "0000:17:00.0,0000:18:00.0,0000:19:08.0",
		},
	}}
	if diff := cmp.Diff(want, read(t, h).Devices()); diff != "" {
		t.Error(diff)
	}
}

func TestKinds(t *testing.T) {
	for name, c := range map[string]struct{ class, vendor, want string }{
		"3D controller":        {"030200", "10de", "gpu"},
		"graphics card":        {"030000", "1002", "gpu"},
		"AMD Instinct":         {"120000", "1002", "gpu"},
		"Gaudi":                {"120000", "1da3", "accelerator"},
		"coprocessor":          {"0b4000", "8086", "accelerator"},
		"Ethernet":             {"020000", "8086", "nic"},
		"InfiniBand":           {"020700", "15b3", "infiniband"},
		"older InfiniBand":     {"0c0600", "15b3", "infiniband"},
		"NVMe":                 {"010802", "144d", "nvme"},
		"management console":   {"030000", "1a03", ""},
		"SATA":                 {"010601", "8086", ""},
		"bridge":               {"060400", "8086", ""},
		"a GPU's audio output": {"040300", "10de", ""},
	} {
		h := newHost()
		h.pci("0000:01:00.0", c.class, c.vendor, "0001")
		got := ""
		for _, d := range read(t, h).Devices() {
			got += d.Kind
		}
		if got != c.want {
			t.Errorf("%s is %q, want %q", name, got, c.want)
		}
	}
}

func TestPCIeRoots(t *testing.T) {
	for route, want := range map[string]attrs{
		"pci0000:00/0000:00:02.0": {"pcieRoot": "pci0000:00", "pcieBridges": ""},
		"pci0000:00/0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0": {"pcieRoot": "pci0000:00", "pcieBridges": "0000:00:0e.0,10000:e0:06.0"},
		"LNXSYSTM:00/LNXSYBUS:00/VMBUS:01/pci0001:00/0001:00:00.0":        {"pcieRoot": "pci0001:00", "pcieBridges": ""},
	} {
		h := newHost()
		h.pci(route, "010802", "144d", "a808")
		expect(t, device(t, read(t, h), path.Base(route)), want)
	}
}

func TestUnknownStaysUnknown(t *testing.T) {
	for _, numaNode := range []string{"-1", "", "garbage"} {
		h := newHost()
		h.pci("0000:01:00.0", "020000", "abcd", "0001").with("numa_node", numaNode, "max_link_speed", "Unknown", "max_link_width", "255")
		d := device(t, read(t, h), "0000:01:00.0")
		if d.NUMANode != -1 {
			t.Errorf("numa_node %q gave %d", numaNode, d.NUMANode)
		}
		expect(t, d, attrs{"vendor": "abcd", "model": "abcd:0001", "modelSource": "pci", "driver": "", "pcieGeneration": "", "pcieWidth": "", "linkState": "", "fault": ""})
	}
}

func TestNVMe(t *testing.T) {
	h := newHost()
	drive := h.pci("0000:01:00.0", "010802", "144d", "a824").driver("nvme").with(
		"nvme/nvme0/model", "PM1733 \xff   ", "nvme/nvme0/nvme0n1/size", "2097152", "nvme/nvme0/nvme0c0n2/size", "2097152")
	var reader Reader
	for state, fault := range map[string]string{"live": "", "resetting": "", "dead": "controller dead"} {
		drive.with("nvme/nvme0/state", state)
		expect(t, device(t, reread(t, &reader, h), "0000:01:00.0"), attrs{"model": "PM1733 ?", "capacity": "2048Mi", "fault": fault})
	}
}

// watched is a host that notes what is read, and can fail on a file.
type watched struct {
	host
	touched map[string]int
	broken  map[string]error
}

func watch(h host) *watched {
	return &watched{h, map[string]int{}, map[string]error{}}
}

func (w *watched) ReadFile(name string) ([]byte, error) {
	w.touched[path.Base(name)]++
	if err := w.broken[path.Base(name)]; err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return w.host.ReadFile(name)
}

func (w *watched) ReadLink(name string) (string, error) {
	w.touched[path.Base(name)]++
	return w.host.ReadLink(name)
}

func TestASecondReadTouchesOnlyWhatCanChange(t *testing.T) {
	h := newHost()
	h.a100("0000:01:00.0", "GPU-a", 0)
	h.nic("0000:02:00.0")
	h.vf("0000:02:00.1", "0000:02:00.0", "mlx5_core").with("net/eth1/operstate", "up")
	h.pci("0000:03:00.0", "010802", "144d", "a824").driver("nvme").with("nvme/nvme0/model", "m", "nvme/nvme0/nvme0n1/size", "8", "nvme/nvme0/state", "live")
	h.pci("0000:04:00.0", "088000", "8086", "0001")
	h.splitMI300X(5, 0)
	var reader Reader
	reread(t, &reader, h)
	w := watch(h)
	reread(t, &reader, w)
	want := map[string]int{"driver": 5, "operstate": 1, "speed": 1, "state": 1, "current_compute_partition": 1}
	if diff := cmp.Diff(want, w.touched); diff != "" {
		t.Error(diff)
	}
}

func TestNoPCITree(t *testing.T) {
	if _, err := new(Reader).Read(fstest.MapFS{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedReadIsAnErrorAndIsNotRemembered(t *testing.T) {
	for _, file := range []string{"class", "vendor", "numa_node"} {
		h := newHost()
		h.nic("0000:01:00.0")
		w := watch(h)
		w.broken[file] = syscall.EIO
		var reader Reader
		if _, err := reader.Read(w); !errors.Is(err, syscall.EIO) || !strings.Contains(err.Error(), "0000:01:00.0/"+file) {
			t.Errorf("%s: got %v", file, err)
		}
		if diff := cmp.Diff(read(t, h).Devices(), reread(t, &reader, h).Devices()); diff != "" {
			t.Errorf("%s: %s", file, diff)
		}
	}
}

func TestAGarbledClassIsAnError(t *testing.T) {
	h := newHost()
	h.nic("0000:01:00.0").with("class", "network")
	if _, err := new(Reader).Read(h); err == nil || !strings.Contains(err.Error(), `class: "network" is not a PCI class code`) {
		t.Errorf("got %v", err)
	}
}

func TestADeviceUnpluggedMidReadLeavesTheRest(t *testing.T) {
	h := newHost()
	h.nic("0000:01:00.0").remove("")
	h.nic("0000:02:00.0")
	if got := read(t, h).Devices(); len(got) != 1 || got[0].ID != "0000:02:00.0" {
		t.Errorf("got %v", got)
	}
}

func TestCachingNeverShows(t *testing.T) {
	seeded.Check(t, func(rt *rapid.T) {
		h := newHost()
		card := h.nic("0000:01:00.0")
		amd := h.splitMI300X(2, 0)
		gpu := h.bareA100("0000:03:00.0")
		changes := []func(){
			func() { card.with("net/eth0/operstate", "down") },
			func() { card.with("net/eth0/operstate", "up", "net/eth0/speed", "25000") },
			func() { h.vf("0000:01:00.1", "0000:01:00.0", "vfio-pci") },
			func() { h.vf("0000:01:00.1", "0000:01:00.0", "mlx5_core") },
			func() { h.at(pciDevices).remove("0000:01:00.1") },
			func() { amd.with("current_compute_partition", "SPX") },
			func() { amd.with("current_compute_partition", "DPX") },
			func() { h.a100("0000:03:00.0", "GPU-a", 0) },
			func() { gpu.driver("vfio-pci"); h.at("proc").remove("driver") },
			func() { h.migInstance(0, 1) },
		}
		var reader Reader
		var readings [][]Device
		var printed []string
		for _, change := range rapid.SliceOfN(rapid.IntRange(0, len(changes)-1), 1, 8).Draw(rt, "changes") {
			changes[change]()
			got := reread(t, &reader, h).Devices()
			if want := read(t, h).Devices(); fmt.Sprint(want) != fmt.Sprint(got) {
				rt.Fatal(cmp.Diff(want, got))
			}
			readings = append(readings, got)
			printed = append(printed, fmt.Sprint(got))
		}
		if !slices.EqualFunc(readings, printed, func(r []Device, p string) bool { return fmt.Sprint(r) == p }) {
			rt.Fatal("a later read changed an earlier one")
		}
	})
}

func TestTheManualListsEveryAttribute(t *testing.T) {
	source, sourceErr := os.ReadFile("inventory.go")
	page, pageErr := os.ReadFile("../../../docs/concepts/devices.md")
	keys := regexp.MustCompile(`\tattr\w+ += "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if err := errors.Join(sourceErr, pageErr); err != nil || len(keys) == 0 {
		t.Fatalf("found %d keys: %v", len(keys), err)
	}
	for _, key := range keys {
		if !strings.Contains(string(page), "`"+key[1]+"`") {
			t.Errorf("docs/concepts/devices.md lacks %s", key[1])
		}
	}
}
