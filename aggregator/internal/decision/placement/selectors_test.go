package placement_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	resourcev1 "k8s.io/api/resource/v1"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/seeded"
)

// drawSlice returns some devices of a node. A device has a speed of 1 or 2, or none, on which a selector fails.
func drawSlice(t *rapid.T, node string) *model.Slice {
	slice := &model.Slice{Pool: model.PoolName{Driver: "d", Name: node}}
	for i, speed := range rapid.SliceOfN(rapid.SampledFrom([]int64{1, 2, 1, 2, 1, 2, 0}), 1, 3).Draw(t, "speeds") {
		spec := &resourcev1.Device{Name: fmt.Sprint("device-", i)}
		if speed > 0 {
			spec.Attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"speed": {IntValue: &speed}}
		}
		device := &class.Device{Resource: "d", Pool: node, ID: spec.Name, Origin: class.DRA, Units: 1, Spec: spec}
		slice.Devices = append(slice.Devices, model.SliceDevice{Device: device, Node: node})
	}
	return slice
}

func TestClaimWithASelectorGetsTheAdviceOfAskingEveryNode(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		fleet := scenario.Fleet()
		for i := range rapid.IntRange(3, 9).Draw(t, "nodes") {
			name := fmt.Sprint("n", i)
			scenario.Node(name).AddTo(fleet.Writer)
			fleet.SetSlice(name, drawSlice(t, name))
		}
		const format = `pods {count: %d containers {} claims {name: "c" requests {name: "r" count: "%d" cel: "device.attributes['d'].speed >= %d"}}}`
		upToTwo := rapid.IntRange(1, 2)
		text := fmt.Sprintf(format, upToTwo.Draw(t, "pods"), upToTwo.Draw(t, "devices"), upToTwo.Draw(t, "speed"))
		view := placement.Fleet{Snapshot: fleet.Snapshot()}

		slow := request(t, view, text)
		slow.AskEveryNode()
		if diff := cmp.Diff(answer(slow), answer(request(t, view, text)), protocmp.Transform()); diff != "" {
			t.Fatal(diff)
		}
	})
}
