package cache_test

import (
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func snapshot(pods ...string) *headroomv1.NodeSnapshot {
	s := sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("n")
	for i, name := range pods {
		sample.Start(s, sample.Pod{Namespace: "ns", Name: name, CPUs: 2, MemoryGiB: 1})
		s.Pods[i].Uid = "uid"
	}
	return s
}

func setReport(t *testing.T, f *cache.Cache, s *headroomv1.NodeSnapshot, generation int64) {
	t.Helper()
	report, err := nodereport.New(s)
	if err == nil {
		err = f.SetReport(report, generation, time.Unix(generation, 0))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func bound(t *testing.T, name, uid string) *model.Pod {
	t.Helper()
	pod, err := workload.New(podspec.Parse(sample.Pod{CPUs: 2, MemoryGiB: 1}.Spec()))
	if err != nil {
		t.Fatal(err)
	}
	return &model.Pod{Name: "ns/" + name, UID: uid, Requests: pod.Shape.Requests(), Shape: pod.Shape}
}

func TestViewStaysAsItWasAndAnOlderGenerationLoses(t *testing.T) {
	f := cache.New()
	setReport(t, f, snapshot(), 1)
	before := f.Snapshot()
	setReport(t, f, snapshot("a", "b"), 3)
	setReport(t, f, snapshot("a"), 2)
	if then, now := nodereport.Summary(before.Get("n")).GetPods(), nodereport.Summary(f.Snapshot().Get("n")).GetPods(); then != 0 || now != 2 {
		t.Errorf("got %d pods then and %d now, want 0 and 2", then, now)
	}
	if f.Heartbeat("n", 2, time.Unix(9, 0)) || !f.Snapshot().Get("n").StaleAt(time.Unix(5, 0)) {
		t.Error("a heartbeat for another generation kept the node fresh")
	}
	if !f.Heartbeat("n", 3, time.Unix(9, 0)) || f.Snapshot().Get("n").StaleAt(time.Unix(5, 0)) {
		t.Error("a heartbeat left the node stale")
	}
}

func TestEachPodCountsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		bound     []*model.Pod
		cpus      string
		unsettled bool
	}{
		"in the report alone":     {nil, "2", false},
		"in both":                 {[]*model.Pod{bound(t, "a", "uid")}, "2", false},
		"bound, and not reported": {[]*model.Pod{bound(t, "a", "uid"), bound(t, "b", "uid")}, "4", true},
		"made again by its name":  {[]*model.Pod{bound(t, "a", "other")}, "4", true},
	} {
		f := cache.New()
		for _, pod := range c.bound {
			f.SetPod("n", *pod, time.Time{}) // Before the node is known, as a watch may have it.
		}
		if f.Snapshot().Len() != 0 {
			t.Errorf("%s: a pod made a node", name)
		}
		setReport(t, f, snapshot("a"), 1)
		node := f.Snapshot().Get("n")
		if got := nodereport.Summary(node).GetRequested()[amount.CPU]; got != c.cpus || node.Kubelet.HasPendingChanges() != c.unsettled {
			t.Errorf("%s: got %s CPUs, and in flight %v", name, got, node.Kubelet.HasPendingChanges())
		}
	}
}

func TestPodThatIsListedBeforeItsGrantsUnsettlesTheNode(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*headroomv1.Pod)
		pending   bool
		unsettled bool
	}{
		"served":               {func(*headroomv1.Pod) {}, true, false},
		"as the API tells":     {func(p *headroomv1.Pod) { p.Containers[0].Memory = nil }, true, true},
		"running without":      {func(p *headroomv1.Pod) { p.Containers[0].Memory = nil }, false, false},
		"as its exporter says": {func(p *headroomv1.Pod) { p.Admitting = true }, false, true},
	} {
		f := cache.New()
		s := snapshot("a")
		pod := bound(t, "a", "uid")
		c.change(s.Pods[0])
		pod.Pending = c.pending
		setReport(t, f, s, 1)
		f.SetPod("n", *pod, time.Time{})
		if inFlight := f.Snapshot().Get("n").Kubelet.HasPendingChanges(); inFlight != c.unsettled {
			t.Errorf("%s: in flight is %v", name, inFlight)
		}
	}
}

func TestPodThatTheWatchLacksMayHaveGone(t *testing.T) {
	f := cache.New()
	setReport(t, f, snapshot("a"), 1)
	for _, watched := range []bool{false, true} {
		if err := f.SetObject("n", &model.Object{Watched: watched}); err != nil {
			t.Fatal(err)
		}
		if inFlight := f.Snapshot().Get("n").Kubelet.HasPendingChanges(); inFlight != watched {
			t.Errorf("watched %v: in flight is %v", watched, inFlight)
		}
	}
}

func TestDeletedNodeIsNotHeardUntilItsObjectIsBack(t *testing.T) {
	f := cache.New()
	setReport(t, f, snapshot(), 1)
	f.DeleteNode("n", time.Unix(1, 0))
	setReport(t, f, snapshot(), 2)
	if f.Snapshot().Len() != 0 {
		t.Error("a report brought a deleted node back")
	}
	if err := f.SetObject("n", &model.Object{}); err != nil {
		t.Fatal(err)
	}
	setReport(t, f, snapshot(), 3)
	if f.Snapshot().Get("n").Report == nil {
		t.Error("the node came back without its report")
	}
}

func TestMalformedSnapshotIsRefusedByName(t *testing.T) {
	type s = *headroomv1.NodeSnapshot
	for want, spoil := range map[string]func(s){
		"node name":                  func(s s) { s.Name = "a\x00b" },
		"machine.onlineCpus":         func(s s) { s.Machine.OnlineCpus = "3-1" },
		"limit of 4096":              func(s s) { s.Machine.OnlineCpus = "0-4096" },
		"limit of 2000":              func(s s) { s.Pods = make([]*headroomv1.Pod, 2001) },
		"cpus.shared":                func(s s) { s.Cpus.Shared = "x" },
		"ids must rise":              func(s s) { s.Machine.NumaNodes[1].Id = 0 },
		"kubelet.allocatable.memory": func(s s) { s.Kubelet.Allocatable["memory"] = "1e999999999" },
		"pods[0].requests.cpu":       func(s s) { s.Pods[0].Requests = map[string]string{"cpu": "lots"} },
	} {
		spoilt := snapshot("a")
		spoil(spoilt)
		if _, err := nodereport.New(spoilt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
