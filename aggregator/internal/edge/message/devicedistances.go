package message

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DistancesWithinNode gives the distances between the NUMA nodes of a node that has a report, and between its devices.
// If chosen is not empty, only the devices that it names are measured.
func DistancesWithinNode(node *model.Node, chosen []string) (*headroomv1.DistancesWithin, error) {
	snapshot, err := nodereport.Snapshot(node.Report)
	if err != nil {
		return nil, err
	}
	within, err := distancesWithinSnapshot(snapshot, chosen)
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	within.Sample = node.Sample
	return within, nil
}

// distancesWithinSnapshot measures the chosen devices of a snapshot. An error begins with the name of the field.
func distancesWithinSnapshot(s *headroomv1.NodeSnapshot, chosen []string) (*headroomv1.DistancesWithin, error) {
	devices, err := devicesToMeasure(s, chosen)
	if err != nil {
		return nil, err
	}
	within := &headroomv1.DistancesWithin{Node: s.GetName()}
	layout := numaLayoutOf(s.GetMachine())
	for _, node := range s.GetMachine().GetNumaNodes() {
		within.NumaNodes = append(within.NumaNodes, &headroomv1.NumaDistances{Id: node.GetId(), Distances: node.GetDistances()})
	}
	var locations []deviceLocation
	withoutNVLinks := 0
	for _, d := range devices {
		location := locateDevice(d, s.GetDevices())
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

// devicesToMeasure returns the devices that match one of the chosen words, or all devices if there are no words.
func devicesToMeasure(s *headroomv1.NodeSnapshot, chosen []string) ([]*headroomv1.Device, error) {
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
			const format = "devices: %.100q is not the id, PCI address, UUID, resource or kind of a device of node %s"
			return nil, fmt.Errorf(format, word, s.GetName())
		}
	}
	if len(devices) > topologyinfo.MaxMatrixSize {
		return nil, fmt.Errorf("devices: %d are past the limit of %d for a matrix; choose some by id, PCI address, UUID, resource or kind",
			len(devices), topologyinfo.MaxMatrixSize)
	}
	return devices, nil
}
