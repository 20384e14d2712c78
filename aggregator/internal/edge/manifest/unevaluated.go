package manifest

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const queueLabel = model.QueueLabel

// wasCreated reports whether a pod comes from the API server, which gives each pod a UID.
func wasCreated(pod *corev1.Pod) bool { return pod.UID != "" }

// waitsInQueue reports whether Kueue has yet to admit a pod, and to add to its rules.
func waitsInQueue(pod *corev1.Pod) bool {
	return pod.Labels[queueLabel] != "" && (!wasCreated(pod) || len(pod.Spec.SchedulingGates) > 0)
}

// hardRules names the rules of a pod that advice does not evaluate, and that can keep the pod from starting.
func hardRules(pod *corev1.Pod) []string {
	var rules []string
	if !isKnownScheduler(pod) {
		rules = append(rules, "the rules of scheduler "+clip(pod.Spec.SchedulerName))
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if isInlineDisk(&volume.VolumeSource) {
			rules = append(rules, "where volume "+clip(volume.Name)+" can be mounted")
		}
	}
	for _, key := range []string{gpuFractionAnnotation, gpuMemoryAnnotation} {
		if pod.Annotations[key] != "" && isKnownScheduler(pod) {
			rules = append(rules, "the annotation "+key+", which gives the pod no GPU unless its scheduler is KAI")
		}
	}
	if waitsInQueue(pod) {
		rules = append(rules, queueRule(pod.Labels[queueLabel]))
	}
	return rules
}

// isKnownScheduler reports whether a pod's scheduler has the default rules. Sakkara, Volcano and
// the coscheduling plugin add only a gang to those, and advice evaluates the gang.
func isKnownScheduler(pod *corev1.Pod) bool {
	name := pod.Spec.SchedulerName
	switch {
	case pod.Labels[sakkaraNameLabel] != "" && strings.Contains(name, "sakkara"):
		return true
	case pod.Labels[coschedulingLabel] != "" && (name == "scheduler-plugins-scheduler" || strings.Contains(name, "coscheduling")):
		return true
	}
	return name == "" || name == corev1.DefaultSchedulerName || name == volcanoScheduler
}

func queueRule(queue string) string { return "the quota and flavors of queue " + clip(queue) }

// isInlineDisk reports whether a volume names a disk directly, with no PersistentVolume to say which nodes reach it.
func isInlineDisk(v *corev1.VolumeSource) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.VsphereVolume != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil || v.FC != nil
}
