package hardware

import (
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func FuzzDeviceFiles(f *testing.F) {
	h := newHost()
	h.a100("0000:01:00.0", "GPU-a", 0).with("max_link_speed", "16.0 GT/s PCIe", "max_link_width", "16")
	h.migInstance(0, 3)
	h.nic("0000:02:00.0").with("sriov_numvfs", "1", "infiniband/mlx5_0/ports/1/rate", "100 Gb/sec (4X EDR)", "infiniband/mlx5_0/ports/1/state", "4: ACTIVE")
	h.vf("0000:02:00.1", "0000:02:00.0", "vfio-pci")
	h.splitMI300X(3, 0)
	h.pci("0000:04:00.0", "010802", "144d", "a808").with("nvme/nvme0/model", "Disk", "nvme/nvme0/state", "live", "nvme/nvme0/nvme0n1/size", "2048")
	h.pci("0000:05:00.0", "030200", "10de", "20b0")
	files := map[string]string{}
	for name, file := range h.MapFS {
		if !file.Mode.IsDir() && !strings.Contains(name, "05:00.0") {
			files[name] = string(file.Data)
		}
	}
	seeded.FuzzFiles(f, 300, files, func(t *testing.T, name, content string) {
		changed := maps.Clone(h.MapFS)
		changed[name] = &fstest.MapFile{Data: []byte(content), Mode: changed[name].Mode}
		if changed[name].Mode != 0 && content != files[name] {
			return // MapFS follows a loop of links for ever.
		}
		inv, err := new(Reader).Read(changed)
		if err != nil {
			if !strings.Contains(err.Error(), name) {
				t.Fatalf("%q does not name %s", err, name)
			}
			return
		}
		device(t, inv, "0000:05:00.0")
		for _, d := range inv.Devices() {
			if _, err := proto.Marshal(&headroomv1.Device{Id: d.ID, Uuid: d.UUID, Attributes: d.Attributes}); err != nil || d.NUMANode < -1 || d.NUMANode > cpuset.MaxID {
				t.Fatalf("got %+v, %v", d, err)
			}
		}
	})
}
