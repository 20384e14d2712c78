package kube

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const clusterObjects = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Pod, metadata: {name: limits-only}, spec: {nodeName: n1, containers: [{resources: {limits: {cpu: 1}}}]}}
- apiVersion: v1
  kind: Pod
  metadata: {name: static, namespace: sys, uid: mirror, annotations: {kubernetes.io/config.mirror: hash}}
  spec:
    nodeName: n1
    overhead: {cpu: 100m}
    initContainers: [{resources: {requests: {cpu: 3}}}, {restartPolicy: Always, resources: {requests: {cpu: 1}}}]
    containers: [{resources: {requests: {cpu: 1}}, ports: [{containerPort: 1, hostPort: 80}]}]
- {apiVersion: v1, kind: Pod, metadata: {name: done}, spec: {nodeName: n1, containers: [{resources: {limits: {cpu: 2}}}]}, status: {phase: Succeeded}}
- {apiVersion: v1, kind: Pod, metadata: {name: pending}, spec: {containers: [{resources: {limits: {cpu: 2}}}]}}
- {apiVersion: v1, kind: Service, metadata: {name: front}}
- {apiVersion: longhorn.io/v1, kind: Node, metadata: {name: n2}}
- apiVersion: v1
  kind: Node
  metadata: {name: n1}
  spec: {unschedulable: true}
  status: {allocatable: {cpu: 8, pods: 110}, conditions: [{type: Ready, status: Unknown}]}
`

func TestLoadCountsWhatTheSchedulerWould(t *testing.T) {
	s := cluster.New(time.Now, time.Minute)
	f := s.Fleet
	notes, err := NewFiles(s).Load(strings.NewReader(clusterObjects), "f")
	if err != nil || f.Snapshot().Len() != 1 {
		t.Fatalf("got %d nodes, %v", f.Snapshot().Len(), err)
	}
	wantNotes := []string{
		`f: passed over 1 of kind "Node" in "longhorn.io/v1"`, `f: passed over 1 of kind "Service" in "v1"`,
	}
	want := &headroomv1.NodeSummary{
		HasKubelet: true, Pods: 2, Conditions: []string{"cordoned", "not ready"},
		Allocatable: map[string]string{"cpu": "8", "pods": "110"}, Requested: map[string]string{"cpu": "4100m", "pods": "2"},
	}
	node := f.Snapshot().Get("n1")
	if diff := cmp.Diff(wantNotes, notes) + cmp.Diff(want, nodereport.Summary(node), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	if static := node.BoundPods[1]; static.UID != "hash" || len(static.HostPorts) != 1 {
		t.Errorf("got %+v, want the kubelet's UID and a host port", static)
	}
}

func TestLoadNamesABadField(t *testing.T) {
	for object, want := range map[string]string{
		"kind: Node":                        "f: document 1 (Node): metadata.name: missing",
		"kind: Node\nmetadata: {name: a/b}": "metadata.name: node name",
		"kind: Pod\nmetadata: {name: p}\nspec: {containers: [{resources: {limits: {cpu: 1e999999999}}}]}": "spec.containers[0].resources.limits.cpu",
	} {
		if _, err := NewFiles(cluster.New(time.Now, time.Minute)).Load(strings.NewReader("apiVersion: v1\n"+object), "f"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLoadDefinesTopologies(t *testing.T) {
	s := cluster.New(time.Now, time.Minute)
	f := s.Fleet
	for _, text := range []string{
		"# rows\nSwitchName=s0 Nodes=n[1-2]",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: t, labels: {sakkara.topology: ""}}, data: {level-names: '["rack", "node"]', tree: '{"r0": {"n2": {}}}'}}`,
	} {
		if notes, err := NewFiles(s).Load(strings.NewReader(text), "f"); err != nil || notes != nil {
			t.Fatal(notes, err)
		}
	}
	got := map[string][]string{}
	for _, d := range f.Snapshot().Definitions {
		got[d.String()] = d.Topology.Paths["n2"]
	}
	if diff := cmp.Diff(map[string][]string{"Topology slurm": {"s0"}, "Topology t": {"r0"}}, got); diff != "" {
		t.Error(diff)
	}
}
