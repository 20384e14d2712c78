package render

import (
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestADeviceThatAHoldKeepsIsNotShownAsFree(t *testing.T) {
	const free = headroomv1.DeviceState_DEVICE_STATE_FREE
	whole := &headroomv1.Device{State: free}
	sliced := &headroomv1.Device{State: free, Slots: []*headroomv1.DeviceSlot{{State: free}, {State: free}}}
	for want, got := range map[string]span{
		"free":                    deviceState(whole, 0),
		"held":                    deviceState(whole, 1),
		"held, 1 of 2 slots free": deviceState(sliced, 1),
	} {
		if got.text != want {
			t.Errorf("got %q, want %q", got.text, want)
		}
	}
}
