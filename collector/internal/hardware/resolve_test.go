package hardware

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/collector/internal/nvml"
)

func TestResolveEveryShape(t *testing.T) {
	h := newHost()
	h.a100("0000:01:00.0", "GPU-a", 0)
	h.a100("0000:02:00.0", "GPU-b", 1)
	h.pci("0000:03:00.0", "038000", "8086", "56c0").driver("i915").with("drm/card1/dev", "226:1", "drm/renderD128/dev", "226:128")
	h.nic("0000:d3:00.0")
	h.vf("0000:d3:00.4", "0000:d3:00.0", "vfio-pci")
	h.at("sys/bus/auxiliary/devices").link("mlx5_core.sf.2", "../../../devices/pci0000:00/0000:d3:00.0/mlx5_core.sf.2")
	h.splitMI300X(0x1b, 0)
	h.splitMI300X(0x3d, 1)
	h.pci("10000:e1:00.0", "088000", "8086", "0b25")
	inv := read(t, h).WithNVML([]nvml.GPU{splitA100()})

	type result struct{ Target, Hardware, Parent string }
	for _, c := range []struct {
		resource, id string
		want         result
	}{
		{"nvidia.com/gpu", "GPU-b", result{"GPU-b", "0000:02:00.0", ""}},
		{"nvidia.com/gpu.shared", "GPU-b::13", result{"GPU-b", "0000:02:00.0", ""}},
		{"nvidia.com/mig-1g.5gb", "MIG-1", result{"MIG-1", "MIG-1", "0000:01:00.0"}},
		{"nvidia.com/mig-1g.5gb", "MIG-1::2", result{"MIG-1", "MIG-1", "0000:01:00.0"}},
		{"nvidia.com/gpu", "MIG-GPU-a/3/0", result{"MIG-GPU-a/3/0", "MIG-1", "0000:01:00.0"}},
		{"nvidia.com/gpu", "MIG-GPU-b/5/1::0", result{"MIG-GPU-b/5/1", "MIG-GPU-b/5/1", "0000:02:00.0"}},
		{"nvidia.com/gpu", "nvidia1", result{"nvidia1", "0000:02:00.0", ""}},
		{"nvidia.com/gpu", "nvidia1/vgpu1", result{"nvidia1", "0000:02:00.0", ""}},
		{"nvidia.com/gpu", "nvidia0/gi3", result{"nvidia0/gi3", "MIG-1", "0000:01:00.0"}},
		{"nvidia.com/gpu", "nvidia1/gi3/vgpu1", result{"nvidia1/gi3", "nvidia1/gi3", "0000:02:00.0"}},
		{"amd.com/gpu", "0000:1b:00.0", result{"0000:1b:00.0", "0000:1b:00.0/xcp", "0000:1b:00.0"}},
		{"amd.com/gpu", "amdgpu_xcp_1", result{"amdgpu_xcp_1", "amdgpu_xcp_1", "0000:3d:00.0"}},
		{"gpu.intel.com/i915", "card1-7", result{"card1", "0000:03:00.0", ""}},
		{"gpu.intel.com/xe", "card9-0", result{"card9", "", ""}},
		{"gpu.intel.com/i915_monitoring", "all", result{"all", "", ""}},
		{"example.com/vf", "0000:d3:00.4", result{"0000:d3:00.4", "0000:d3:00.4", "0000:d3:00.0"}},
		{"example.com/vf", "0000:D3:00.4::1", result{"0000:D3:00.4", "0000:d3:00.4", "0000:d3:00.0"}},
		{"example.com/sf", "mlx5_core.sf.2", result{"mlx5_core.sf.2", "mlx5_core.sf.2", "0000:d3:00.0"}},
		{"example.com/other", "10000:e1:00.0", result{"10000:e1:00.0", "10000:e1:00.0", ""}},
		{"rdma/hca_shared_devices_a", "62", result{"hca_shared_devices_a", "", ""}},
		{"example.com/rdma_shared_b", "0", result{"rdma_shared_b", "", ""}},
		// Ids that only resemble slots are whole devices.
		{"example.com/tpu", "3", result{"3", "", ""}},
		{"example.com/fpga", "card0-1", result{"card0-1", "", ""}},
		{"example.com/token", "token-0", result{"token-0", "", ""}},
		{"example.com/gpu", "GPU-z", result{"GPU-z", "", ""}},
		{"example.com/odd", "::1", result{"::1", "", ""}},
		{"example.com/odd", "", result{"", "", ""}},
	} {
		target, ok := inv.Resolve(c.resource, []string{c.id})[c.id]
		got := result{Target: target.ID}
		if target.Hardware != nil {
			got.Parent = target.Hardware.Parent
			got.Hardware = target.Hardware.ID
		}
		if diff := cmp.Diff(c.want, got); diff != "" || !ok {
			t.Errorf("%s %q (has an entry: %t): %s", c.resource, c.id, ok, diff)
		}
	}
}

func TestReplicasCollapseWithoutHardware(t *testing.T) {
	var none *Inventory
	want := map[string]Target{"a::0": {ID: "a"}, "a::1": {ID: "a"}, "b": {ID: "b"}}
	if diff := cmp.Diff(want, none.Resolve("example.com/gpu", []string{"a::0", "a::1", "b"})); diff != "" {
		t.Error(diff)
	}
}

func hardwareOf(t *testing.T, inv *Inventory, resource, id string) Device {
	t.Helper()
	found := inv.Resolve(resource, []string{id})[id].Hardware
	if found == nil {
		t.Fatalf("%s has no hardware", id)
	}
	return *found
}

func TestMIGWithoutNVML(t *testing.T) {
	h := newHost()
	h.a100("0000:01:00.0", "GPU-a", 0)
	h.a100("0000:02:00.0", "GPU-b", 1).with("numa_node", "1")
	h.migInstance(1, 7)
	h.migInstance(1, 8)
	mixed := a100Labels(attrs{"nvidia.com/mig-1g.5gb.memory": "4864"})
	inv := read(t, h).WithLabels(mixed)
	expect(t, device(t, inv, "0000:02:00.0"), attrs{"migInstances": "2", "memory": "40960Mi"})
	instance := hardwareOf(t, inv, "nvidia.com/mig-1g.5gb.shared", "MIG-x::0")
	expect(t, instance, attrs{"profile": "1g.5gb", "memory": "4864Mi", "memorySource": "gpu-feature-discovery", "partition": "mig"})
	if instance.Parent != "0000:02:00.0" || instance.NUMANode != 1 || instance.UUID != "MIG-x" {
		t.Errorf("with one GPU split, got %+v", instance)
	}
	// The whole GPU's memory would overstate an instance.
	expect(t, hardwareOf(t, inv, "nvidia.com/mig-2g.10gb", "MIG-y"), attrs{"profile": "2g.10gb", "memory": ""})
	expect(t, hardwareOf(t, inv, "nvidia.com/gpu", "MIG-y"), attrs{"profile": "", "memory": ""})

	h.migInstance(0, 7)
	single := a100Labels(attrs{"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED", "nvidia.com/gpu.memory": "4864"})
	instance = hardwareOf(t, read(t, h).WithLabels(single), "nvidia.com/gpu", "MIG-x")
	expect(t, instance, attrs{"profile": "1g.5gb", "memory": "4864Mi", "model": "NVIDIA A100-SXM4-40GB"})
	if instance.Parent != "" || instance.NUMANode != -1 {
		t.Errorf("with two GPUs split, the parent is a guess: %+v", instance)
	}
}

func TestAnUnknownUUIDStillHasTheLabels(t *testing.T) {
	h := newHost()
	h.bareA100("0000:01:00.0")
	h.bareA100("pci0000:80/0000:81:00.0").with("numa_node", "1")
	for _, inv := range []*Inventory{nil, read(t, h)} {
		gpu := hardwareOf(t, inv.WithLabels(a100Labels(nil)), "nvidia.com/gpu", "GPU-z")
		expect(t, gpu, attrs{"kind": "gpu", "model": "NVIDIA-A100-SXM4-40GB", "memory": "40960Mi", "pcieRoot": ""})
		if gpu.UUID != "GPU-z" || gpu.PCIAddress != "" || gpu.NUMANode != -1 {
			t.Errorf("got %+v", gpu)
		}
	}
}
