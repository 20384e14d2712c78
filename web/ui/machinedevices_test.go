package ui

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestSharingOfAGPU(t *testing.T) {
	unknown := headroomv1.DeviceState_DEVICE_STATE_UNKNOWN
	gpu := &headroomv1.Device{
		Id:    "GPU-1",
		State: unknown,
		Slots: []*headroomv1.DeviceSlot{{Id: "GPU-1-0", State: unknown}, {Id: "GPU-1-1", State: unknown}},
	}
	card := &headroomv1.VGPUCardUse{
		Card:       &headroomv1.VGPUCard{Uuid: "GPU-1", Slots: 2},
		UsedSlots:  1,
		Pods:       []string{"team/notebook"},
		Incomplete: true,
	}
	unknownSlot := mark{"unknown", "?", "unknown"}
	for name, test := range map[string]struct {
		node *headroomv1.Node
		want *sharing
	}{
		"slots of an unknown state are not called used": {
			node: &headroomv1.Node{},
			want: &sharing{Summary: "2 slots, whose use is unknown", Slots: []mark{unknownSlot, unknownSlot}},
		},
		"under HAMi, its scheduler says who has the GPU": {
			node: &headroomv1.Node{VgpuCards: []*headroomv1.VGPUCardUse{card}},
			want: &sharing{Summary: "at least 1 of 2 slots used", Users: []string{"team/notebook"}},
		},
	} {
		if diff := cmp.Diff(test.want, new(machine).deviceOf(test.node, gpu).Sharing); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
