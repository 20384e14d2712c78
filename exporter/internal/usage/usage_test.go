package usage

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// meter samples a container with four exclusive CPUs each minute, at these readings of its counters.
func meter(seconds ...float64) (all []*headroomv1.Usage) {
	snapshot := &headroomv1.NodeSnapshot{Pods: []*headroomv1.Pod{{
		Namespace: "ml", Name: "p", Containers: []*headroomv1.Container{{Name: "app", Cpus: &headroomv1.CpuStates{Exclusive: "2-5"}}},
	}}}
	var m Meter
	for minute, ran := range seconds {
		if means := m.Sample(time.Unix(int64(60*minute), 0), snapshot, collector.Usage{Owners: []collector.OwnerUsage{{
			Namespace: "ml", Pod: "p", Container: "app", CPU: collector.CPUUsage{Seconds: &ran}, ExclusiveBusySeconds: &ran,
			Resident: []collector.ResidentMemory{{Bytes: 100}, {NUMANode: 1, Bytes: int64(minute)}},
		}}}); means != nil {
			all = append(all, means)
		}
	}
	return all
}

func TestMeansOfEachPeriod(t *testing.T) {
	means := func(cpus, idle float64, bytes int64) *headroomv1.Usage {
		return &headroomv1.Usage{Period: durationpb.New(period), Namespaces: []*headroomv1.NamespaceUsage{{Namespace: "ml", Cpus: cpus, IdleExclusiveCpus: idle, MemoryBytes: bytes}}}
	}
	for name, c := range map[string]struct{ got, want []*headroomv1.Usage }{
		"one CPU of four, then all":                 {meter(900, 960, 1020, 1080, 1140, 1200, 1440, 1680, 1920, 2160, 2400), []*headroomv1.Usage{means(1, 3, 105), means(4, 0, 110)}},
		"a restart counts as neither busy nor idle": {meter(900, 960, 0, 60, 120, 180), []*headroomv1.Usage{means(0.8, 2.4, 105)}},
		"counters that stand still":                 {meter(7, 7, 7, 7, 7, 7), nil},
	} {
		if diff := cmp.Diff(c.want, c.got, protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
