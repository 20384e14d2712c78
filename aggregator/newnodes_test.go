package aggregator_test

import (
	"slices"
	"strings"
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// draNode has two DRA devices. A DaemonSet's pod has a claim on the first.
var draNode = nodeObject("n1") + `
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: 'device.driver == "x.io"'}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s},
 spec: {driver: x.io, nodeName: n1, pool: {name: n1, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0}, {name: gpu-1}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one},
 spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: agent-g, namespace: default},
 spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu}}]}},
 status: {allocation: {devices: {results: [{request: g, driver: x.io, pool: n1, device: gpu-0}]}}, reservedFor: [{resource: pods, name: agent, uid: u}]}}
`

func deviceTaintRule(selector string) string {
	return object("resource.k8s.io/v1alpha3", "DeviceTaintRule", "rule", "spec: {deviceSelector: {"+selector+"}, taint: {key: x.io/off, effect: NoSchedule}}")
}

func TestAddedNodeIsANewNode(t *testing.T) {
	const claims = `{count: 9, claims: [{name: g, resourceClaimTemplateName: one}], containers: [{claims: [g]}]}`
	const gpus = `{count: 9, containers: [{limits: {x.io/gpu: "1"}}]}`
	const cpus = `{count: 20, containers: [{requests: {cpu: "1"}}]}`
	gpuNode := func(spec, allocatable string) string {
		status := `status: {capacity: {cpu: 8, pods: 110, x.io/gpu: 4}, allocatable: {cpu: 8, pods: 110, x.io/gpu: ` + allocatable + `}}`
		return object("v1", "Node", "n1", "spec: {"+spec+"}, "+status)
	}
	tainted := func(key string) string { return gpuNode("taints: [{key: "+key+", effect: NoSchedule}]", "4") }
	agent := bound("agent", "n1", "DaemonSet", 2)
	oldAgent := strings.Replace(bound("old", "n1", "DaemonSet", 2), "metadata: {", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', ", 1)
	for name, c := range map[string]struct {
		objects, pod string
		want         int
	}{
		"a DaemonSet's pod has its claim there too":         {draNode + agent, claims, 1},
		"another pod's claim is not copied":                 {draNode + bound("agent", "n1", "Job", 2), claims, 2},
		"a taint on one of its devices is not copied":       {draNode + agent + deviceTaintRule("pool: n1, device: gpu-1"), claims, 1},
		"a taint on all devices of the driver is":           {draNode + agent + deviceTaintRule("driver: x.io"), claims, 0},
		"its failed devices are healthy":                    {gpuNode("", "1"), gpus, 4},
		"it is not cordoned":                                {gpuNode("unschedulable: true", "4"), gpus, 4},
		"it has no disk pressure":                           {tainted("node.kubernetes.io/disk-pressure"), gpus, 4},
		"no autoscaler is removing it":                      {tainted("ToBeDeletedByClusterAutoscaler"), gpus, 4},
		"it keeps its pool's taint":                         {tainted("example.com/pool"), gpus, 0},
		"it runs one pod of a DaemonSet that is rolled out": {gpuNode("", "4") + oldAgent + agent, cpus, 6},
	} {
		t.Run(name, func(t *testing.T) {
			scenario := message(t, &headroomv1.Scenario{}, "{add: [{like: n1}], workload: {pods: ["+c.pod+"]}}")
			outcome, err := fleetWith(t, c.objects).Planning().WhatIf(t.Context(), scenario)
			if err != nil {
				t.Fatal(err)
			}
			got := 0
			for _, p := range outcome.GetAdvice().GetPlacements() {
				if p.GetNode() == "new-n1-1" {
					got++
				}
			}
			if got != c.want {
				t.Errorf("the new node takes %d pods, want %d", got, c.want)
			}
		})
	}
}

func TestRoomLeftCountsDRADevices(t *testing.T) {
	const pod = `{name: w, claims: [{name: g, resourceClaimTemplateName: one}], containers: [{claims: [g]}]}`
	scenario := message(t, &headroomv1.Scenario{}, "{add: [{like: n1, count: 2}], workload: {pods: ["+pod+"]}}")
	outcome, err := fleetWith(t, draNode+bound("agent", "n1", "DaemonSet", 2)).Planning().WhatIf(t.Context(), scenario)
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(outcome.GetFree(), func(c *headroomv1.CapacityChange) bool { return c.GetResource() == "x.io" })
	if at < 0 || outcome.GetFree()[at].GetAfter() != 2 || outcome.GetMoreCopies()[0].GetCount() != 2 {
		t.Errorf("got %v and %v, want 2 devices free and room for 2 more pods", outcome.GetFree(), outcome.GetMoreCopies())
	}
}
