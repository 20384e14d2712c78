package class

import (
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
)

// terms reads "KEY OPERATOR VALUE..." joined by " and " and " or ".
func terms(text string) (all []SelectorTerm) {
	for alternative := range strings.SplitSeq(text, " or ") {
		var term SelectorTerm
		for expression := range strings.SplitSeq(alternative, " and ") {
			words := strings.Fields(expression)
			term = append(term, Requirement{Key: words[0], Operator: words[1], Values: words[2:]})
		}
		all = append(all, term)
	}
	return all
}

func sliceDevice() *Device {
	return &Device{Resource: "gpu.example.com", Origin: DRA, Spec: &resourcev1.Device{
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"model": {StringValue: new("A100")}, "driver": {VersionValue: new("535.104.5")}, "ecc": {BoolValue: new(true)},
			"speed": {StringValue: new("100Gbps")}, "firmware": {StringValue: new("1.10")}, "cache": {StringValue: new("40Mi")},
			"resource.kubernetes.io/numaNode": {IntValue: new(int64(1))},
		},
		Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("40Gi")}},
	}}
}

func TestSelectors(t *testing.T) {
	plugin := &Device{Resource: "gpu.example.com/gpu", ID: "g0", NUMA: []int32{1}, Attributes: map[string]string{
		"model": "A100", "driver": "535.104.05", "ecc": "true", "speed": "100Gbps", "firmware": "1.10", "cache": "40Mi", "memory": "40960Mi",
	}}
	for text, want := range map[string]bool{
		"memory Gt 40G": true, "memory Gt 40Gi": false, "memory GtEq 40Gi": true, "memory Lt 43G": true, "memory LtEq 42G": false, "memory Eq 40Gi": true,
		"speed GtEq 40GBPS": true, "speed Gt 100Gb/s": false, "speed Eq 12.5GB/s": true, "speed Lt 0.2T": true,
		"driver Gt 535.54.3": true, "driver Lt 536": true, "driver GtEq v535.105": false,
		"firmware Gt 1.9": false, "firmware Gt v1.9": true, "firmware Eq 1.1": false, "firmware Eq 1.10": true,
		"model In H100 A100": true, "model NotIn H100": true, "model Eq a100": false, "model Gt 1": false, "ecc Eq true": true,
		"absent NotIn x": true, "absent Lt 1": false, "absent Exists": false, "absent DoesNotExist": true, "memory Exists": true,
		"gpu.example.com/memory Exists": true, "other.example.com/memory Exists": false,
		"numaNode Eq 1": true, "resource.kubernetes.io/numaNode In 0 1": true,
		"model Eq A100 and memory Gt 1Ti": false, "model Eq T4 or memory Gt 1Gi and ecc Exists": true,
	} {
		s, err := NewSelector("", terms(text), nil)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		for _, d := range []*Device{plugin, sliceDevice()} {
			if got, _ := s.Match(d); (got == Yes) != want {
				t.Errorf("%s on %s: got %v", text, d.Resource, got)
			}
		}
	}
}

func TestBadSelectorNamesItsField(t *testing.T) {
	for text, want := range map[string]string{
		"a Exists or b Above 1":             `resourceSelector[1].matchExpressions[0].operator: "Above" is not In`,
		"a Exists and b Gt":                 "resourceSelector[0].matchExpressions[1].values: missing",
		"b In":                              "values: missing",
		"b Gt 1 2":                          "values: Gt takes one",
		"b Exists 1":                        "values: Exists takes none",
		"b GtEq 30GB":                       `values[0]: "30GB" is not a quantity`,
		"b Lt 1e999999999":                  "is not a quantity",
		"example.com/ Exists":               "key: missing",
		"b In" + strings.Repeat(" x", 1001): "limit of 1000",
	} {
		if _, err := NewSelector("", terms(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", text, err, want)
		}
	}
	list := "[" + strings.Repeat("1,", 99) + "1]"
	for expression, want := range map[string]string{
		"device.driver ==": "Syntax error", "device.driver": "must evaluate to bool", "gadget.x": "undeclared reference",
		list + ".all(a, " + list + ".all(b, " + list + ".all(c, a + b + c > 0)))": "past the limit of 1000000",
	} {
		if _, err := NewSelector("", nil, []string{expression}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.30s: got %v, want one line with %q", expression, err, want)
		}
	}
}

func TestExportedCELSelectsTheSameDevices(t *testing.T) {
	keys := []string{"model", "driver", "ecc", "speed", "firmware", "cache", "memory", "numaNode", "absent",
		"gpu.example.com/memory", "gpu.example.com/speed", "resource.kubernetes.io/numaNode", "other.example.com/model"}
	ordered := []string{"1", "1.9", "v1.9", "40Gi", "40G", "40Mi", "100Gbps", "40GBPS", "535.104.5", "536"}
	expression := rapid.Custom(func(t *rapid.T) string {
		operator := rapid.SampledFrom([]string{"In", "NotIn", "Eq", "Exists", "DoesNotExist", "Gt", "GtEq", "Lt", "LtEq"}).Draw(t, "operator")
		text := rapid.SampledFrom(keys).Draw(t, "key") + " " + operator
		switch {
		case orderings[operator] != nil:
			text += " " + rapid.SampledFrom(ordered).Draw(t, "bound")
		case !strings.Contains(operator, "Exist"):
			text += " " + rapid.SampledFrom(append([]string{"A100", "true", "1.10", `a"b\`}, ordered...)).Draw(t, "value")
		}
		return text
	})
	seeded.Check(t, func(t *rapid.T) {
		joint := rapid.SampledFrom([]string{" and ", " or "}).Draw(t, "joint")
		for _, text := range []string{expression.Draw(t, "one"), expression.Draw(t, "first") + joint + expression.Draw(t, "second")} {
			s, err := NewSelector(rapid.SampledFrom([]string{"", "gpu.example.com"}).Draw(t, "resource"), terms(text), nil)
			if err != nil {
				t.Fatal(err)
			}
			exported, err := NewSelector("", nil, s.Expressions())
			if err != nil {
				t.Fatalf("%s as %s: %v", text, s.Expressions(), err)
			}
			want, _ := s.Match(sliceDevice())
			if got, err := exported.Match(sliceDevice()); got != want {
				t.Fatalf("%s is %v, but %s is %v, %v", text, want, s.Expressions(), got, err)
			}
		}
	})
}
