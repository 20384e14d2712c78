package topologyinfo

import (
	"fmt"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Within returns the distances between a node's NUMA nodes, and between its devices. If chosen is not empty,
// only the devices that it names are measured. An error begins with the name of the field.
func Within(s *headroomv1.NodeSnapshot, chosen []string) (*headroomv1.DistancesWithin, error) {
	devices, err := chosenDevices(s, chosen)
	if err != nil {
		return nil, err
	}
	within := &headroomv1.DistancesWithin{Node: s.GetName()}
	layout := layoutOf(s.GetMachine())
	for _, node := range s.GetMachine().GetNumaNodes() {
		within.NumaNodes = append(within.NumaNodes, &headroomv1.NumaDistances{Id: node.GetId(), Distances: node.GetDistances()})
	}
	var locations []deviceLocation
	withoutNVLinks := 0
	for _, d := range devices {
		location := locate(d, s.GetDevices())
		locations = append(locations, location)
		within.Devices = append(within.Devices, &headroomv1.LocatedDevice{
			Resource:   d.GetResource(),
			Id:         d.GetId(),
			PciAddress: d.GetPciAddress(),
			NumaNodes:  location.numa,
		})
		if lacksNVLinkInfo(d) {
			withoutNVLinks++
		}
	}
	for i, a := range locations {
		for j := i + 1; j < len(locations); j++ {
			within.Pairs = append(within.Pairs, &headroomv1.DeviceDistance{
				From:         int32(i),
				To:           int32(j),
				Path:         layout.path(a, locations[j]),
				NumaDistance: layout.distance(a.numa, locations[j].numa),
			})
		}
	}
	if withoutNVLinks > 1 {
		within.Warnings = []string{
			fmt.Sprintf("%d NVIDIA GPUs tell of no NVLinks; only the exporter's NVML build can see them", withoutNVLinks),
		}
	}
	return within, nil
}

// lacksNVLinkInfo reports whether a device is a whole NVIDIA GPU for which the exporter reported nothing about NVLinks.
func lacksNVLinkInfo(d *headroomv1.Device) bool {
	attributes := d.GetAttributes()
	isWholeNVIDIAGPU := attributes["kind"] == "gpu" && attributes["vendor"] == "nvidia" && attributes["partition"] == ""
	return isWholeNVIDIAGPU && attributes["nvlinks"] == "" && attributes["nvlinkPeers"] == ""
}

// chosenDevices returns the devices that match one of the chosen words, or all devices if there are no words.
func chosenDevices(s *headroomv1.NodeSnapshot, chosen []string) ([]*headroomv1.Device, error) {
	matched := map[string]bool{}
	for _, word := range chosen {
		matched[word] = false
	}
	var devices []*headroomv1.Device
	for _, d := range s.GetDevices() {
		wanted := len(chosen) == 0
		for _, word := range []string{d.GetId(), d.GetPciAddress(), d.GetUuid(), d.GetResource(), d.GetAttributes()["kind"]} {
			_, isChosen := matched[word]
			if isChosen && word != "" {
				matched[word] = true
				wanted = true
			}
		}
		if wanted {
			devices = append(devices, d)
		}
	}
	for _, word := range chosen {
		if !matched[word] {
			return nil, fmt.Errorf("devices: %.100q is not the id, PCI address, UUID, resource or kind of a device of node %s", word, s.GetName())
		}
	}
	if len(devices) > maxMatrixSize {
		return nil, fmt.Errorf("devices: %d are past the limit of %d for a matrix; choose some by id, PCI address, UUID, resource or kind",
			len(devices), maxMatrixSize)
	}
	return devices, nil
}
