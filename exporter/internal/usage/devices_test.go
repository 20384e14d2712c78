package usage

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestDeviceMeansLeaveOutWhatWasHardlyMeasured(t *testing.T) {
	var m Meter
	var means *headroomv1.Usage
	for tick := 0; means == nil && tick < 100; tick++ {
		measured := []collector.DeviceUsage{
			{Device: &headroomv1.Device{Id: "0", Uuid: "GPU-steady"}, Utilization: new(0.5), MemoryBytes: new(100.0)},
			{Device: &headroomv1.Device{Id: "only-memory"}, MemoryBytes: new(100.0)},
		}
		if tick < 3 {
			measured = append(measured, collector.DeviceUsage{Device: &headroomv1.Device{Id: "brief"}, Utilization: new(0.0)})
		}
		m.AddDevices(measured)
		if at := time.Duration(tick) * MeasureDevicesEvery; at%SampleEvery == 0 {
			means = m.Sample(time.Unix(0, 0).Add(at), &headroomv1.NodeSnapshot{}, collector.Usage{})
		}
	}
	want := []*headroomv1.DeviceUsage{{Device: "GPU-steady", Utilization: 0.5, MemoryBytes: new(int64(100))}}
	if diff := cmp.Diff(want, means.GetDevices(), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}
