package nodereport_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/nodeparts"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func changeBetween(before, after *headroomv1.NodeSnapshot) *headroomv1.NodeChange {
	from, _ := nodeparts.Split(proto.CloneOf(before))
	to, _ := nodeparts.Split(proto.CloneOf(after))
	return nodeparts.Change(from, to)
}

func checked(t rapid.TB, s *headroomv1.NodeSnapshot) *model.Report {
	t.Helper()
	received, err := nodereport.Check(proto.CloneOf(s))
	if err != nil || !received.Report.IsValid() {
		t.Fatalf("the snapshot is not valid: %v, %v", err, received.Report)
	}
	return received.Report
}

// changeAtRandom makes one of the changes that a node goes through.
func changeAtRandom(t *rapid.T, s *headroomv1.NodeSnapshot) {
	name := fmt.Sprint("p", rapid.IntRange(0, 5).Draw(t, "name"))
	running := slices.IndexFunc(s.Pods, func(p *headroomv1.Pod) bool { return p.Name == name })
	switch kind := rapid.SampledFrom([]string{"pod", "pod", "pod", "label", "container", "dra", "estimate"}).Draw(t, "kind"); {
	case kind == "label":
		s.Labels = map[string]string{"l": name}
	case kind == "container":
		s.Containers = []*headroomv1.Container{{Name: name, EnforcedCpus: new(s.GetCpus().GetReserved())}}
	case kind == "dra":
		s.Devices = slices.DeleteFunc(s.Devices, func(d *headroomv1.Device) bool { return d.Pool != "" })
		s.Devices = append(s.Devices, &headroomv1.Device{Resource: "d.io", Pool: "p", Id: name})
	case kind == "estimate" && running >= 0:
		s.Pods[running].RequestBounds = &headroomv1.RequestBounds{MinMillicpus: 100}
	case running >= 0:
		simulate.Stop(s, running)
	default:
		sample.Start(s, sample.Pod{
			Namespace: rapid.SampledFrom([]string{"a", "a-b", "b"}).Draw(t, "namespace"),
			Name:      name,
			CPUs:      rapid.IntRange(1, 3).Draw(t, "CPUs"),
			MemoryGiB: 1,
			GPUs:      rapid.IntRange(0, 2).Draw(t, "GPUs"),
		})
	}
}

func TestChangesAndSnapshotsGiveEqualReports(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := sample.Machine{Cores: 4, MemoryGiB: 16, GPUs: 2}.Snapshot("n")
		report := checked(t, s)
		for range rapid.IntRange(1, 10).Draw(t, "reports") {
			before := proto.CloneOf(s)
			for range rapid.IntRange(1, 3).Draw(t, "changes") {
				changeAtRandom(t, s)
			}
			received, err := nodereport.Apply(report, changeBetween(before, s))
			if err != nil {
				t.Fatal(err)
			}
			report = received.Report
			if want := checked(t, s); !reflect.DeepEqual(want, report) {
				t.Fatalf("the changes give\n%+v\nand the snapshot gives\n%+v", report, want)
			}
		}
	})
}

// A change must not get past any check that its snapshot would fail.
func FuzzAcceptedChangeEqualsItsSnapshot(f *testing.F) {
	empty := sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 1}.Snapshot("n")
	base := checked(f, empty)
	seeded.Fuzz(f, 3000, fuzzExamples(), func(t *testing.T, text string) {
		s := &headroomv1.NodeSnapshot{}
		if protojson.Unmarshal([]byte(text), s) != nil {
			return
		}
		received, err := nodereport.Apply(base, changeBetween(empty, s))
		if errors.Is(err, nodereport.ErrSnapshotNeeded) {
			return
		}
		described, err := nodereport.Snapshot(received.Report)
		if err != nil {
			t.Fatal(err)
		}
		whole, err := nodereport.Check(described)
		if err != nil {
			t.Fatal(err)
		}
		// One state can be encoded in several ways.
		received.Report.Original = whole.Report.Original
		if !reflect.DeepEqual(whole.Report, received.Report) {
			t.Fatalf("the change gives\n%+v\nand the snapshot gives\n%+v", received.Report, whole.Report)
		}
	})
}

func TestChangeThatCannotBeAppliedAsksForTheSnapshot(t *testing.T) {
	empty := sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 1}.Snapshot("n")
	after := func(edit func(*headroomv1.NodeSnapshot)) *headroomv1.NodeChange {
		s := proto.CloneOf(empty)
		sample.Start(s, sample.Pod{Name: "a", CPUs: 2, MemoryGiB: 1, GPUs: 1})
		edit(s)
		return changeBetween(empty, s)
	}
	valid := after(func(*headroomv1.NodeSnapshot) {})
	if _, err := nodereport.Apply(checked(t, empty), valid); err != nil {
		t.Fatal(err)
	}
	damaged := proto.CloneOf(valid)
	damaged.Pods[0][3]++
	for name, c := range map[string]struct {
		base   *model.Report
		change *headroomv1.NodeChange
		cause  string
	}{
		"an unknown node": {nil, valid, "has no report"},
		"another base":    {checked(t, busyNode()), valid, "checksum"},
		"a damaged pod":   {checked(t, empty), damaged, "checksum"},
		"another name":    {checked(t, empty), after(func(s *headroomv1.NodeSnapshot) { s.Name = "other" }), "name differs"},
		"CPUs with two owners": {checked(t, empty), after(func(s *headroomv1.NodeSnapshot) {
			s.Pods = append(s.Pods, proto.CloneOf(s.Pods[0]))
			s.Pods[1].Name = "b"
		}), "another owner"},
		"memory that does not add up": {checked(t, empty), after(func(s *headroomv1.NodeSnapshot) { s.Memory[0].SharedBytes++ }), "memory"},
	} {
		_, err := nodereport.Apply(c.base, c.change)
		if !errors.Is(err, nodereport.ErrSnapshotNeeded) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want %q", name, err, c.cause)
		}
	}
}
