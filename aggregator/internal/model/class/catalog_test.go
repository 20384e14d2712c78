package class_test

import (
	"testing"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

func classOfModels(t *testing.T, name string, models ...string) *class.Class {
	t.Helper()
	selector, err := class.NewSelector("gpu", []class.SelectorTerm{{{Key: "model", Operator: "In", Values: models}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &class.Class{Kind: class.ResourceClass, Name: name, Selector: selector}
}

func gpuOf(catalog *class.Catalog, modelName string, numaNode int32) class.Item {
	device := &class.Device{
		Resource:   "gpu",
		Origin:     class.Declared,
		Units:      1,
		NUMA:       []int32{numaNode},
		Attributes: map[string]string{"model": modelName},
	}
	return class.Item{Device: device, Membership: catalog.Classify(device)}
}

func TestMembershipFollowsARedefinedClass(t *testing.T) {
	before := classOfModels(t, "fast", "A100")
	after := classOfModels(t, "fast", "H100")
	first := (*class.Catalog)(nil).With([]*class.Class{before})
	second := first.With([]*class.Class{after})
	item := gpuOf(first, "A100", 0)
	expect(t, "at first", item.In(first.Find(class.ResourceClass, "fast")), class.Yes)

	item.Membership = second.Classify(item.Device)
	expect(t, "once redefined", item.In(second.Find(class.ResourceClass, "fast")), class.No)
	expect(t, "its resource's own class", item.In(class.Implicit("gpu")), class.Yes)

	item.Membership = first.Classify(item.Device)
	expect(t, "in the earlier catalog again", item.In(before), class.Yes)

	item.Membership = second.Classify(&class.Device{Resource: "gpu", Opaque: true})
	expect(t, "a device of an unknown model", item.In(after), class.Unsure)
}

func TestCountsAndLevelsOfClasses(t *testing.T) {
	fast := classOfModels(t, "fast", "H100")
	every := classOfModels(t, "every", "H100", "T4")
	catalog := (*class.Catalog)(nil).With([]*class.Class{fast, every})
	inventory := class.Inventory{gpuOf(catalog, "H100", 0), gpuOf(catalog, "T4", 0)}
	inventory[1].MultiNode = true
	inventory[1].Take(class.Use{Units: 1})

	var added class.CountChanges
	added.Replace(nil, inventory)
	counts := added.Apply(nil)
	expect(t, "the H100 is all of one class and half of another", counts.Scarcity(&inventory[0]), 150)
	expect(t, "the T4 is half of one class", counts.Scarcity(&inventory[1]), 50)
	expect(t, "multi-node devices in fast", counts.HasMultiNode(fast), false)
	expect(t, "multi-node devices in every", counts.HasMultiNode(every), true)

	var removed class.CountChanges
	removed.Replace(inventory, nil)
	expect(t, "resources once removed", removed.Apply(counts).Resources, nil)
	expect(t, "resources in the earlier counts", counts.Resources, map[string]int64{"gpu": 2})

	for c, want := range map[*class.Class][2]float64{fast: {1000, 0}, every: {2000, 1000}, class.Implicit("gpu"): {2000, 1000}} {
		size, used := inventory.Levels().Of(c)
		expect(t, "size and use of "+c.Name, [2]float64{size, used}, want)
	}
}

func TestSignatureIsEqualOnlyForInterchangeableInventories(t *testing.T) {
	catalog := (*class.Catalog)(nil).With([]*class.Class{classOfModels(t, "fast", "H100")})
	h100 := gpuOf(catalog, "H100", 0)
	t4 := gpuOf(catalog, "T4", 0)
	taken := h100
	taken.Take(class.Use{Units: 1})
	for name, test := range map[string]struct {
		other      class.Inventory
		byNUMANode bool
		equal      bool
	}{
		"another order":                       {other: class.Inventory{t4, h100}, equal: true},
		"one more device that is taken":       {other: class.Inventory{h100, t4, taken}, equal: true},
		"another class":                       {other: class.Inventory{t4, t4}},
		"a device is taken":                   {other: class.Inventory{taken, t4}},
		"another NUMA node, which is ignored": {other: class.Inventory{gpuOf(catalog, "H100", 1), t4}, equal: true},
		"another NUMA node, which counts":     {other: class.Inventory{gpuOf(catalog, "H100", 1), t4}, byNUMANode: true},
	} {
		signature := class.Inventory{h100, t4}.Signature(test.byNUMANode)
		expect(t, name, test.other.Signature(test.byNUMANode) == signature, test.equal)
	}
}

func TestQualifiedNamesOfADRADevice(t *testing.T) {
	device := &class.Device{Resource: "gpu.example.com", Spec: &resourcev1.Device{
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"dra.net/numaNode": {IntValue: new(int64(1))}},
		Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {}},
	}}
	expect(t, "a name without a domain", device.QualifiedName(class.ParseKey("memory")), "gpu.example.com/memory")
	expect(t, "the NUMA node", device.QualifiedName(device.NUMAKey()), "dra.net/numaNode")
	expect(t, "a name in another domain", device.QualifiedName(class.ParseKey("dra.net/memory")), "")
}
