package cache_test

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

var gpuPool = model.PoolName{Driver: "gpu.example.com", Name: "pool"}

func sliceOn(node string) *model.Slice {
	device := &class.Device{Resource: gpuPool.Driver, Pool: gpuPool.Name, ID: "gpu-0", Origin: class.DRA, Units: 1}
	return &model.Slice{Pool: gpuPool, Count: 1, Devices: []model.SliceDevice{{Device: device, Node: node}}}
}

func describeDevices(s cache.Snapshot) string {
	text := fmt.Sprintf("counted %d, strays %d:", s.DeviceCounts.Resources[gpuPool.Driver], s.SlicesWithoutNode)
	for node, item := range s.Items() {
		text += fmt.Sprintf(" %s on %q has %d used", item.ID, node, item.Used.Units)
	}
	return text
}

func TestDevicesFollowSlicesAndClaims(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"))
	claim := &model.Claim{Spec: &model.ClaimSpec{}, Allocated: true, Results: []model.Allocation{{Pool: gpuPool, Device: "gpu-0"}}}
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { fleet.SetSlice("s", sliceOn("a")) }, `counted 1, strays 0: gpu-0 on "a" has 0 used`},
		{func() { fleet.SetClaim("default/c", claim) }, `counted 1, strays 0: gpu-0 on "a" has 1 used`},
		{func() { fleet.SetSlice("s", sliceOn("")) }, `counted 1, strays 0: gpu-0 on "" has 1 used`},
		{func() { fleet.SetClaim("default/c", nil) }, `counted 1, strays 0: gpu-0 on "" has 0 used`},
		{func() { fleet.SetSlice("s", sliceOn("b")) }, `counted 0, strays 1:`},
		{func() { scenario.Node("b").AddTo(fleet.Writer) }, `counted 1, strays 0: gpu-0 on "b" has 0 used`},
		{func() { fleet.SetSlice("s", nil) }, `counted 0, strays 0:`},
	} {
		step.change()
		if got := describeDevices(fleet.Snapshot()); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}
