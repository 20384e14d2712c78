package availability

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// hasKey selects the devices that have a key.
func hasKey(t *testing.T, key string) *class.Selector {
	t.Helper()
	selector, err := class.NewSelector("", []class.SelectorTerm{{{Key: key, Operator: "Exists"}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

func celSelector(t *testing.T, expressions ...string) *class.Selector {
	t.Helper()
	selector, err := class.NewSelector("", nil, expressions)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

// failsOnEveryDevice reads an attribute that no device has.
const failsOnEveryDevice = `device.attributes["x.example.com"].absent == 1`

func TestPreviewCountsAndWarns(t *testing.T) {
	snapshot := scenario.Fleet(gpuNode("a"), gpuNode("b")).Snapshot()
	for name, c := range map[string]struct {
		selector *class.Selector
		want     Preview
	}{
		"a sound class":  {hasKey(t, "model"), Preview{DeviceCount: 8, NodeCount: 2}},
		"a misspelt key": {hasKey(t, "modell"), Preview{Warnings: []Warning{UnknownKey{"modell", "model"}}}},
		"a misspelt key with a domain": {
			hasKey(t, "nvidia.com/modell"),
			Preview{Warnings: []Warning{UnknownKey{"nvidia.com/modell", "nvidia.com/model"}}},
		},
		"a misspelt resource": {
			&class.Selector{Resource: "nvidia.com/gpus"},
			Preview{Warnings: []Warning{UnknownResource{"nvidia.com/gpus", sample.GPU}}},
		},
		"a class of DRA devices": {&class.Selector{OnlyDRA: true}, Preview{Warnings: []Warning{NoMatch{}}}},
	} {
		notAClass := &model.Definition{Ref: model.Ref{Kind: model.Topology}}
		got, err := PreviewDefinitions(t.Context(), snapshot, []*model.Definition{notAClass, definitionOf("c", c.selector)}, false)
		if diff := cmp.Diff([]Preview{{}, c.want}, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestPreviewListsDevicesUpToALimit(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"))
	addNICs(fleet, "a", maxListedDevices+1)
	previews, err := PreviewDefinitions(t.Context(), fleet.Snapshot(), []*model.Definition{definitionOf("all", &class.Selector{})}, true)
	if err != nil {
		t.Fatal(err)
	}
	got := previews[0]
	summary := fmt.Sprintf("%d of %d, from %s on %s", len(got.Devices), got.DeviceCount, got.Devices[0].Item.ID, got.Devices[0].Node)
	if diff := cmp.Diff("1000 of 1001, from nic0 on a", summary); diff != "" {
		t.Error(diff)
	}
}

func TestFailingSelectorIsReportedOnce(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("a"))
	addNICs(fleet, "a", 2)
	addNICs(fleet, "not-in-the-fleet", 1)
	failing := definitionOf("failing", celSelector(t, failsOnEveryDevice))
	fleet.Define(failing)

	omissions := FindOmissions(fleet.Snapshot())
	if omissions.NodesNotInFleet != 1 || len(omissions.SelectorFailures) != 1 {
		t.Fatalf("got %+v", omissions)
	}
	previews, err := PreviewDefinitions(t.Context(), fleet.Snapshot(), []*model.Definition{failing}, false)
	if err != nil || len(previews[0].Warnings) != 1 {
		t.Fatalf("got %+v, %v", previews, err)
	}
	for _, failure := range []SelectorFailure{omissions.SelectorFailures[0], previews[0].Warnings[0].(SelectorFailure)} {
		if failure.Class != failing.Class || failure.Device.ID != "nic0" || failure.Err == nil {
			t.Errorf("got %+v", failure)
		}
	}
}

func TestTryExport(t *testing.T) {
	fleet := scenario.Fleet(gpuNode("a"))
	addNICs(fleet, "a", 2)
	all := definitionOf("all", &class.Selector{})
	fleet.Define(all)
	got := TryExport(fleet.Snapshot(), all.Class)
	if got != (Export{Class: all.Class, WithoutDRA: 4}) {
		t.Errorf("got %+v", got)
	}

	long := definitionOf("long", celSelector(t, slices.Repeat([]string{"true"}, 33)...))
	got = TryExport(fleet.Snapshot(), long.Class)
	if fmt.Sprint(got.Invalid) != "it has more than 32 selectors" {
		t.Errorf("got %+v", got)
	}
}
