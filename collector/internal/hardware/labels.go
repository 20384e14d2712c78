package hardware

import (
	"strings"
	"unicode"
)

const labelPrefix = "nvidia.com/"

// gpuLabels are the labels of NVIDIA's GPU Feature Discovery, without their prefix.
type gpuLabels map[string]string

// WithLabels returns the inventory with what GPU Feature Discovery's node
// labels add to it. They never replace what the driver or NVML has told.
func (inv *Inventory) WithLabels(nodeLabels map[string]string) *Inventory {
	labels := gpuLabels{}
	for key, value := range nodeLabels {
		if name, ok := strings.CutPrefix(key, labelPrefix); ok {
			labels[name] = value
		}
	}
	if len(labels) == 0 {
		return inv
	}
	inv = inv.edit()
	inv.labels = labels
	gpus := inv.nvidiaGPUs()
	alike := allSameProduct(gpus)
	product, _ := labels.product()
	for _, gpu := range gpus {
		// The labels describe one model, even on a node that has several.
		labelsApply := alike
		if gpu.hasModelName() {
			labelsApply = sameModel(gpu.Attributes[attrModel], product)
		}
		if labelsApply {
			gpu = gpu.clone()
			labels.describeGPU(&gpu)
			inv.add(gpu)
		}
	}
	return inv
}

func allSameProduct(gpus []Device) bool {
	for _, gpu := range gpus {
		if gpu.Attributes[attrDeviceID] != gpus[0].Attributes[attrDeviceID] {
			return false
		}
	}
	return true
}

// hasModelName reports whether more than the PCI ids is known of the model.
func (d *Device) hasModelName() bool {
	source := d.Attributes[attrModelSource]
	return source != "" && source != sourcePCI
}

// sameModel ignores the spaces and punctuation that a label's value cannot hold.
func sameModel(a, b string) bool {
	bare := func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}
	return strings.Map(bare, a) == strings.Map(bare, b)
}

// product splits a label such as "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED".
// There is a profile only under the MIG strategy "single".
func (l gpuLabels) product() (model, profile string) {
	model, profile, _ = strings.Cut(strings.TrimSuffix(l["gpu.product"], "-SHARED"), "-MIG-")
	return model, profile
}

func (l gpuLabels) describeGPU(gpu *Device) {
	model, profile := l.product()
	if !gpu.hasModelName() {
		gpu.setModel(model, sourceLabels)
	}
	// With a profile, the memory is that of one instance.
	if profile == "" {
		l.fillMemory(gpu, "gpu.memory")
	}
	major := l["gpu.compute.major"]
	minor := l["gpu.compute.minor"]
	if major != "" && minor != "" && gpu.Attributes[attrComputeCapability] == "" {
		gpu.set(attrComputeCapability, major+"."+minor)
	}
	if gpu.Attributes[attrClique] == "" {
		gpu.set(attrClique, l["gpu.clique"])
	}
}

// describeMIG adds what the resource's name and the labels tell of an instance.
func (l gpuLabels) describeMIG(instance *Device, resource string) {
	name := strings.TrimSuffix(strings.TrimPrefix(resource, labelPrefix), ".shared")
	if profile, ok := strings.CutPrefix(name, "mig-"); ok {
		instance.set(attrProfile, profile)
		l.fillMemory(instance, name+".memory")
	} else if _, profile := l.product(); profile != "" && profile != "INVALID" {
		instance.set(attrProfile, profile)
		l.fillMemory(instance, "gpu.memory")
	}
}

func (l gpuLabels) fillMemory(device *Device, key string) {
	if mebibytes := parseNumber(l[key]); device.Attributes[attrMemory] == "" && mebibytes < 1<<40 {
		device.setMemory(mebibytes<<20, sourceLabels)
	}
}
