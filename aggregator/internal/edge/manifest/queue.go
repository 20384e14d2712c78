package manifest

import (
	corev1 "k8s.io/api/core/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const workloadPriorityLabel = kueueGroup + "/priority-class"

// queueRequest returns nil for pods that are in no queue, or that Kueue has admitted already.
func (w *workload) queueRequest(pod *corev1.Pod) *headroomv1.QueueRequest {
	name := w.meta.Labels[queueLabel]
	if name == "" && waitsInQueue(pod) {
		// Kueue takes the pods of a template that has the label one by one.
		request := &headroomv1.QueueRequest{Name: pod.Labels[queueLabel], Workload: w.owner, Unit: headroomv1.QueueUnit_QUEUE_UNIT_POD}
		return request
	}
	if name == "" {
		return nil
	}
	return &headroomv1.QueueRequest{Name: name, Workload: w.owner, Unit: w.queueUnit, PriorityClass: w.meta.Labels[workloadPriorityLabel]}
}
