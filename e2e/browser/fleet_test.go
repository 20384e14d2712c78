package browser

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const racksAndBlocks = `apiVersion: headroom.dev/v1
kind: Topology
metadata: {name: default}
spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}]}
`

// addNICs gives a node more NICs than it has GPUs, under a resource name that sorts before the GPUs' name.
func addNICs(s *headroomv1.NodeSnapshot) {
	const resource = "intel.com/sriov"
	free := headroomv1.DeviceState_DEVICE_STATE_FREE
	s.Kubelet.Allocatable[resource] = "16"
	for i := range 16 {
		id := fmt.Sprint("vf", i)
		s.Devices = append(s.Devices, &headroomv1.Device{
			Resource:  resource,
			Id:        id,
			State:     free,
			NumaNodes: []int32{0},
			Slots:     []*headroomv1.DeviceSlot{{Id: id, State: free, NumaNodes: []int32{0}}},
		})
	}
}

// fleetWithFaults has the rack r0 with four sound nodes and a cordoned one, and the rack r1 with 25 sound nodes.
// Each node of the rack r2 has a fault. Every node with a kubelet has 94 CPUs and 8 GPUs.
func fleetWithFaults(t *testing.T) []*headroomv1.NodeSnapshot {
	var nodes []*synthetic.Node
	var snapshots []*headroomv1.NodeSnapshot
	for i := range 34 {
		node := synthetic.New(i, 0)
		rack := "r1"
		if i < 5 {
			rack = "r0"
		} else if i >= 30 {
			rack = "r2"
		}
		node.Snapshot.Labels = map[string]string{"block": "b0", "rack": rack}
		addNICs(node.Snapshot)
		nodes = append(nodes, node)
		snapshots = append(snapshots, node.Snapshot)
	}
	snapshots[0].Scheduling.Cordoned = true
	snapshots[30].Scheduling.NotReady = true
	if !nodes[31].Admit("team", "drifter", "uid-1") {
		t.Fatal("an empty node has no room for a pod")
	}
	snapshots[31].Pods[0].Containers[0].Drift = true
	unhealthy := snapshots[32].GetDevices()[0]
	unhealthy.State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	unhealthy.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	snapshots[32].Kubelet.Allocatable[synthetic.GPU] = "7"
	snapshots[33].Kubelet = nil
	snapshots[33].Scheduling = nil
	snapshots[33].Devices = nil
	return snapshots
}

func TestFleetPage(t *testing.T) {
	server := serveNodes(t, fleetWithFaults(t))
	if result := programs.Run(t, strings.NewReader(racksAndBlocks), "headroom", "apply", "-f", "-", "--server", server.HTTP); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	b := open(t, "http://"+server.HTTP)
	t.Run("racks and blocks have figures of the main accelerator", func(t *testing.T) {
		b.t = t
		b.visit("/", 200, "counted for pods of one device, one core and 1Gi of memory")
		b.expectTexts(".region h3",
			"b0 34 nodes 247 of 264 nvidia.com/gpu usable",
			"r0 5 nodes 32 of 40 nvidia.com/gpu usable",
			"r1 25 nodes 200 of 200 nvidia.com/gpu usable")
		b.expectTexts(".map-total", "The most room is in r1")
		b.expectTexts(".tiles a", "node-00001 8 of 8 nvidia.com/gpu usable")
	})
	t.Run("a cordoned node adds no CPUs to its rack", func(t *testing.T) {
		b.t = t
		b.visit("/?by=cpu", 200, "available CPUs")
		b.expectTexts(".region h3", "r0 5 nodes 368 of 470 CPUs available")
	})
	t.Run("the same nodes need attention under every colouring", func(t *testing.T) {
		b.t = t
		want := []string{"node-00000 cordoned", "node-00030 not ready", "node-00031 drift", "node-00032 unhealthy device", "node-00033 no kubelet"}
		for _, by := range []string{"", "cpu", "intel.com/sriov", synthetic.GPU} {
			b.visit("/?show=attention&by="+by, 200, "needs attention")
			got := b.texts("#nodes td:nth-child(1)")
			for i, state := range b.texts("#nodes td:nth-child(3)") {
				got[i] += " " + state
			}
			slices.Sort(got)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("coloured by %q (-want +got):\n%s", by, diff)
			}
		}
		b.expectTexts("#attention li", "not ready", "(drift)", "no kubelet is known", "a device is unhealthy")
	})
	t.Run("each page leads back", func(t *testing.T) {
		b.t = t
		b.visit("/", 200, "nodes 1 to 25 of 34")
		b.click("[rel=next]", "nodes 26 to 34 of 34")
		b.click("[rel=prev]", "nodes 1 to 25 of 34")
		b.visit("/?page=99", 200, "nodes 26 to 34 of 34")
		b.visit("/?unit=b0/r0&q=00020", 200, "no node passes")
		b.click(".empty a", "nodes 1 to 1 of 1")
		b.visit("/?unit=b0/r0&q=none", 200, "no node passes")
		b.click("#clear", "nodes 1 to 5 of 5")
		b.click(".title a:last-child", "nodes 1 to 25 of 34")
		for path, status := range map[string]int64{"/?labels=a%3D%28": 400, "/?by=none": 404} {
			b.visit(path, status, "clear filters")
			b.click("#clear", "nodes 1 to 25 of 34")
		}
		b.visit("/?unit=none", 400, "whole fleet")
		b.click(".title a", "nodes 1 to 25 of 34")
		b.visit("/rejections?namespace=none", 200, "none passes these filters")
		b.click("#clear", "none recorded")
	})
}
