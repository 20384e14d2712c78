package manifest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const workloadPriorityLabel = kueueGroup + "/priority-class"

// topologyAnnotations are the annotations by which pods ask for topology-aware scheduling.
var topologyAnnotations = []string{podSetRequired, podSetPreferred, podSetUnconstrained, podSetSliceLevel, podSetSlices}

// IsKueueGate reports whether a scheduling gate is one that Kueue removes once it has admitted and placed the pod.
func IsKueueGate(name string) bool { return strings.HasPrefix(name, kueueGroup+"/") }

// setQueue gives a workload's pods their queue. Advice evaluates the queue, so what stood for it in the pod's spec is taken out.
func (w *workload) setQueue(spec *headroomv1.PodSpec, pod *corev1.Pod) {
	spec.Queue = w.queueRequest(pod)
	if spec.Queue == nil {
		return
	}
	rule := queueRule(pod.Labels[queueLabel])
	spec.UnevaluatedHardRules = slices.DeleteFunc(spec.UnevaluatedHardRules, func(other string) bool { return other == rule })
	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, IsKueueGate)
	spec.GetsTolerations = false
}

// queueRequest returns nil for pods that are in no queue, or that Kueue has admitted already.
func (w *workload) queueRequest(pod *corev1.Pod) *headroomv1.QueueRequest {
	request := &headroomv1.QueueRequest{
		Workload:      w.owner,
		PriorityClass: cmp.Or(w.meta.Labels[workloadPriorityLabel], pod.Labels[workloadPriorityLabel]),
		WantsTopology: slices.ContainsFunc(topologyAnnotations, func(key string) bool { return pod.Annotations[key] != "" }),
	}
	switch {
	case w.meta.Labels[queueLabel] != "" && w.isQueuedByOwnLabel():
		request.Name = w.meta.Labels[queueLabel]
		request.Unit = w.queueUnit
	case waitsInQueue(pod):
		// Kueue takes the pods of a template that has the label one by one.
		request.Name = pod.Labels[queueLabel]
		request.Unit = headroomv1.QueueUnit_QUEUE_UNIT_POD
	default:
		return nil
	}
	return request
}

// isQueuedByOwnLabel reports whether Kueue reads the queue label of the object, and not only that of each pod.
func (w *workload) isQueuedByOwnLabel() bool {
	kind, _, _ := strings.Cut(w.owner, "/")
	return !slices.Contains([]string{"Pod", "ReplicaSet", "DaemonSet", "vcjob"}, kind)
}
