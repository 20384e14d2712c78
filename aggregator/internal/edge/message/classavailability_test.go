package message

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestClassListIsInWholeDevices(t *testing.T) {
	gpus := class.Implicit("gpu")
	counted := &availability.Class{
		Class:      gpus,
		Counts:     availability.Counts{Total: 4000, Spare: 750},
		Namespaces: map[string]availability.Counts{"a": {Shared: 250}, "b": {Exclusive: 2000}},
	}
	failure := availability.SelectorFailure{Class: gpus, Device: &class.Device{Resource: "gpu", ID: "g0"}, Err: errors.New("no such key")}
	omissions := availability.Omissions{
		NodesNotInFleet:  2,
		FailingNodes:     []string{"a"},
		AssumedEmpty:     []string{"b", "c"},
		SelectorFailures: []availability.SelectorFailure{failure},
	}
	want := &headroomv1.ListClassesResponse{
		Classes: []*headroomv1.Class{{
			Kind:         class.Resource,
			Name:         "gpu",
			Availability: &headroomv1.Availability{Total: 4, Spare: 0.75},
			Namespaces:   []*headroomv1.NamespaceUse{{Namespace: "b", Exclusive: 2}, {Namespace: "a", Shared: 0.25}},
		}},
		Warnings: []string{
			"the ResourceSlices of 2 nodes are left out, since the fleet lacks their Nodes",
			"the exporters of these nodes cannot read a source, so some of their devices may be missing or unknown: a",
			"no pods were given for these nodes, so all of their devices count as free: b, c",
			"Resource gpu: its selector fails on g0 of gpu: no such key",
		},
	}
	if diff := cmp.Diff(want, ClassList([]*availability.Class{counted}, omissions), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}
