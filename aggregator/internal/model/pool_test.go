package model_test

import (
	"fmt"
	"slices"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

var gpuPool = model.PoolName{Driver: "dra", Name: "pool"}

// sliceOf returns one of a generation's count slices, with some devices on the node "n".
func sliceOf(generation, count int64, ids ...string) *model.Slice {
	slice := &model.Slice{Pool: gpuPool, Generation: generation, Count: count}
	for _, id := range ids {
		device := &class.Device{Resource: gpuPool.Driver, Pool: gpuPool.Name, ID: id, Origin: class.DRA, Units: 1, Spec: &resourcev1.Device{}}
		slice.Devices = append(slice.Devices, model.SliceDevice{Device: device, Node: "n"})
	}
	return slice
}

func poolOf(list ...*model.Slice) *model.Pool {
	pool := &model.Pool{Name: gpuPool, Slices: map[string]*model.Slice{}, Claims: map[string]*model.Claim{}}
	for i, slice := range list {
		pool.Slices[fmt.Sprint(i)] = slice
	}
	return pool
}

func allocate(pool *model.Pool, pod string, result model.Allocation) {
	result.Pool = gpuPool
	pool.Claims[model.ClaimKey("", pod, false)] = &model.Claim{
		Spec:    &model.ClaimSpec{},
		Results: []model.Allocation{result},
		Pods:    []string{"default/" + pod},
	}
}

func TestOnlyACompleteAndValidPoolIsReady(t *testing.T) {
	unknownCounter := sliceOf(1, 1, "a")
	unknownCounter.Devices[0].Draws = []class.Draw{{Counter: class.Counter{Name: "memory"}, Amount: 1}}
	for name, test := range map[string]struct {
		pool *model.Pool
		want map[string]class.Status
	}{
		"all slices are known":       {poolOf(sliceOf(1, 2, "a"), sliceOf(1, 2, "b")), map[string]class.Status{"a": class.Ready, "b": class.Ready}},
		"the latest generation wins": {poolOf(sliceOf(1, 1, "a"), sliceOf(2, 1, "b")), map[string]class.Status{"b": class.Ready}},
		"a slice is missing":         {poolOf(sliceOf(1, 2, "a")), map[string]class.Status{"a": class.Unknown}},
		"a device is listed twice":   {poolOf(sliceOf(1, 1, "a", "a")), map[string]class.Status{"a": class.Unknown}},
		"a counter is unknown":       {poolOf(unknownCounter), map[string]class.Status{"a": class.Unknown}},
	} {
		got := map[string]class.Status{}
		for _, item := range test.pool.Devices(nil)["n"] {
			got[item.ID] = item.Status
		}
		expect(t, name, got, test.want)
	}
}

func TestTaintRuleTaintsOnlyItsDevice(t *testing.T) {
	pool := poolOf(sliceOf(1, 1, "a", "b"))
	rule := &model.TaintRule{Device: "a", Taint: resourcev1.DeviceTaint{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	devices := pool.Devices([]*model.TaintRule{rule})["n"]
	expect(t, "the selected device", devices[0].Tainted(nil), true)
	expect(t, "the other device", devices[1].Tainted(nil), false)
	expect(t, "once the rule is gone", pool.Devices(nil)["n"][0].Tainted(nil), false)
}

func TestSharesOfADeviceAddUpAndGiveTheirPodsAShape(t *testing.T) {
	slice := sliceOf(1, 1, "a")
	slice.Devices[0].Form = class.Consumable
	slice.Devices[0].Capacities = []class.Capacity{{Name: "memory", Total: 80}}
	pool := poolOf(slice)
	allocate(pool, "p", model.Allocation{Device: "a", Shared: true, Capacity: map[string]int64{"memory": 20}})
	held := model.HeldDevice{Resource: "dra", Pool: "pool", ID: "a", Use: class.Use{Units: 1, Capacity: []int64{40}}}
	node := nodeFrom(model.Sources{
		NodeObject:   &model.Object{},
		SliceDevices: pool.Devices(nil)["n"],
		BoundPods:    []*model.Pod{scenario.Pod("p").Bound()},
		Places:       []model.Place{placeWith(held)},
	})

	expect(t, "use", node.Devices[0].Used, class.Use{Units: 2, Capacity: []int64{60}})
	var thousandths []int64
	for _, shape := range slices.SortedFunc(slices.Values(node.PodShapes()), model.PodShape.Compare) {
		thousandths = append(thousandths, shape.Amount)
	}
	expect(t, "the pods' shares", thousandths, []int64{250, 500})
}

func TestHoldKeepsAnEquivalentDeviceWhenItsOwnIsTaken(t *testing.T) {
	pool := poolOf(sliceOf(1, 1, "a", "b", "c"))
	allocate(pool, "stranger", model.Allocation{Device: "a"})
	devices := pool.Devices(nil)["n"]
	held := model.HeldDevice{Resource: "dra", Pool: "pool", ID: "a", Use: class.Use{Units: 1}}
	model.TakeKept(devices, []model.KeptDevice{{HeldDevice: held}})
	expect(t, "use", usedUnits(devices), map[string]int64{"dra/a": 1, "dra/b": 1})
}
