package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const heldPod = `{apiVersion: v1, kind: Pod, metadata: {name: trainer, namespace: research},
  spec: {containers: [{name: app, resources: {limits: {cpu: 6, memory: 32Gi, nvidia.com/gpu: 2}}}]}}`

func TestHoldsAreDrawn(t *testing.T) {
	server := serveNodes(t, []*headroomv1.NodeSnapshot{synthetic.New(0, 0).Snapshot})
	held := programs.Run(t, strings.NewReader(heldPod), "headroom", "hold", "-f", "-", "--id", "nightly", "--ttl", "1h", "--server", server.HTTP)
	if held.Code != 0 {
		t.Fatal(held.Stdout, held.Stderr)
	}
	b := open(t, "http://"+server.HTTP)
	for _, path := range []string{"/advice?cpus=4&memory=8Gi&class=nvidia.com/gpu&devices=1", "/nodes/node-00000"} {
		b.visit(path, 200, "holds keep room here for 1 pod")
		b.expectCount(".cores .held", 6)
		b.expectCount(".devices .held", 2)
		b.expectCount(".devices .new + .held", 0)
		b.expectTexts(".numa", "hold nightly", "32Gi held")
	}
	b.expectTexts("#held tr", "nightly research/trainer CPU 6, memory 32Gi, nvidia.com/gpu 2")
	b.shoot("node-held")
	b.click("#held a", "research/trainer")
	if shown := programs.Run(t, nil, "headroom", "node", "node-00000", "--server", server.HTTP); !strings.Contains(shown.Stdout, "research/trainer") {
		t.Errorf("the command line does not show the held pod:\n%s%s", shown.Stdout, shown.Stderr)
	}

	programs.Run(t, nil, "headroom", "release", "nightly", "--server", server.HTTP)
	b.visit("/nodes/node-00000", 200, "machine")
	b.expectCount(".held", 0)
}

// unusualNode has a GPU with four slots, huge pages, two CPUs on no known NUMA node, and declared resources.
func unusualNode(t *testing.T) *headroomv1.NodeSnapshot {
	const sharedGPU = "nvidia.com/gpu.shared"
	node := synthetic.New(0, 0)
	if !node.Admit("vision", "detect", "uid-1") || !node.Admit("speech", "decode", "uid-2") {
		t.Fatal("an empty node has no room for two pods")
	}
	s := node.Snapshot
	gpu := &headroomv1.Device{Resource: sharedGPU, Id: "gpu8", State: headroomv1.DeviceState_DEVICE_STATE_SHARED, NumaNodes: []int32{0}}
	for i := range 4 {
		slot := &headroomv1.DeviceSlot{Id: fmt.Sprint("gpu8::", i), State: headroomv1.DeviceState_DEVICE_STATE_FREE, NumaNodes: []int32{0}}
		gpu.Slots = append(gpu.Slots, slot)
	}
	for slot, pod := range []int{0, 0, 1} {
		gpu.Slots[slot].State = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
		container := s.GetPods()[pod].GetContainers()[0]
		allocation := &headroomv1.DeviceAllocation{Resource: sharedGPU, Id: gpu.GetSlots()[slot].GetId(), Device: "gpu8", NumaNodes: []int32{0}}
		container.Devices = append(container.Devices, allocation)
	}
	s.Devices = append(s.Devices, gpu)
	s.Kubelet.Allocatable[sharedGPU] = "4"

	hugePages := &headroomv1.MemoryAccount{Resource: "hugepages-1Gi", TotalBytes: 8 << 30, ExclusiveBytes: 2 << 30, SharedBytes: 6 << 30}
	s.Memory = append(s.Memory, hugePages)
	container := s.GetPods()[0].GetContainers()[0]
	container.Memory = append(container.Memory, &headroomv1.MemoryBlock{Resource: "hugepages-1Gi", Bytes: 2 << 30, NumaNodes: []int32{0}})

	s.Machine.NumaNodes[1].Cpus = "24-46,72-94"
	s.DeclaredResources = []*headroomv1.DeclaredResource{
		{Name: "fpga", Members: []string{"a", "b"}, NumaNode: new(int32(1))},
		{Name: "ports", Ranges: []*headroomv1.Range{{First: 9000, Last: 9009}}},
	}
	return s
}

func TestNodePageShowsEveryPart(t *testing.T) {
	server := serveNodes(t, []*headroomv1.NodeSnapshot{unusualNode(t)})
	b := open(t, "http://"+server.HTTP)
	b.visit("/nodes/node-00000", 200, "machine")
	b.expectCount(".slots .mark", 4)
	b.expectTexts(".slots", "1 of 4 slots free", "vision/detect: 2 slots", "speech/decode: 1 slot")
	b.expectTexts(".devices li", "gpu8 nvidia.com/gpu.shared", "nvidia.com/gpu H100 80Gi")
	b.expectTexts(".between", "Huge pages of 1Gi 2Gi pinned of 8Gi", "Memory 8Gi pinned of 384Gi")
	b.expectTexts("#owners td", "2Gi of hugepages-1Gi on NUMA node 0", "4Gi of memory on NUMA node 0")
	b.expectCount(".cores .mark", 96)
	b.expectTexts(".numa", "NUMA node unknown 2 CPUs shared 47,95")
	b.expectTexts("[aria-label='Declared resources'] tr", "fpga a, b 1", "ports 9000-9009 unknown")
	b.expectTexts(".cpu-lists", "reserved for the system 0,48", "vision/detect 1,49", "shared 3-23,51-71")
}
