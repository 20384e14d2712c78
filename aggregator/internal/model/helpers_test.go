package model_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	doubts := cmpopts.EquateComparable(reason.NameClash{}, reason.FingerprintMismatch{}, reason.FingerprintMissing{})
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), doubts); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// machineRunning returns the snapshot of a node with 14 allocatable CPUs and 4 GPUs.
// Each named pod runs there with 2 CPUs and 1 GPU.
func machineRunning(t *testing.T, pods ...string) *headroomv1.NodeSnapshot {
	t.Helper()
	snapshot := sample.Machine{Cores: 4, MemoryGiB: 16, GPUs: 2}.Snapshot("n")
	for i, name := range pods {
		if !sample.Start(snapshot, sample.Pod{Namespace: "default", Name: name, CPUs: 2, MemoryGiB: 1, GPUs: 1}) {
			t.Fatalf("pod %s does not fit", name)
		}
		snapshot.Pods[i].Uid = "uid-" + name
	}
	return snapshot
}

func reportOf(t *testing.T, snapshot *headroomv1.NodeSnapshot) *model.Report {
	t.Helper()
	report, err := nodereport.New(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// gpuPod returns a pod of machineRunning as the Kubernetes API has it.
func gpuPod(name string, fate model.Fate) *model.Pod {
	pod := scenario.Pod(name).CPUs(2).GPUs(1).Bound()
	pod.Fate = fate
	return pod
}

func nodeFrom(sources model.Sources) *model.Node {
	return model.NewNode("n", sources, nil, func(model.PoolName) bool { return true })
}

func namesOf(pods []*model.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, strings.TrimPrefix(pod.Name, "default/"))
	}
	return names
}

// usedUnits returns the units in use of each device that has any, by RESOURCE/ID.
func usedUnits(inventory class.Inventory) map[string]int64 {
	used := map[string]int64{}
	for _, item := range inventory {
		if item.Used.Units > 0 {
			used[item.Resource+"/"+item.ID] += item.Used.Units
		}
	}
	return used
}

// placeWith returns the only place of a hold "h" that keeps some devices on the node "n".
func placeWith(devices ...model.HeldDevice) model.Place {
	member := servicetest.Hold("h", scenario.Pod("p"), "n").Members[0]
	member.Devices = devices
	return model.Place{Plan: model.NewPlan("h", false, []model.Member{member})}
}
