package samplefleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// injectFaults gives an operator some faults to look into. before is the time until the last step.
func (s *simulation) injectFaults(before time.Duration) {
	edit := func(name string, change func(*node)) {
		for _, n := range slices.Concat(s.pools...) {
			if n.GetName() == name {
				change(n)
				s.markChanged(n)
			}
		}
	}
	failGPU := func(n *node) {
		for len(n.jobs) > 0 {
			s.stop(n, 0)
		}
		d := n.GetDevices()[s.random.IntN(len(n.GetDevices()))]
		d.State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
		d.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
		n.Kubelet.Allocatable[sample.GPU] = fmt.Sprint(len(n.GetDevices()) - 1)
	}
	switch before {
	case 9 * day:
		edit("sample-h100-12", failGPU)
	case 3 * day:
		edit("sample-a100-31", failGPU)
	case day:
		edit("sample-l4-08", func(n *node) { n.Scheduling.Cordoned = true })
	case 0:
		edit(Silent, func(n *node) { n.Labels["sample.headroom.dev/note"] = "powered-off" })
		edit("sample-mem-05", func(n *node) {
			n.Sources[5].State = headroomv1.SourceState_SOURCE_STATE_FAILED
			n.Sources[5].Message = "sample: open /sys/bus/pci/devices: permission denied"
		})
		edit("sample-h100-03", func(n *node) {
			if len(n.GetPods()) == 0 {
				return
			}
			container := n.GetPods()[0].Containers[0]
			container.Drift = true
			container.EnforcedCpus = new(n.GetMachine().GetOnlineCpus())
		})
	}
}
