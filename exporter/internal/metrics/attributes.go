package metrics

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	attributeSection = &section{title: "Device attributes"}

	deviceMemory = attributeSection.metric("headroom_device_memory_bytes",
		"Memory of a GPU or of a GPU partition.", "device", "resource", "pool")
	deviceLinkUp = attributeSection.metric("headroom_device_link_up",
		"1 if a network device has a port up, and else 0. A virtual function has the value of its physical function.", "device", "resource", "pool")
	deviceLinkSpeed = attributeSection.metric("headroom_device_link_speed_bytes",
		"Bytes a second that a network device's fastest working port carries.", "device", "resource", "pool")
	deviceNVLinks = attributeSection.metric("headroom_device_nvlinks",
		"NVLinks of a GPU that are up.", "device", "resource", "pool")
	deviceDetail = attributeSection.metric("headroom_device_detail_info",
		"Further attributes of a device, if the device has any of them. The label fault says why the device is unhealthy.",
		"device", "resource", "pool", "pcie_generation", "pcie_width", "partition", "profile", "nvlink_peers", "clique",
		"model_source", "memory_source", "fault")

	// detailAttributes are in the order of deviceDetail's labels.
	detailAttributes = []string{"pcieGeneration", "pcieWidth", "partition", "profile", "nvlinkPeers", "clique", "modelSource", "memorySource", "fault"}
)

func addAttributes(s *seriesSet, d *headroomv1.Device) {
	setQuantity := func(f *family, text string, scale float64) {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			s.set(f, scale*quantity.AsApproximateFloat64(), d.Id, d.Resource, d.Pool)
		}
	}
	setQuantity(deviceMemory, d.Attributes["memory"], 1)
	setQuantity(deviceLinkSpeed, strings.TrimSuffix(d.Attributes["linkSpeed"], "bps"), 1.0/8)
	setQuantity(deviceNVLinks, d.Attributes["nvlinks"], 1)
	if state, known := d.Attributes["linkState"]; known {
		s.set(deviceLinkUp, oneIf(state == "up"), d.Id, d.Resource, d.Pool)
	}
	details := make([]string, len(detailAttributes))
	for i, name := range detailAttributes {
		details[i] = d.Attributes[name]
	}
	if slices.Max(details) != "" {
		s.set(deviceDetail, 1, append([]string{d.Id, d.Resource, d.Pool}, details...)...)
	}
}
