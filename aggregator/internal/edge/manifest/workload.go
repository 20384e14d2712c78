package manifest

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// workload is what the kinds that make pods have in common.
type workload struct {
	// owner is the object that the user applies, as KIND/NAME. queueUnit says which of its pods Kueue admits together.
	owner     string
	queueUnit headroomv1.QueueUnit
	meta      metav1.ObjectMeta
	pod       corev1.PodSpec
	// podMeta is the metadata of the pod template.
	podMeta metav1.ObjectMeta
	// count is the number of pods. Nil means one pod.
	count            *int32
	everyNode        bool
	controllerLabels controllerLabels
	// claimTemplates is a StatefulSet's.
	claimTemplates []corev1.PersistentVolumeClaim
	// update is nil for a kind that makes new pods each time, and badStrategy is set if its fields are invalid.
	update      *headroomv1.WorkloadUpdate
	badStrategy *Error
	// paused is set for a Deployment whose controller starts no rollout.
	paused bool
	// managedBy names a controller that runs the workload in place of the usual one.
	managedBy string
	// podPath and countPath are the paths of the pod's spec and of the count in the object.
	podPath, countPath string
}

// A workloadReader decodes one kind of workload. It also returns the object's unknown fields.
type workloadReader func(text []byte) (workload, []string, *Error)

var workloadReaders = map[schema.GroupKind]workloadReader{
	{Kind: "Pod"}: reader(func(p *corev1.Pod) workload {
		w := workload{meta: p.ObjectMeta, pod: p.Spec, podMeta: p.ObjectMeta, podPath: "spec"}
		w.update = updateOf("Pod", p.ObjectMeta, model.Recreate)
		return w
	}),
	{Group: "apps", Kind: "Deployment"}: reader(func(d *appsv1.Deployment) workload {
		w := replicated(d.ObjectMeta, d.Spec.Template, d.Spec.Replicas)
		w.controllerLabels = deploymentLabels
		w.queueUnit = headroomv1.QueueUnit_QUEUE_UNIT_POD
		w.setDeploymentStrategy(d.Spec.Strategy)
		w.paused = d.Spec.Paused
		return w
	}),
	{Group: "apps", Kind: "ReplicaSet"}: reader(func(r *appsv1.ReplicaSet) workload {
		w := replicated(r.ObjectMeta, r.Spec.Template, r.Spec.Replicas)
		w.update = updateOf("ReplicaSet", r.ObjectMeta, model.OnDelete)
		return w
	}),
	{Group: "apps", Kind: "StatefulSet"}: reader(statefulSet),
	{Group: "apps", Kind: "DaemonSet"}:   reader(daemonSet),
	{Group: "batch", Kind: "Job"}: reader(func(j *batchv1.Job) workload {
		w := job(j.ObjectMeta, &j.Spec, "spec")
		w.update = updateOf("Job", j.ObjectMeta, model.OnDelete)
		if j.Name != "" {
			w.controllerLabels.known = labels.Set{"job-name": j.Name, batchv1.JobNameLabel: j.Name}
		}
		return w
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
	w.claimTemplates = s.Spec.VolumeClaimTemplates
	w.setStatefulSetStrategy(&s.Spec)
	return w
}

// daemonSet adds the tolerations that the controller gives each of its pods.
func daemonSet(d *appsv1.DaemonSet) workload {
	w := replicated(d.ObjectMeta, d.Spec.Template, nil)
	w.everyNode = true
	w.controllerLabels = daemonSetLabels
	w.setDaemonSetStrategy(d.Spec.UpdateStrategy)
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

// job converts a Job, whose count is the number of pods that run at once.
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
	w.controllerLabels.addTo(pod)
	for i := range w.claimTemplates {
		claim := &w.claimTemplates[i]
		pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume *headroomv1.PodVolume) bool { return volume.Name == claim.Name })
		volume := &headroomv1.PodVolume{Name: claim.Name, Template: claimTemplate(claim.ObjectMeta, &claim.Spec), KeptByOrdinal: true}
		pod.Volumes = append(pod.Volumes, volume)
	}
	if w.update != nil {
		pod.Update = w.update
		pod.Update.ScalesToZero = w.pods() == 0
		pod.Update.KeepsReplicas = w.count == nil && w.countPath == "spec.replicas" && !w.everyNode
		pod.Update.TemplateDigest = []byte(TemplateDigest(&w.podMeta, w.comparableSpec()))
	}

	w.setQueue(pod, object)
	if w.paused {
		pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, "spec.paused, under which no pod of a new template is created")
	}
	if w.paused && pod.Update != nil {
		pod.Update.Strategy = string(model.OnDelete)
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

// comparableSpec returns the template's spec without what its controller replaces in each pod.
func (w *workload) comparableSpec() *corev1.PodSpec {
	spec := w.pod
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(volume corev1.Volume) bool {
		return slices.ContainsFunc(w.claimTemplates, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == volume.Name })
	})
	if w.everyNode && spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		spec.Affinity = spec.Affinity.DeepCopy()
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	return &spec
}
