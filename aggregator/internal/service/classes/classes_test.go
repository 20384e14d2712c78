package classes

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// fourGPUs has one node with two GPUs on each NUMA node. Pods can have two CPUs of one NUMA node, and four of the other.
// A ResourceClass and a DeviceClass are both called "gpus", and only the ResourceClass matches the GPUs.
func fourGPUs() *cluster.Cluster {
	c := cluster.New(func() time.Time { return scenario.Now }, time.Minute)
	scenario.Node("a").Exporter(sample.Machine{Cores: 2, MemoryGiB: 16, GPUs: 2}).AddTo(c.Fleet.Writer)
	for kind, resource := range map[string]string{class.ResourceClass: sample.GPU, class.DeviceClass: "other"} {
		c.Fleet.Define(&model.Definition{
			Ref:      model.Ref{Kind: kind, Name: "gpus"},
			Manifest: []byte("{}"),
			Class:    &class.Class{Kind: kind, Name: "gpus", Selector: &class.Selector{Resource: resource}},
		})
	}
	return c
}

func TestListCountsEachNodeOnlyOnRequest(t *testing.T) {
	classes, err := New(fourGPUs()).List(t.Context(), availability.Companion{})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][2]int{}
	for _, c := range classes {
		got[c.Kind] = [2]int{len(c.Nodes), len(c.ByNode())}
	}
	want := map[string][2]int{class.DeviceClass: {0, 0}, class.ResourceClass: {0, 1}, class.Resource: {0, 1}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGet(t *testing.T) {
	s := New(fourGPUs())
	for name, c := range map[string]struct {
		kind, name, cpu string
		wantKind        string
		wantUsable      float64
	}{
		"a ResourceClass comes first": {"", "gpus", "1", class.ResourceClass, 4},
		"a kind in lower case":        {"deviceclass", "gpus", "1", class.DeviceClass, 0},
		"a larger companion":          {"", sample.GPU, "4", class.Resource, 1},
	} {
		got, err := s.Get(t.Context(), c.kind, c.name, availability.Companion{CPU: c.cpu})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got.Kind != c.wantKind || got.Counts.Usable != c.wantUsable*class.One {
			t.Errorf("%s: got a %s with %+v", name, got.Kind, got.Counts)
		}
	}
}

func TestExportTriesTheClassOnTheFleet(t *testing.T) {
	export, err := New(fourGPUs()).Export("gpus")
	if err != nil || export.WithoutDRA != 4 {
		t.Errorf("got %+v, %v", export, err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestFailuresHaveTheirKind(t *testing.T) {
	ctx := t.Context()
	s := New(fourGPUs())
	unread := fourGPUs()
	unread.SetWatchState(cluster.WatchState{Kind: "Nodes"})
	var byDefault availability.Companion
	for name, c := range map[string]struct{ got, want error }{
		"an unknown class":         {errorOf(s.Get(ctx, "", "absent", byDefault)), service.ErrNotFound},
		"a class of another kind":  {errorOf(s.Get(ctx, class.Resource, "gpus", byDefault)), service.ErrNotFound},
		"an unknown kind":          {errorOf(s.Get(ctx, "Pod", "gpus", byDefault)), service.ErrInvalid},
		"a negative companion":     {errorOf(s.List(ctx, availability.Companion{CPU: "-1"})), service.ErrInvalid},
		"a bad companion":          {errorOf(s.List(ctx, availability.Companion{Memory: "much"})), service.ErrInvalid},
		"a raw resource to export": {errorOf(s.Export(sample.GPU)), service.ErrNotFound},
		"an unread cluster":        {errorOf(New(unread).Get(ctx, "", "gpus", byDefault)), service.ErrUnavailable},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
