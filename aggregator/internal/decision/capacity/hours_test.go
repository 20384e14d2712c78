package capacity_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// deviceHours rolls up one hour of a fleet, and describes each owner's GPU-hours.
func deviceHours(t *testing.T, fleet *cache.Cache, periods ...capacity.DevicePeriod) (owners []string) {
	t.Helper()
	rollup := &capacity.Rollup{
		Start:       atMinute(0),
		End:         atMinute(60),
		TeamLabels:  []string{"team"},
		DeviceUsage: map[string][]capacity.DevicePeriod{"a": periods},
	}
	if _, err := rollup.Steady(t.Context(), currentFleet(fleet)); err != nil {
		t.Fatal(err)
	}
	for _, row := range rollup.Hours().ByOwner {
		if row.IsDevice() {
			owners = append(owners, fmt.Sprintf("%s: %.3g allocated, %.3g measured, %.3g idle, %.3g busy", row.Workload, row.Allocated, row.Measured, row.Idle, row.Busy))
		}
	}
	slices.Sort(owners)
	return owners
}

func gpu0During(start, end int, utilization float64) capacity.DevicePeriod {
	return capacity.DevicePeriod{Start: atMinute(start), End: atMinute(end), Devices: []history.DeviceUsage{{Device: "gpu0", Utilization: utilization}}}
}

func TestOnlyMeasuredTimeCanBeIdle(t *testing.T) {
	fleet := reportedFleet(t, startPods(t, oneGPU.Snapshot("a"), mlPod("lab", 2, 1)))
	expectEqual(t, []string{"Pod/lab: 1 allocated, 0 measured, 0 idle, 0 busy"}, deviceHours(t, fleet))
	got := deviceHours(t, fleet, gpu0During(-15, 15, 0), gpu0During(45, 60, 0.8))
	expectEqual(t, []string{"Pod/lab: 1 allocated, 0.5 measured, 0.25 idle, 0.2 busy"}, got)
}

func TestEachOwnerOfASharedGPUHasOnlyItsPart(t *testing.T) {
	fleet := reportedFleet(t, startPods(t, timeSliced("a", 4), mlPod("one", 2, 1), mlPod("two", 2, 2)))
	want := []string{
		"Pod/one: 0.25 allocated, 0.25 measured, 0.125 idle, 0.1 busy",
		"Pod/two: 0.5 allocated, 0.5 measured, 0.25 idle, 0.2 busy",
	}
	expectEqual(t, want, deviceHours(t, fleet, gpu0During(0, 30, 0), gpu0During(30, 60, 0.8)))
}
