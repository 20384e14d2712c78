package hardware

import (
	"maps"
	"testing"

	"github.com/headroom/headroom/collector/internal/nvml"
)

func a100Labels(more attrs) attrs {
	labels := attrs{
		"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB", "nvidia.com/gpu.memory": "40960",
		"nvidia.com/gpu.compute.major": "8", "nvidia.com/gpu.compute.minor": "0", "nvidia.com/gpu.clique": "c.1",
	}
	maps.Copy(labels, more)
	return labels
}

func splitA100() nvml.GPU {
	return nvml.GPU{
		UUID: "GPU-a", PCIAddress: "0000:01:00.0", Model: "NVIDIA A100-SXM4-40GB", MemoryBytes: 40536 << 20, ComputeCapability: "8.0",
		Minor: new(0), NVLinks: 12, NVLinkPeers: []string{"0000:02:00.0", "0000:03:00.0"}, Clique: "n.7",
		MIG: []nvml.MIGInstance{{UUID: "MIG-1", GPUInstance: 3, Profile: "1g.5gb", MemoryBytes: 4864 << 20}},
	}
}

func TestNVIDIAGPUThatStartsLate(t *testing.T) {
	h := newHost()
	h.bareA100("0000:01:00.0")
	h.nvidiaInformation("0000:01:00.0", "Unknown", "GPU-????????-????-????-????-????????????", 0, "No")
	var reader Reader
	d := device(t, reread(t, &reader, h), "0000:01:00.0")
	if d.UUID != "" || d.Attributes["model"] != "10de:20b0" {
		t.Errorf("placeholders passed for facts: %v", d)
	}
	h.a100("0000:01:00.0", "GPU-a", 0)
	if d := device(t, reread(t, &reader, h), "0000:01:00.0"); d.UUID != "GPU-a" {
		t.Errorf("got %v", d)
	}
}

func TestExcludedGPUIsUnhealthy(t *testing.T) {
	h := newHost()
	h.bareA100("0000:01:00.0")
	h.nvidiaInformation("0000:01:00.0", "NVIDIA L4", "GPU-a", 0, "Yes")
	expect(t, device(t, read(t, h), "0000:01:00.0"), attrs{"fault": "excluded by the driver"})
}

func TestNVMLOutranksLabelsInEitherOrder(t *testing.T) {
	h := newHost()
	h.a100("0000:01:00.0", "GPU-a", 0)
	plain := read(t, h)
	gpus := []nvml.GPU{splitA100()}
	for _, inv := range []*Inventory{plain.WithNVML(gpus).WithLabels(a100Labels(nil)), plain.WithLabels(a100Labels(nil)).WithNVML(gpus)} {
		expect(t, device(t, inv, "0000:01:00.0"), attrs{
			"memory": "40536Mi", "memorySource": "nvml", "modelSource": "nvml", "clique": "n.7",
			"nvlinks": "12", "nvlinkPeers": "0000:02:00.0,0000:03:00.0", "migInstances": "1",
		})
		instance := device(t, inv, "MIG-1")
		expect(t, instance, attrs{"partition": "mig", "profile": "1g.5gb", "memory": "4864Mi", "pcieRoot": "pci0000:00", "nvlinks": "", "migInstances": ""})
		if instance.Parent != "0000:01:00.0" || instance.PCIAddress != "" || instance.UUID != "MIG-1" || instance.NUMANode != 0 {
			t.Errorf("got %+v", instance)
		}
	}
	if got := plain.Devices(); len(got) != 1 || got[0].Attributes["memory"] != "" {
		t.Errorf("the first inventory changed: %v", got)
	}
}

func TestNVMLWithoutSysfs(t *testing.T) {
	var none *Inventory
	if got := none.WithNVML(nil).WithLabels(nil).Devices(); got != nil {
		t.Errorf("got %v", got)
	}
	d := device(t, none.WithNVML([]nvml.GPU{splitA100()}), "0000:01:00.0")
	if d.UUID != "GPU-a" || d.NUMANode != -1 || d.Attributes["vendor"] != "nvidia" {
		t.Errorf("got %+v", d)
	}
}

func TestLabels(t *testing.T) {
	const gfd = "gpu-feature-discovery"
	named := func(h host) { h.a100("0000:01:00.0", "GPU-a", 0) }
	bare := func(h host) { h.bareA100("0000:01:00.0") }
	for name, c := range map[string]struct {
		build        func(host)
		labels, want attrs
	}{
		"add to the driver's model": {named, nil, attrs{
			"model": "NVIDIA A100-SXM4-40GB", "modelSource": "driver", "memory": "40960Mi", "memorySource": gfd, "computeCapability": "8.0", "clique": "c.1",
		}},
		"give the model too":         {bare, nil, attrs{"model": "NVIDIA-A100-SXM4-40GB", "modelSource": gfd, "memory": "40960Mi"}},
		"lose the mark of sharing":   {bare, attrs{"nvidia.com/gpu.product": "Tesla-T4-SHARED"}, attrs{"model": "Tesla-T4"}},
		"are for another model":      {named, attrs{"nvidia.com/gpu.product": "Tesla-T4"}, attrs{"memory": "", "computeCapability": ""}},
		"hold no number":             {named, attrs{"nvidia.com/gpu.memory": "lots"}, attrs{"memory": "", "memorySource": ""}},
		"give an instance's memory":  {named, attrs{"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb"}, attrs{"memory": "", "computeCapability": "8.0"}},
		"skip a passed-through GPU":  {func(h host) { h.bareA100("0000:01:00.0").driver("vfio-pci") }, nil, attrs{"memory": ""}},
		"could be for either of two": {func(h host) { bare(h); h.bareA100("0000:02:00.0").with("device", "0x1eb8") }, nil, attrs{"model": "10de:20b0", "memory": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost()
			c.build(h)
			expect(t, device(t, read(t, h).WithLabels(a100Labels(c.labels)), "0000:01:00.0"), c.want)
		})
	}
}

func TestAMDPartitions(t *testing.T) {
	h := newHost()
	h.splitMI300X(0x1b, 0)
	h.splitMI300X(0x3d, 1).with("current_compute_partition", "SPX")
	inv := read(t, h)
	if got := len(inv.Devices()); got != 4 {
		t.Errorf("got %d devices, want two GPUs and two partitions", got)
	}
	expect(t, device(t, inv, "0000:1b:00.0"), attrs{"model": "AMD Instinct MI300X", "memory": "196608Mi", "memorySource": "driver"})
	targets := inv.Resolve("amd.com/gpu", []string{"0000:1b:00.0", "amdgpu_xcp_0", "0000:3d:00.0"})
	for id, memory := range map[string]string{"0000:1b:00.0": "98304Mi", "amdgpu_xcp_0": "98304Mi", "0000:3d:00.0": "196608Mi"} {
		expect(t, *targets[id].Hardware, attrs{"memory": memory})
	}
}
