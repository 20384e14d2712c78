package nodereport_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func busyNode() *headroomv1.NodeSnapshot {
	s := sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 1}.Snapshot("n")
	sample.Start(s, sample.Pod{Name: "a", CPUs: 2, MemoryGiB: 1, GPUs: 1})
	shared := &headroomv1.Container{Name: "app", EnforcedCpus: s.SharedPoolCpus, Cpus: &headroomv1.CpuStates{Shared: s.Cpus.Shared, Reserved: s.Cpus.Reserved}}
	s.Pods = append(s.Pods, &headroomv1.Pod{Name: "b", Containers: []*headroomv1.Container{shared}})
	s.Containers = []*headroomv1.Container{proto.CloneOf(shared)}
	s.Devices = append(s.Devices, &headroomv1.Device{Resource: "d.io", Pool: "p", Id: "dra"})
	return s
}

// sorted orders a snapshot's pods and containers, since a report does not keep their order.
func sorted(s *headroomv1.NodeSnapshot) *headroomv1.NodeSnapshot {
	slices.SortFunc(s.Pods, func(a, b *headroomv1.Pod) int { return strings.Compare(a.String(), b.String()) })
	slices.SortFunc(s.Containers, func(a, b *headroomv1.Container) int { return strings.Compare(a.String(), b.String()) })
	return s
}

// fuzzExamples returns busyNode as JSON. The second text has a CPU list that looks like a marker of package nodeparts.
func fuzzExamples() []string {
	text, _ := protojson.Marshal(busyNode())
	example := strings.ReplaceAll(string(text), " ", "") // protojson varies its spaces.
	return []string{example, strings.ReplaceAll(example, `"enforcedCpus":"0,2-8,10-15"`, `"enforcedCpus":"g"`)}
}

func requireSnapshot(t *testing.T, report *model.Report, want *headroomv1.NodeSnapshot) {
	t.Helper()
	got, err := nodereport.Snapshot(report)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sorted(want), sorted(got), protocmp.Transform()); diff != "" {
		t.Fatalf("%s: %s", want.Name, diff)
	}
}

func TestReportGivesBackItsSnapshot(t *testing.T) {
	host := busyNode()
	host.Kubelet = nil
	host.Pods = nil
	for _, snapshot := range append(sample.Fleet(), busyNode(), host, &headroomv1.NodeSnapshot{Name: "blank"}) {
		report, err := nodereport.New(snapshot)
		if err != nil {
			t.Fatal(err)
		}
		requireSnapshot(t, report, snapshot)
	}
}

func FuzzValidReportGivesBackItsSnapshot(f *testing.F) {
	seeded.Fuzz(f, 600, fuzzExamples(), func(t *testing.T, text string) {
		s := &headroomv1.NodeSnapshot{}
		if protojson.Unmarshal([]byte(text), s) != nil {
			return
		}
		received, err := nodereport.Check(proto.CloneOf(s))
		if err == nil && received.Report.IsValid() {
			requireSnapshot(t, received.Report, s)
		}
	})
}
