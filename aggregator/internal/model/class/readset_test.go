package class

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
)

// expressionReads has CEL expressions, each with the names that it reads. A star stands for any name.
var expressionReads = map[string][]string{
	`device.driver == "d"`:                                       nil,
	`device.allowMultipleAllocations`:                            nil,
	`device.attributes["d"].model == "a"`:                        {"model"},
	`device.attributes[device.driver]["model"] == "b"`:           {"model"},
	`has(device.attributes["e"].model)`:                          {"model"},
	`"uuid" in device.attributes["d"]`:                           {"uuid"},
	`device.attributes["d"].?model.orValue("a") == "a"`:          {"model"},
	`device.capacity["d"].memory.isGreaterThan(quantity("1Gi"))`: {"memory"},
	`cel.bind(own, device.attributes["d"], own.model == "a")`:    {"*"},
	`device.attributes["d"].exists(name, name == "uuid")`:        {"*"},
	`device.attributes["d"]["mo" + "del"] == "a"`:                {"*"},
	`"e" in device.attributes`:                                   {"*"},
	`[device][0].attributes["d"].model == "a"`:                   {"*"},
}

func TestNamesThatAnExpressionReads(t *testing.T) {
	for expression, want := range expressionReads {
		p, err := compile(expression)
		if err != nil {
			t.Fatalf("%s: %v", expression, err)
		}
		got := append([]string(nil), p.names[1:]...)
		if p.readsOthers {
			got = []string{"*"}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", expression, diff)
		}
	}
}

func drawSelector(t *rapid.T) *Selector {
	var terms []SelectorTerm
	var expressions []string
	if rapid.Bool().Draw(t, "is CEL") {
		all := slices.Sorted(maps.Keys(expressionReads))
		expressions = rapid.SliceOfN(rapid.SampledFrom(all), 1, 2).Draw(t, "expressions")
	} else {
		key := rapid.SampledFrom([]string{"model", "e/model", "uuid", "memory", "numaNode", "version"}).Draw(t, "key")
		value := rapid.SampledFrom([]string{"a", "1", "2Gi", "1.0.0"}).Draw(t, "value")
		terms = []SelectorTerm{{{Key: key, Operator: "In", Values: []string{value}}}}
	}
	selector, err := NewSelector(rapid.SampledFrom([]string{"", "", "d"}).Draw(t, "resource"), terms, expressions)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

func drawDevice(t *rapid.T) *Device {
	d := &Device{Resource: rapid.SampledFrom([]string{"d", "d", "e"}).Draw(t, "resource")}
	texts := rapid.MapOfN(
		rapid.SampledFrom([]string{"model", "e/model", "uuid"}), rapid.SampledFrom([]string{"a", "b"}), 0, 2,
	).Draw(t, "attributes")
	if d.Resource == "e" {
		delete(texts, "model") // It would be the same attribute as e/model.
	}
	if rapid.IntRange(0, 2).Draw(t, "origin") == 2 {
		d.Attributes = texts
		d.NUMA = rapid.SliceOfN(rapid.Int32Range(0, 1), 0, 1).Draw(t, "NUMA nodes")
		d.Opaque = rapid.IntRange(0, 4).Draw(t, "opaque") == 4
		return d
	}
	d.Origin = DRA
	memory := resource.MustParse(rapid.SampledFrom([]string{"1Gi", "2Gi"}).Draw(t, "memory"))
	d.Spec = &resourcev1.Device{
		AllowMultipleAllocations: new(rapid.Bool().Draw(t, "multiple")),
		Attributes:               map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{},
		Capacity:                 map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: memory}},
	}
	for name, text := range texts {
		d.Spec.Attributes[resourcev1.QualifiedName(name)] = resourcev1.DeviceAttribute{StringValue: &text}
	}
	d.Spec.Attributes["version"] = rapid.SampledFrom([]resourcev1.DeviceAttribute{
		{VersionValue: new("1.0.0")}, {VersionValue: new("malformed")}, {}, {IntValues: []int64{}},
	}).Draw(t, "version")
	return d
}

func TestSharedMatchesEqualMatchingEachDevice(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		devices := rapid.SliceOfN(rapid.Custom(drawDevice), 20, 30).Draw(t, "devices")
		var classes []*Class
		var catalog *Catalog
		// The second catalog keeps the first one's classes, and is large enough for a binary search.
		for _, count := range []int{2, maxScannedMembers + 8} {
			for len(classes) < count {
				selector := &Selector{}
				if len(classes) < 6 {
					selector = drawSelector(t)
				}
				classes = append(classes, &Class{Kind: ResourceClass, Name: fmt.Sprint(len(classes)), Selector: selector})
			}
			catalog = catalog.With(classes)
			for _, c := range classes {
				matcher := NewMatcher(c.Selector)
				for i, d := range devices {
					want, _ := c.Match(d)
					if got := catalog.Classify(d).MatchOf(c); got != want || matcher.Test(d) != want {
						t.Fatalf("class %s, device %d: the catalog gives %d and a matcher %d, want %d", c.Name, i, got, matcher.Test(d), want)
					}
				}
			}
		}
	})
}
