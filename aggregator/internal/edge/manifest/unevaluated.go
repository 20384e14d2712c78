package manifest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	queueLabel         = kueueGroup + "/queue-name"
	networksAnnotation = "k8s.v1.cni.cncf.io/networks"
)

// gpuShareAnnotations are how a pod asks the KAI scheduler for part of a GPU.
var gpuShareAnnotations = []string{"gpu-fraction", "gpu-memory"}

// builtInPriorityClasses exist in every cluster.
var builtInPriorityClasses = []string{"system-cluster-critical", "system-node-critical"}

// wasCreated reports whether a pod comes from the API server, which gives each pod a UID.
// A pod that Kueue still gates does not count, because Kueue has yet to add to its rules.
func wasCreated(pod *corev1.Pod) bool {
	waitsInQueue := pod.Labels[queueLabel] != "" && len(pod.Spec.SchedulingGates) > 0
	return pod.UID != "" && !waitsInQueue
}

// softRules names the rules of a pod that advice does not evaluate, and that cannot keep the pod from starting.
func softRules(spec *corev1.PodSpec) []string {
	var rules []string
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	if affinity.PodAffinity != nil && len(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		rules = append(rules, "preferred pod affinity")
	}
	if affinity.PodAntiAffinity != nil && len(affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		rules = append(rules, "preferred pod anti-affinity")
	}
	if affinity.NodeAffinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		rules = append(rules, "preferred node affinity")
	}
	if hasSpreadConstraint(spec, corev1.ScheduleAnyway) {
		rules = append(rules, "topology spread constraints with ScheduleAnyway")
	}
	if spec.PriorityClassName != "" && !neverPreempts(spec) {
		rules = append(rules, "preemption by priority class "+clip(spec.PriorityClassName))
	}
	return rules
}

// hardRules names the rules of a pod that advice does not evaluate, and that can keep the pod from starting.
// Required anti-affinity is not among them, because the PodSpec has its terms.
func hardRules(pod *corev1.Pod) []string {
	rules := schedulerRules(pod)
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if dependsOnNode(&volume.VolumeSource) {
			rules = append(rules, describeVolume(volume))
		}
	}
	for _, key := range gpuShareAnnotations {
		if pod.Annotations[key] != "" {
			rules = append(rules, "the share of a GPU in the annotation "+key)
		}
	}
	if !wasCreated(pod) {
		rules = append(rules, admissionRules(pod)...)
	}
	return rules
}

func schedulerRules(pod *corev1.Pod) []string {
	var rules []string
	spec := &pod.Spec
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	if affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		rules = append(rules, "required pod affinity")
	}
	if hasSpreadConstraint(spec, corev1.DoNotSchedule) {
		rules = append(rules, "topology spread constraints with DoNotSchedule")
	}
	if len(spec.SchedulingGates) > 0 {
		rules = append(rules, "scheduling gates")
	}
	if !isKnownScheduler(pod) {
		rules = append(rules, "the rules of scheduler "+clip(spec.SchedulerName))
	}
	return rules
}

// isKnownScheduler reports whether a pod's scheduler has the default rules. Sakkara and
// the coscheduling plugin add only a gang to those, and advice evaluates the gang.
func isKnownScheduler(pod *corev1.Pod) bool {
	name := pod.Spec.SchedulerName
	switch {
	case pod.Labels[sakkaraNameLabel] != "" && strings.Contains(name, "sakkara"):
		return true
	case pod.Labels[coschedulingLabel] != "" && (name == "scheduler-plugins-scheduler" || strings.Contains(name, "coscheduling")):
		return true
	}
	return name == "" || name == corev1.DefaultSchedulerName
}

// admissionRules names the objects that are looked up when a pod is created. The pod does not
// start if such an object is missing, and else gets more requests or rules from the object.
func admissionRules(pod *corev1.Pod) []string {
	var rules []string
	runtimeClass := textOf(pod.Spec.RuntimeClassName)
	if runtimeClass != "" {
		rules = append(rules, "the overhead and node selector of runtime class "+clip(runtimeClass))
	} else if len(pod.Spec.Overhead) > 0 {
		rules = append(rules, "an overhead without a runtime class, which the API server refuses by default")
	}
	priorityClass := pod.Spec.PriorityClassName
	if priorityClass != "" && !slices.Contains(builtInPriorityClasses, priorityClass) {
		rules = append(rules, priorityClassRule(priorityClass))
	}
	hasPriority := pod.Spec.Priority != nil && *pod.Spec.Priority != 0
	if priorityClass == "" && (hasPriority || neverPreempts(&pod.Spec)) {
		rules = append(rules, "a priority or preemptionPolicy without a priority class, which the API server refuses by default")
	}
	if pod.Labels[queueLabel] != "" {
		rules = append(rules, queueRule(pod.Labels[queueLabel]))
	}
	networks := strings.Join(strings.Fields(pod.Annotations[networksAnnotation]), " ")
	if networks != "" {
		rules = append(rules, "the devices that the networks "+clip(networks)+" need")
	}
	return rules
}

// getsTolerations reports whether the pod has a runtime class or a queue, both of which can add tolerations.
func getsTolerations(pod *corev1.Pod) bool {
	return textOf(pod.Spec.RuntimeClassName) != "" || pod.Labels[queueLabel] != ""
}

func priorityClassRule(name string) string { return "whether priority class " + clip(name) + " exists" }

func queueRule(queue string) string { return "the quota and flavors of queue " + clip(queue) }

func neverPreempts(spec *corev1.PodSpec) bool {
	return spec.PreemptionPolicy != nil && *spec.PreemptionPolicy == corev1.PreemptNever
}

func hasSpreadConstraint(spec *corev1.PodSpec, action corev1.UnsatisfiableConstraintAction) bool {
	return slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == action
	})
}

// dependsOnNode reports whether a volume has a zone, a driver or an attachment
// that only some nodes can serve.
func dependsOnNode(v *corev1.VolumeSource) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.CSI != nil ||
		v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.VsphereVolume != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil || v.FC != nil
}

func describeVolume(volume *corev1.Volume) string {
	text := "where volume " + clip(volume.Name)
	claim := volume.PersistentVolumeClaim
	if claim != nil && claim.ClaimName != "" {
		text += " (claim " + clip(claim.ClaimName) + ")"
	}
	return text + " can be mounted"
}

// antiAffinityTerms converts a pod's required anti-affinity.
func antiAffinityTerms(affinity *corev1.Affinity) []*headroomv1.PodAffinityTerm {
	if affinity == nil || affinity.PodAntiAffinity == nil {
		return nil
	}
	var terms []*headroomv1.PodAffinityTerm
	for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		if term.LabelSelector == nil {
			continue // A term without a selector selects no pod.
		}
		converted := &headroomv1.PodAffinityTerm{
			LabelSelector: selectorText(term.LabelSelector),
			Namespaces:    term.Namespaces,
			TopologyKey:   term.TopologyKey,
		}
		if term.NamespaceSelector != nil {
			converted.NamespaceSelector = new(selectorText(term.NamespaceSelector))
		}
		terms = append(terms, converted)
	}
	return terms
}

// selectorText turns a malformed selector into one that selects everything, so that it hides no doubt.
func selectorText(selector *metav1.LabelSelector) string {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return ""
	}
	return parsed.String()
}
