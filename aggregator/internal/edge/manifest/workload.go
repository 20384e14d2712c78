package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// workload is what the kinds that make pods have in common.
type workload struct {
	meta metav1.ObjectMeta
	pod  corev1.PodSpec
	// podMeta is that of the template.
	podMeta metav1.ObjectMeta
	// count is 1 when nil.
	count     *int32
	everyNode bool
	// controllerLabels has the keys of the labels that the controller adds to each pod.
	controllerLabels []string
	// managedBy names a controller that runs the workload in place of the usual one.
	managedBy string
	// Where the pod's spec and count lie in the object.
	podPath, countPath string
}

// The keys of the labels that controllers add to their pods, as PodSpec.UnknownLabels has them.
var (
	statefulSetLabels = []string{appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel}
	daemonSetLabels   = []string{appsv1.ControllerRevisionHashLabelKey, "pod-template-generation"}
	jobLabels         = []string{"job-name", "controller-uid", "batch.kubernetes.io/"}
)

// A workloadReader also returns the object's unknown fields.
type workloadReader func(text []byte) (workload, []string, *Error)

var workloadReaders = map[schema.GroupKind]workloadReader{
	{Kind: "Pod"}: reader(func(p *corev1.Pod) workload {
		return workload{meta: p.ObjectMeta, pod: p.Spec, podMeta: p.ObjectMeta, podPath: "spec"}
	}),
	{Group: "apps", Kind: "Deployment"}: reader(func(d *appsv1.Deployment) workload {
		w := replicated(d.ObjectMeta, d.Spec.Template, d.Spec.Replicas)
		w.controllerLabels = []string{appsv1.DefaultDeploymentUniqueLabelKey}
		return w
	}),
	{Group: "apps", Kind: "ReplicaSet"}: reader(func(r *appsv1.ReplicaSet) workload {
		return replicated(r.ObjectMeta, r.Spec.Template, r.Spec.Replicas)
	}),
	{Group: "apps", Kind: "StatefulSet"}: reader(statefulSet),
	{Group: "apps", Kind: "DaemonSet"}:   reader(daemonSet),
	{Group: "batch", Kind: "Job"}: reader(func(j *batchv1.Job) workload {
		return job(j.ObjectMeta, &j.Spec, "spec")
	}),
	{Group: "batch", Kind: "CronJob"}: reader(func(c *batchv1.CronJob) workload {
		meta := c.ObjectMeta
		if queue := c.Spec.JobTemplate.Labels[queueLabel]; queue != "" {
			meta.Labels = labels.Merge(meta.Labels, labels.Set{queueLabel: queue})
		}
		return job(meta, &c.Spec.JobTemplate.Spec, "spec.jobTemplate.spec")
	}),
}

func reader[T any](convert func(*T) workload) workloadReader {
	return func(text []byte) (workload, []string, *Error) {
		var object T
		unknown, bad := decodeChecked(text, &object)
		return convert(&object), unknown, bad
	}
}

func replicated(meta metav1.ObjectMeta, template corev1.PodTemplateSpec, replicas *int32) workload {
	return workload{
		meta:      meta,
		pod:       template.Spec,
		podMeta:   template.ObjectMeta,
		count:     replicas,
		podPath:   "spec.template.spec",
		countPath: "spec.replicas",
	}
}

func statefulSet(s *appsv1.StatefulSet) workload {
	w := replicated(s.ObjectMeta, s.Spec.Template, s.Spec.Replicas)
	w.controllerLabels = statefulSetLabels
	for i := range s.Spec.VolumeClaimTemplates {
		w.pod.Volumes = append(w.pod.Volumes, corev1.Volume{
			Name:         s.Spec.VolumeClaimTemplates[i].Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}},
		})
	}
	return w
}

// daemonSet adds the tolerations that the controller gives each of its pods.
func daemonSet(d *appsv1.DaemonSet) workload {
	w := replicated(d.ObjectMeta, d.Spec.Template, nil)
	w.everyNode = true
	w.controllerLabels = daemonSetLabels
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			w.pod.Tolerations = append(w.pod.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if w.pod.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return w
}

// job counts the pods that run at once.
func job(meta metav1.ObjectMeta, spec *batchv1.JobSpec, path string) workload {
	w := workload{
		meta:      meta,
		pod:       spec.Template.Spec,
		podMeta:   spec.Template.ObjectMeta,
		count:     spec.Parallelism,
		podPath:   path + ".template.spec",
		countPath: path + ".parallelism",
	}
	w.controllerLabels = jobLabels
	if textOf(spec.ManagedBy) != batchv1.JobControllerName {
		w.managedBy = textOf(spec.ManagedBy)
	}
	if spec.Completions != nil && *spec.Completions < w.pods() {
		w.count = spec.Completions
		w.countPath = path + ".completions"
	}
	return w
}

func (w *workload) pods() int32 {
	if w.count == nil {
		return 1
	}
	return *w.count
}

// podSpec converts the workload's template. unknownFields has the paths of the object's unknown fields.
func (w *workload) podSpec(unknownFields []string) *headroomv1.PodSpec {
	object := &corev1.Pod{ObjectMeta: w.podMeta, Spec: w.pod}
	object.Name = w.meta.Name
	object.GenerateName = w.meta.GenerateName
	object.Namespace = w.meta.Namespace
	pod := PodSpec(object)
	pod.UnknownLabels = w.controllerLabels

	queue := w.meta.Labels[queueLabel]
	if queue != "" && queue != w.podMeta.Labels[queueLabel] {
		pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, queueRule(queue))
		pod.GetsTolerations = true
	}
	if w.managedBy != "" {
		pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, "where the controller "+clip(w.managedBy)+" runs it")
	}
	// An unknown field is either a mistake, and then kubectl refuses the object, or a rule of a newer version.
	at := slices.IndexFunc(unknownFields, func(field string) bool { return !isStatusField(field) })
	if at >= 0 {
		pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, "the unknown field "+unknownFields[at])
	}
	return pod
}

// A podSet is the pods of one template, with what may make them part of a gang.
type podSet struct {
	pod *headroomv1.PodSpec
	// ownName is set for a Pod, whose name is not a stem to be numbered.
	ownName             bool
	labels, annotations map[string]string
	// podGroup names its PodGroup, if it has one.
	podGroup string
	// waitsForPodGroup is set when the scheduler leaves the pods pending until their PodGroup exists.
	waitsForPodGroup bool
	// The paths lead to the labels and annotations in the object at place.
	place, labelPath, annotationPath string
}

// readPods returns the pods of a workload, and notes what the user should know about them.
func (r *requestReader) readPods(w workload, unknown []string, place string) (podSet, *Error) {
	w.meta.Namespace = cmp.Or(w.meta.Namespace, r.namespace)
	pod := w.podSpec(unknown)
	if pod.Hold == "" && w.meta.Annotations[HoldAnnotation] != "" {
		r.note(place, "metadata.annotations: its pods do not get "+HoldAnnotation+" from here; put that in their template")
	}
	if bad := cmp.Or(checkCount(w.pods(), w.countPath), checkPod(pod, w.podPath, ".resources")); bad != nil {
		if len(pod.Containers) == 0 && len(unknown) > 0 {
			bad.Problem += fmt.Sprintf(" (%s is not a known field)", unknown[0])
		}
		return podSet{}, bad
	}
	if bad := validatePod(&w.pod, w.podPath); bad != nil {
		return podSet{}, bad
	}
	if w.pods() == 0 {
		r.note(place, w.countPath+" is 0; the advice is for one pod")
	}
	pod.EveryNode = w.everyNode
	if !w.everyNode {
		pod.Count = max(w.pods(), 1)
	}
	metaPath := strings.TrimSuffix(w.podPath, "spec") + "metadata"
	set := podSet{
		pod:            pod,
		ownName:        w.podPath == "spec" && w.meta.Name != "",
		labels:         w.podMeta.Labels,
		annotations:    w.podMeta.Annotations,
		place:          place,
		labelPath:      metaPath + ".labels",
		annotationPath: metaPath + ".annotations",
	}
	if set.labels[sakkaraNameLabel] == "" && w.meta.Labels[sakkaraNameLabel] != "" {
		set.labels = w.meta.Labels
		set.labelPath = "metadata.labels"
	}
	set.podGroup = set.labels[coschedulingLabel]
	if w.pod.SchedulingGroup != nil {
		set.podGroup = textOf(w.pod.SchedulingGroup.PodGroupName)
		set.waitsForPodGroup = true
	}
	r.noteAnnotations(w, set)
	return set, nil
}

// isStatusField reports whether a field is in the status, where a newer cluster prints more that does not bear on placement.
func isStatusField(field string) bool { return strings.HasPrefix(field, "status.") }

func unknownNotes(fields []string) (notes []string) {
	for _, field := range fields {
		if !isStatusField(field) {
			notes = append(notes, field+": unknown field, which the advice leaves out")
		}
	}
	return notes
}
