package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestQueueRequests(t *testing.T) {
	const (
		label      = "kueue.x-k8s.io/queue-name: q"
		containers = "containers: [{name: c}]"
		eachPod    = headroomv1.QueueUnit_QUEUE_UNIT_POD
	)
	controller := func(kind, labels, podMetadata string) string {
		return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: x, labels: {" + labels + "}}, " +
			"spec: {template: {metadata: {" + podMetadata + "}, spec: {" + containers + "}}}}"
	}
	createdPod := func(spec string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: x, uid: u, labels: {" + label + "}}, spec: {" + containers + ", " + spec + "}}"
	}
	for name, c := range map[string]struct {
		manifest string
		want     *headroomv1.QueueRequest
	}{
		"a StatefulSet is one workload": {
			controller("StatefulSet", label+", kueue.x-k8s.io/priority-class: high", ""),
			&headroomv1.QueueRequest{Name: "q", Workload: "StatefulSet/x", PriorityClass: "high"},
		},
		"a Deployment's pods ask for a topology one by one": {
			controller("Deployment", label, "annotations: {kueue.x-k8s.io/podset-required-topology: rack}"),
			&headroomv1.QueueRequest{Name: "q", Workload: "Deployment/x", Unit: eachPod, WantsTopology: true},
		},
		"a template's label queues each pod": {
			controller("ReplicaSet", "", "labels: {"+label+"}"),
			&headroomv1.QueueRequest{Name: "q", Workload: "ReplicaSet/x", Unit: eachPod},
		},
		"a ReplicaSet's own label has no effect": {controller("ReplicaSet", label, ""), nil},
		"a gated pod still waits": {
			createdPod("schedulingGates: [{name: kueue.x-k8s.io/admission}]"),
			&headroomv1.QueueRequest{Name: "q", Workload: "Pod/x", Unit: eachPod},
		},
		"a pod without gates has been admitted": {createdPod(""), nil},
	} {
		t.Run(name, func(t *testing.T) {
			request, _, err := Request([]byte(c.manifest), "test")
			if err != nil {
				t.Fatal(err)
			}
			pod := request.GetPods()[0]
			if diff := cmp.Diff(c.want, pod.GetQueue(), protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
			if pod.GetGetsTolerations() || len(pod.GetUnevaluatedHardRules())+len(pod.GetSchedulingGates()) > 0 {
				t.Errorf("the pod still has something that stands for its queue: %v", pod)
			}
		})
	}
}
