package metrics

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestByDefaultOnlyExclusiveOwnersAreNamed(t *testing.T) {
	in := fullInput(t)
	want := slices.DeleteFunc(samples(exposition(t, in)), func(line string) bool {
		return strings.Contains(line, `container="proxy"`) || strings.Contains(line, `container="db"`)
	})
	in.Owners = ExclusiveOwners
	got := samples(exposition(t, in))
	if diff := cmp.Diff(slices.Sorted(slices.Values(append(want, "headroom_owners_omitted 0"))), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}
}

// crowd adds pods with every usage figure. Those that are exclusive have a CPU, pinned memory and a device.
func crowd(in *Input, pods int, exclusive bool) {
	n := in.Reading.Snapshot
	for i := range pods {
		name := fmt.Sprintf("crowd-%t-%04d", exclusive, i)
		c := &headroomv1.Container{Name: "app", Cpus: &headroomv1.CpuStates{Shared: "2-5"}}
		usage := in.Usage.Owners[0]
		if exclusive {
			c.Cpus = &headroomv1.CpuStates{Exclusive: "2"}
			c.Memory = []*headroomv1.MemoryBlock{{Resource: "memory", Bytes: 1, NumaNodes: []int32{0}}}
			c.Devices = []*headroomv1.DeviceAllocation{{Resource: "example.com/slot", Id: name, Device: name}}
		}
		n.Pods = append(n.Pods, &headroomv1.Pod{Namespace: "a", Name: name, Requests: map[string]string{"cpu": "1"}, Containers: []*headroomv1.Container{c}})
		in.Usage.Owners = append(in.Usage.Owners, collector.OwnerUsage{
			Namespace: "a", Pod: name, Container: "app", CPU: usage.CPU, ExclusiveBusySeconds: usage.ExclusiveBusySeconds, Resident: usage.Resident,
		})
	}
}

func TestOwnersStayWithinTheBudget(t *testing.T) {
	const seriesOfOne = 10
	in := fullInput(t)
	in.Owners = ExclusiveOwners
	before := exposition(t, in)
	crowd(&in, 1000, false)
	if was, got := len(samples(before)), len(samples(exposition(t, in))); got != was {
		t.Errorf("pods in the shared pool take the node from %d series to %d", was, got)
	}

	crowd(&in, 1000, true)
	text := exposition(t, in)
	if named := strings.Count(text, `,pod="`); named > 2000 || named <= 2000-seriesOfOne {
		t.Errorf("%d series name owners", named)
	}
	shown := strings.Count(text, `headroom_container_info{namespace="a"`)
	if got := strings.Count(text, `pod="crowd-`); got != shown*seriesOfOne {
		t.Errorf("%d owners have %d series, so some are not whole", shown, got)
	}
	// This owner is misaligned, and its name sorts after the crowd's.
	if was, got := strings.Count(before, `pod="train"`), strings.Count(text, `pod="train"`); got != was {
		t.Errorf("an owner with a fault has %d of its %d series", got, was)
	}
	all := strings.Count(before, "\nheadroom_container_info{") + 1000 + 1 // One pod has CPUs as a whole.
	omitted := all - strings.Count(text, "\nheadroom_container_info{") - strings.Count(text, `headroom_container_cpus{namespace="ml",pod="whole"`)
	if want := fmt.Sprintf("\nheadroom_owners_omitted %d\n", omitted); !strings.Contains(text, want) {
		t.Errorf("missing %q", want)
	}

	in.Owners = AllOwners
	if got := strings.Count(exposition(t, in), `headroom_container_info{namespace="a"`); got != 2000 {
		t.Errorf("%d of 2,000 owners are named when all are asked for", got)
	}
}
