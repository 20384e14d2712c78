package recording

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var admitted = Decision{
	Admitted: true,
	Pod: corev1.Pod{
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "init", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse("2")},
			}}},
			Containers: []corev1.Container{{Name: "app"}},
		},
		Status: corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed},
	},
	Cpusets: map[string]Cpuset{"init": {CPUs: "1-2", Mems: "0"}},
	After: json.RawMessage(`{"containers": [{"name": "app", "cpuIds": ["2", "1"],
		"memory": [{"memoryType": "memory", "size": "1024", "topology": {"nodes": [{}]}}],
		"devices": [{"resourceName": "bridge", "deviceIds": ["b0"], "topology": {"nodes": [{}]}},
			{"resourceName": "bridge", "deviceIds": ["b0"], "topology": {"nodes": [{"ID": "1"}]}}]}]}`),
}

var rejected = Decision{Reason: "TopologyAffinityError"}

func fits(change func(*headroomv1.Placement)) *headroomv1.Advice {
	memory := func() []*headroomv1.MemoryBlock {
		return []*headroomv1.MemoryBlock{{Resource: "memory", Bytes: 1024, NumaNodes: []int32{0}}}
	}
	placement := &headroomv1.Placement{Basis: headroomv1.Basis_BASIS_KUBELET, Containers: []*headroomv1.ContainerPlacement{
		{Name: "init", Cpus: "1-2", Memory: memory()},
		{Name: "app", Cpus: "1-2", Memory: memory(), Devices: []*headroomv1.DeviceAllocation{{Resource: "bridge", Id: "b1", NumaNodes: []int32{0, 1}}}},
	}}
	change(placement)
	return &headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_FITS, Placements: []*headroomv1.Placement{placement}}
}

func noFit(reason string) *headroomv1.Advice {
	return &headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_NO_FIT, Rejections: []*headroomv1.Rejection{{KubeletReason: reason}}}
}

func TestDisagreements(t *testing.T) {
	type placement = headroomv1.Placement
	for name, c := range map[string]struct {
		decision Decision
		advice   *headroomv1.Advice
		want     string
	}{
		"an equal device": {admitted, fits(func(*placement) {}), ""},
		"the same reason": {rejected, noFit("TopologyAffinityError"), ""},
		"other CPUs that vary": {admitted, fits(func(p *placement) {
			p.Varies = true
			p.Containers[1].Cpus = "3-4"
		}), ""},
		"more CPUs that vary": {admitted, fits(func(p *placement) {
			p.Varies = true
			p.Containers[1].Cpus = "3-5"
		}), "app, cpu"},
		"other CPUs":          {admitted, fits(func(p *placement) { p.Containers[1].Cpus = "3-4" }), "app, cpu"},
		"shared init CPUs":    {admitted, fits(func(p *placement) { p.Containers[0].Cpus = "" }), "init, cpu"},
		"other init memory":   {admitted, fits(func(p *placement) { p.Containers[0].Memory[0].NumaNodes[0] = 1 }), "init, memory"},
		"no memory":           {admitted, fits(func(p *placement) { p.Containers[1].Memory = nil }), "app, memory"},
		"a device elsewhere":  {admitted, fits(func(p *placement) { p.Containers[1].Devices[0].NumaNodes = []int32{0} }), "app, bridge"},
		"a missing container": {admitted, fits(func(p *placement) { p.Containers = p.Containers[1:] }), "init: advice leaves it out"},
		"totals alone":        {admitted, fits(func(p *placement) { p.Basis = headroomv1.Basis_BASIS_TOTALS }), "basis"},
		"another reason":      {rejected, noFit("OutOfcpu"), "reason"},
		"a false refusal":     {admitted, noFit("OutOfcpu"), "verdict"},
		"a false promise":     {rejected, fits(func(*placement) {}), "verdict"},
		"no verdict":          {rejected, &headroomv1.Advice{}, "verdict"},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(c.decision.Disagreements(c.advice), "\n")
			if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want it to start with %q", got, c.want)
			}
		})
	}
}
