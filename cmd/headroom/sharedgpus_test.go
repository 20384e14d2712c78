package main

import (
	"strings"
	"testing"
)

func TestNodesAndTopologyTellSlotsFromGPUs(t *testing.T) {
	const timeSliced = `{apiVersion: v1, kind: Node, metadata: {name: c, labels: {nvidia.com/gpu.replicas: "4"}},
 status: {allocatable: {cpu: 4, pods: 9, nvidia.com/gpu: 12}}}`
	if got := answerOf(t, nodesCommand(), "--from FILE", timeSliced); !strings.Contains(got, "nvidia.com/gpu 0/12 slots of 3 devices") {
		t.Errorf("nodes:\n%s", got)
	}
	if got := answerOf(t, topologyCommand(), "--from FILE", timeSliced); !strings.Contains(got, " 3/3") {
		t.Errorf("topology:\n%s", got)
	}
}
