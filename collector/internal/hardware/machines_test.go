package hardware

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const machinesFolder = "../../../../shared/data/machines"

// spotChecks were read from the machines' files by other means.
var spotChecks = map[string]map[string]attrs{
	"xeon-4108-2s-8accel-ib": {
		"0000:1a:00.0": {"kind": "infiniband", "pcieGeneration": "3", "pcieWidth": "16", "pcieRoot": "pci0000:17", "pcieBridges": "0000:17:00.0,0000:18:00.0,0000:19:04.0"},
		"0000:1b:00.0": {"kind": "accelerator", "vendor": "nec", "driver": "ve_drv"},
		"0000:60:00.0": {"linkState": "up", "linkSpeed": "1Gbps"},
		"0000:60:00.1": {"linkState": "down", "fault": ""},
	},
	"xeon-e5-2s-phi-ib": {
		"0000:82:00.0": {"kind": "infiniband", "linkSpeed": "56Gbps", "rdma": "true"},
		"0000:00:02.0": {"kind": "nvme", "driver": "nvme"},
	},
	"vm-nvidia-gpu": {"0000:06:00.0": {"kind": "gpu", "vendor": "nvidia", "model": "10de:15f8"}},
}

func TestRealMachinesAgreeWithLspci(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(machinesFolder, "expected.json"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("../shared is absent")
	}
	var expected struct {
		Machines []struct {
			Name, File, Root string
			Expected         struct {
				PCI struct {
					Groups []struct {
						Class    string `json:"pci_class"`
						Vendor   string
						NUMANode int `json:"numa_node"`
						Count    int
					} `json:"nic_gpu_accel_nvme"`
				}
			}
		}
	}
	if err := errors.Join(err, json.Unmarshal(data, &expected)); err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, machine := range expected.Machines {
		want := map[string]int{}
		for _, group := range machine.Expected.PCI.Groups {
			// Every VGA controller of these machines is a console.
			if group.Class != "0300" {
				want[fmt.Sprint(group.Vendor, " on ", group.NUMANode)] += group.Count
			}
		}
		if len(want) == 0 {
			continue
		}
		compared++
		t.Run(machine.Name, func(t *testing.T) {
			scratch := t.TempDir()
			if out, err := exec.Command("tar", "-xf", filepath.Join(machinesFolder, machine.File), "-C", scratch).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			inv := read(t, os.DirFS(filepath.Join(scratch, machine.Root)))
			got := map[string]int{}
			for _, d := range inv.Devices() {
				got[fmt.Sprint(d.Attributes["vendorID"], " on ", d.NUMANode)]++
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			for id, want := range spotChecks[machine.Name] {
				expect(t, device(t, inv, id), want)
			}
		})
	}
	if compared == 0 {
		t.Error("no machine has PCI devices")
	}
}
