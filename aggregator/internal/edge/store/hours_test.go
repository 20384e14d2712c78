package store

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

func TestHoursAreSummedAndReplaced(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	first := time.Now().UTC().Truncate(time.Hour).Add(-2 * time.Hour)
	second := first.Add(time.Hour)
	gpus := capacity.Hardware{NodeType: "big", Resource: "nvidia.com/gpu", Model: "H100", IsAccelerator: true}
	hourWith := func(idle float64) capacity.Hours {
		return capacity.Hours{
			ByHardware: []capacity.HardwareHours{{Hardware: gpus, Figures: capacity.Figures{capacity.Capacity: 8}}},
			ByOwner: []capacity.OwnerHours{
				{Hardware: gpus, Owner: capacity.Owner{Namespace: "ml", Workload: "Notebook/lab"}, Use: capacity.Use{Allocated: 4, Measured: 4, Idle: idle}, HoursWithDevices: 1},
				{Hardware: gpus, Owner: capacity.Owner{Namespace: "ml", Workload: "Job/busy"}, Use: capacity.Use{Allocated: 1, Measured: 1}, HoursWithDevices: 1},
			},
		}
	}
	must[int](t)(0, s.SaveHours(t.Context(), hourWith(4), first, second))
	must[int](t)(0, s.SaveHours(t.Context(), hourWith(2), second))

	sums, idlest, counted, err := s.Hours(t.Context(), first, second.Add(time.Hour), 10)
	if err != nil || counted != 2 {
		t.Fatalf("got %d hours and the error %v, want 2 hours", counted, err)
	}
	want := capacity.Hours{
		ByHardware: []capacity.HardwareHours{{Hardware: gpus, Figures: capacity.Figures{capacity.Capacity: 16}}},
		ByOwner:    []capacity.OwnerHours{{Hardware: gpus, Owner: capacity.Owner{Namespace: "ml"}, Use: capacity.Use{Allocated: 10, Measured: 10, Idle: 6}, HoursWithDevices: 4, LastHour: second}},
	}
	if diff := cmp.Diff(want, sums); diff != "" {
		t.Error(diff)
	}
	lab := capacity.OwnerHours{Hardware: gpus, Owner: capacity.Owner{Namespace: "ml", Workload: "Notebook/lab"}, Use: capacity.Use{Allocated: 8, Measured: 8, Idle: 6}, HoursWithDevices: 2, LastHour: second}
	if diff := cmp.Diff([]capacity.OwnerHours{lab}, idlest); diff != "" {
		t.Error(diff)
	}
}

func TestDeviceUsageOfAReportIsReadBackForItsHour(t *testing.T) {
	s := openStore(t, pgtest.URL(t))
	hour := time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
	entry := entryOf(timed{hour.Add(2 * time.Minute), sample.Machine{Cores: 2, MemoryGiB: 8, GPUs: 1}.Snapshot("n")}, 1, false)
	devices := []history.DeviceUsage{{Device: "gpu0", Utilization: 0.5, MemoryBytes: new(int64(1024))}, {Device: "gpu1"}}
	entry.Usage = &history.Usage{Period: 5 * time.Minute, Devices: devices}
	must[[]model.Receipt](t)(s.Commit(t.Context(), []history.Entry{entry}, history.Bounds{StaleAfter: time.Minute}))

	if usage := must[map[string][]capacity.Usage](t)(s.Usage(t.Context(), hour)); len(usage) > 0 {
		t.Errorf("the CPUs were not measured, and have the usage %v", usage)
	}
	want := map[string][]capacity.DevicePeriod{"n": {{Start: hour.Add(-3 * time.Minute), End: hour.Add(2 * time.Minute), Devices: devices}}}
	for _, overlapped := range []time.Time{hour.Add(-time.Hour), hour} {
		if diff := cmp.Diff(want, must[map[string][]capacity.DevicePeriod](t)(s.DeviceUsage(t.Context(), overlapped))); diff != "" {
			t.Error(diff)
		}
	}
}
