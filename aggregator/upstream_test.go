package aggregator_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func meta(kind, name string) (metav1.TypeMeta, metav1.ObjectMeta) {
	return metav1.TypeMeta{APIVersion: "resource.k8s.io/v1", Kind: kind}, metav1.ObjectMeta{Name: name}
}

func units(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

type deviceClasses []*resourcev1.DeviceClass

func (c deviceClasses) List() ([]*resourcev1.DeviceClass, error) { return c, nil }

func (c deviceClasses) Get(name string) (*resourcev1.DeviceClass, error) {
	return c[slices.IndexFunc(c, func(class *resourcev1.DeviceClass) bool { return class.Name == name })], nil
}

func overlappingClasses() (classes deviceClasses) {
	for i, expression := range []string{"true", "device.attributes['d.io'].tier >= 1", "device.attributes['d.io'].tier != 1"} {
		class := &resourcev1.DeviceClass{Spec: resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}}}
		class.TypeMeta, class.ObjectMeta = meta("DeviceClass", fmt.Sprint("c", i))
		classes = append(classes, class)
	}
	return classes
}

func drawSlices(t *rapid.T) []*resourcev1.ResourceSlice {
	spec := resourcev1.ResourceSliceSpec{Driver: "d.io", NodeName: new("a"), Pool: resourcev1.ResourcePool{Name: "a", ResourceSliceCount: 2}}
	devices := &resourcev1.ResourceSlice{Spec: spec}
	counters := &resourcev1.ResourceSlice{Spec: spec}
	devices.TypeMeta, devices.ObjectMeta = meta("ResourceSlice", "devices")
	counters.TypeMeta, counters.ObjectMeta = meta("ResourceSlice", "counters")
	counters.Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: map[string]resourcev1.Counter{"slices": {Value: units(4)}}}}
	for i := range rapid.IntRange(3, 8).Draw(t, "devices") {
		d := resourcev1.Device{Name: fmt.Sprint("g", i), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"tier": {IntValue: new(rapid.Int64Range(0, 2).Draw(t, "tier"))}, "root": {IntValue: new(rapid.Int64Range(0, 2).Draw(t, "root"))},
		}}
		memory := resourcev1.DeviceCapacity{Value: units(rapid.IntRange(6, 10).Draw(t, "memory"))}
		switch rapid.IntRange(0, 8).Draw(t, "sort") {
		case 1:
			d.AllowMultipleAllocations = new(true)
		case 2:
			d.AllowMultipleAllocations = new(true)
			memory.RequestPolicy = &resourcev1.CapacityRequestPolicy{Default: new(units(2)), ValidValues: []resource.Quantity{units(2), units(5)}}
		case 3:
			d.AllowMultipleAllocations = new(true)
			memory.RequestPolicy = &resourcev1.CapacityRequestPolicy{Default: new(units(3)), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: new(units(1)), Step: new(units(2)), Max: new(units(5))}}
		case 4, 5:
			draw := map[string]resourcev1.Counter{"slices": {Value: units(rapid.IntRange(1, 3).Draw(t, "draw"))}}
			d.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: draw}}
		case 6:
			d.Taints = []resourcev1.DeviceTaint{{Key: "k", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}
		d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": memory}
		devices.Spec.Devices = append(devices.Spec.Devices, d)
	}
	return []*resourcev1.ResourceSlice{devices, counters}
}

func drawClaim(t *rapid.T, name string) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{}
	claim.TypeMeta, claim.ObjectMeta = meta("ResourceClaim", name)
	draw := func(name string) resourcev1.DeviceSubRequest {
		r := resourcev1.DeviceSubRequest{
			Name: name, DeviceClassName: fmt.Sprint("c", rapid.IntRange(0, 2).Draw(t, "class")),
			AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: rapid.Int64Range(1, 2).Draw(t, "count"),
		}
		switch rapid.IntRange(0, 7).Draw(t, "sort") {
		case 1, 2, 3:
			r.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": units(rapid.IntRange(1, 7).Draw(t, "asked"))}}
		case 4:
			r.Tolerations = []resourcev1.DeviceToleration{{Operator: resourcev1.DeviceTolerationOpExists}}
		case 5:
			r.AllocationMode = resourcev1.DeviceAllocationModeAll
			r.Count = 0
		}
		return r
	}
	for i := range rapid.IntRange(1, 3).Draw(t, "requests") {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		r := draw("first")
		if rapid.IntRange(0, 3).Draw(t, "alternatives") == 3 {
			request.FirstAvailable = []resourcev1.DeviceSubRequest{r, draw("second")}
		} else {
			request.Exactly = &resourcev1.ExactDeviceRequest{
				DeviceClassName: r.DeviceClassName, AllocationMode: r.AllocationMode, Count: r.Count, Capacity: r.Capacity, Tolerations: r.Tolerations,
			}
		}
		claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, request)
	}
	root := new(resourcev1.FullyQualifiedName("d.io/root"))
	claim.Spec.Devices.Constraints = rapid.SampledFrom([][]resourcev1.DeviceConstraint{
		nil, nil, {{MatchAttribute: root}}, {{DistinctAttribute: root}}, {{MatchAttribute: root, Requests: []string{"r0"}}},
	}).Draw(t, "constraints")
	return claim
}

func addObjects(t *rapid.T, a *aggregator.Aggregator, objects ...any) {
	for _, object := range objects {
		text, err := json.Marshal(object)
		if err == nil {
			_, err = a.AddObjects(bytes.NewReader(text), "fleet")
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func noteAllocation(state *structured.AllocatedState, allocation *resourcev1.AllocationResult) {
	for _, r := range allocation.Devices.Results {
		id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device)
		if r.ShareID == nil {
			state.AllocatedDevices.Insert(id)
			continue
		}
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
		state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
	}
}

// Kubernetes's allocator serves claim after claim, and before each Headroom is asked about it.
func TestVerdictsAgreeWithKubernetesAllocator(t *testing.T) {
	classes := overlappingClasses()
	cache := cel.NewCache(10, cel.Features{EnableConsumableCapacity: true})
	features := structured.Features{ConsumableCapacity: true, DeviceBindingAndStatus: true, DeviceTaints: true, PartitionableDevices: true, PrioritizedList: true}
	node := &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"pods": units(9), "cpu": units(99), "memory": resource.MustParse("99Gi")}},
	}
	verdicts := map[headroomv1.Verdict]int{}
	seeded.Check(t, func(t *rapid.T) {
		ctx := context.Background()
		a := quiet()
		inventory := drawSlices(t)
		objects := []any{node, classes, inventory}
		addObjects(t, a, objects...)
		state := structured.AllocatedState{
			AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
			AggregatedCapacity: structured.NewConsumedCapacityCollection(),
		}
		for i := range 8 {
			claim := drawClaim(t, fmt.Sprint("claim", i))
			allocator, err := structured.NewAllocator(ctx, features, state, classes, inventory, cache)
			if err != nil {
				t.Fatal(err)
			}
			// It gives an error, not a refusal, where all devices are wanted and a constraint forbids that.
			results, refusal := allocator.Allocate(ctx, node, []*resourcev1.ResourceClaim{claim})
			text, _ := json.Marshal(claim)
			advice, err := a.Advice().AdviseManifest(ctx, &headroomv1.ManifestRequest{Manifest: text})
			want := map[bool]headroomv1.Verdict{true: headroomv1.Verdict_VERDICT_FITS, false: headroomv1.Verdict_VERDICT_NO_FIT}[results != nil]
			verdicts[want]++
			if err != nil || advice.GetVerdict() != want {
				fleet, _ := json.Marshal(objects[2:])
				t.Fatalf("on %s\nthe claim %s\ngot %v, %v\nand Kubernetes %v, %v", fleet, text, advice, err, results, refusal)
			}
			if results != nil {
				objects = append(objects, claim)
				claim.Status.Allocation = &results[0]
				noteAllocation(&state, &results[0])
				addObjects(t, a, claim)
			}
			if _, err := a.Classes().ListClasses(ctx, &headroomv1.ListClassesRequest{}); err != nil {
				t.Fatal(err)
			}
		}
		fresh := quiet()
		slices.Reverse(objects)
		addObjects(t, fresh, objects...)
		stepwise, _ := a.Classes().ListClasses(ctx, &headroomv1.ListClassesRequest{})
		if atOnce, err := fresh.Classes().ListClasses(ctx, &headroomv1.ListClassesRequest{}); err != nil || !proto.Equal(stepwise, atOnce) {
			t.Fatalf("counted step by step: %v\nand at once: %v, %v", stepwise, atOnce, err)
		}
	})
	if len(verdicts) != 2 || min(verdicts[headroomv1.Verdict_VERDICT_FITS], verdicts[headroomv1.Verdict_VERDICT_NO_FIT]) < 100 {
		t.Errorf("too few of a verdict were compared: %v", verdicts)
	}
}
