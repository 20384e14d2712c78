package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

func TestPodThatIsBeingResized(t *testing.T) {
	const infeasible = "conditions: [{type: PodResizePending, status: 'True', reason: Infeasible}]"
	container := func(wanted, actual, status string) string {
		return "{spec: {containers: [{name: c, resources: {requests: {cpu: " + wanted + "}}}]}, status: {containerStatuses: " +
			"[{name: c, allocatedResources: {cpu: " + actual + "}, resources: {requests: {cpu: " + actual + "}}}], " + status + "}}"
	}
	wholePod := func(wanted, actual, status string) string {
		return "{spec: {containers: [{name: c}], resources: {requests: {cpu: " + wanted + "}}}, " +
			"status: {allocatedResources: {cpu: " + actual + "}, resources: {requests: {cpu: " + actual + "}}, " + status + "}}"
	}
	for name, c := range map[string]struct {
		pod  string
		cpus int64
	}{
		"a container that grows counts its new size":      {container("6", "2", ""), 6},
		"a container that shrinks counts its old size":    {container("2", "6", ""), 6},
		"a container that cannot grow keeps its old size": {container("60", "2", infeasible), 2},
		"a pod that grows counts its new size":            {wholePod("6", "2", ""), 6},
		"a pod that shrinks counts its old size":          {wholePod("2", "6", ""), 6},
		"a pod that cannot grow keeps its old size":       {wholePod("60", "2", infeasible), 2},
	} {
		var object corev1.Pod
		if err := yaml.UnmarshalStrict([]byte(c.pod), &object); err != nil {
			t.Fatal(err)
		}
		var got int64
		for _, request := range Pod(&object).Requests {
			if request.Resource == amount.CPU {
				got = request.Amount
			}
		}
		if got != c.cpus*amount.PerCPU {
			t.Errorf("%s: got %dm, want %d CPUs", name, got, c.cpus)
		}
	}
}
