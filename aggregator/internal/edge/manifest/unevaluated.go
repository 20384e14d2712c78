package manifest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const (
	queueLabel = model.QueueLabel
	// hamiScheduler and headroomScheduler are kube-scheduler with an extender, under the names that their charts give it.
	hamiScheduler     = "hami-scheduler"
	headroomScheduler = "headroom"

	hamiPolicyAnnotation = "hami.io/gpu-scheduler-policy"
)

// cardChoiceAnnotations limit a pod to some of a node's shared cards.
var cardChoiceAnnotations = []string{
	"nvidia.com/use-gputype", "nvidia.com/nouse-gputype", "nvidia.com/use-gpuuuid", "nvidia.com/nouse-gpuuuid",
	"nvidia.com/numa-bind", "nvidia.com/vgpu-mode",
	"volcano.sh/vgpu-use-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid", "volcano.sh/vgpu-mode", "volcano.sh/vgpu-podgroup-policy",
}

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
	for _, key := range cardChoiceAnnotations {
		if pod.Annotations[key] != "" {
			rules = append(rules, "the annotation "+key+", which limits the GPUs that HAMi or Volcano may give the pod")
		}
	}
	if strings.Contains(pod.Annotations[hamiPolicyAnnotation], "mutex") {
		rules = append(rules, "HAMi's policy mutex")
	}
	if waitsInQueue(pod) {
		rules = append(rules, queueRule(pod.Labels[queueLabel]))
	}
	return rules
}

// isKnownScheduler reports whether a pod's scheduler has the default rules. Sakkara, Volcano and
// the coscheduling plugin add only a gang to those, and HAMi only its cards. Advice evaluates both.
func isKnownScheduler(pod *corev1.Pod) bool {
	name := pod.Spec.SchedulerName
	switch {
	case pod.Labels[sakkaraNameLabel] != "" && strings.Contains(name, "sakkara"):
		return true
	case pod.Labels[coschedulingLabel] != "" && (name == "scheduler-plugins-scheduler" || strings.Contains(name, "coscheduling")):
		return true
	}
	return slices.Contains([]string{"", corev1.DefaultSchedulerName, volcanoScheduler, hamiScheduler, headroomScheduler}, name)
}

func queueRule(queue string) string { return "the quota and flavors of queue " + clip(queue) }

// isInlineDisk reports whether a volume names a disk directly, with no PersistentVolume to say which nodes reach it.
func isInlineDisk(v *corev1.VolumeSource) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.VsphereVolume != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil || v.FC != nil
}
