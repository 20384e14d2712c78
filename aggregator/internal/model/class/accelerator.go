package class

import (
	"regexp"
	"strings"

	"k8s.io/utils/ptr"
)

// acceleratorName matches the resources and DRA drivers of GPUs and other accelerators.
var acceleratorName = regexp.MustCompile(`gpu|/mig-|tpu|npu|neuron|gaudi|ascend`)

// IsAccelerator reports whether the device is a GPU or another accelerator, by its kind or else by its resource's name.
func (d *Device) IsAccelerator() bool {
	if kind := d.Attributes["kind"]; kind != "" {
		return kind == "gpu" || kind == "accelerator"
	}
	isAmountOnAGPU := strings.Contains(d.Resource, "-mem") || strings.HasSuffix(d.Resource, "-cores")
	return !isAmountOnAGPU && acceleratorName.MatchString(strings.ToLower(d.Resource))
}

// Model returns the name of the device's model, or "".
func (d *Device) Model() string {
	if d.Spec == nil {
		return d.Attributes["model"]
	}
	return ptr.Deref(d.Spec.Attributes["productName"].StringValue, "")
}
