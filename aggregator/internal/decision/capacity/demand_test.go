package capacity

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// fleetWithClasses adds the ResourceClass "large" and the DeviceClass "dra" to a fleet.
type fleetWithClasses struct{ cache.Snapshot }

func (f fleetWithClasses) Class(name string, kinds ...string) *class.Class {
	switch name {
	case "large":
		return &class.Class{Kind: class.ResourceClass, Name: name, Selector: &class.Selector{}}
	case "dra":
		return &class.Class{Kind: class.DeviceClass, Name: name, Selector: &class.Selector{}}
	}
	return f.Snapshot.Class(name, kinds...)
}

func TestDemandCountsDevicesUnderTheNameThatThePodGives(t *testing.T) {
	claim := &model.ClaimSpec{Requests: []model.DeviceRequest{{Name: "r", Class: "dra"}}}
	fleet := scenario.Fleet(scenario.Node("a").GPUs(8))
	fleet.SetClaim(model.ClaimKey("default", "allocated", false), &model.Claim{Spec: claim, Allocated: true})
	snapshot := fleet.Snapshot()
	snapshot.HasSlices = true
	names := &workload.Names{
		Fleet:  fleetWithClasses{snapshot},
		Claims: map[string]*model.ClaimSpec{model.ClaimKey("default", "c", true): claim, model.ClaimKey("default", "c", false): claim},
	}
	byClass := scenario.Pod("p").Spec()
	byClass.Containers[0].Limits = corev1.ResourceList{"class.headroom.dev/large": resource.MustParse("2")}
	withClaim := func(claim model.PodClaim) *model.PodSpec {
		spec := scenario.Pod("p").Spec()
		spec.Claims = []model.PodClaim{claim}
		return spec
	}
	for name, test := range map[string]struct {
		spec *model.PodSpec
		want Demand
	}{
		"a device plugin's resource": {scenario.Pod("p").GPUs(2).Spec(), Demand{"nvidia.com/gpu": 6}},
		"a class":                    {byClass, Demand{"class.headroom.dev/large": 6}},
		"a claim for each pod":       {withClaim(model.PodClaim{Name: "c", ResourceClaimTemplateName: "c"}), Demand{deviceClassPrefix + "dra": 3}},
		"an allocated claim":         {withClaim(model.PodClaim{Name: "c", ResourceClaimName: "allocated"}), Demand{}},
		"a claim that all share":     {withClaim(model.PodClaim{Name: "c", ResourceClaimName: "c"}), Demand{deviceClassPrefix + "dra": 1}},
	} {
		pod, err := workload.New(test.spec)
		if err == nil {
			pod, err = pod.WithDevices(names)
		}
		if err != nil {
			t.Fatal(name, err)
		}
		got := DemandOf(pod, 3)
		maps.DeleteFunc(got, func(name string, _ float64) bool { return amount.IsNative(name) })
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Error(name, diff)
		}
	}
}
