package manifest

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A podSet is the pods of one template, with what may make them part of a gang.
type podSet struct {
	pod *headroomv1.PodSpec
	// ownName is set for a Pod, whose name is used as it is and not numbered.
	ownName             bool
	labels, annotations map[string]string
	// rules has the levels and slices of Kueue's annotations, once those have been read for a gang of several pod sets.
	rules *headroomv1.Gang
	// queuedOneByOne is set if Kueue takes each pod as a workload of its own, so that its annotations make no gang.
	queuedOneByOne bool
	// podGroup names the pods' PodGroup, if they have one.
	podGroup string
	// waitsForPodGroup is set when the scheduler leaves the pods pending until their PodGroup exists.
	waitsForPodGroup bool
	// place is that of the object. labelPath and annotationPath are the paths of the labels and annotations in it.
	place, labelPath, annotationPath string
}

// readPods returns the pods of a workload, and notes what the user should know about them.
func (r *requestReader) readPods(w workload, unknown []string, place string) (podSet, *Error) {
	w.meta.Namespace = cmp.Or(w.meta.Namespace, r.namespace)
	if r.wrapper != nil {
		r.wrapper.wrap(&w)
	}
	pod := w.podSpec(unknown)
	pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, volcanoAnnotationDoubts(w.podMeta.Annotations)...)
	if pod.Hold == "" && w.meta.Annotations[HoldAnnotation] != "" {
		r.note(place, "metadata.annotations: its pods do not get "+HoldAnnotation+" from here; put that in their template")
	}
	if bad := cmp.Or(checkCount(w.pods(), w.countPath), checkPod(pod, w.podPath, ".resources")); bad != nil {
		if len(pod.Containers) == 0 && len(unknown) > 0 {
			bad.Problem += fmt.Sprintf(" (%s is not a known field)", unknown[0])
		}
		return podSet{}, bad
	}
	if bad := cmp.Or(validatePod(&w.pod, w.podPath), w.badStrategy, checkRuleCounts(pod, w.podPath)); bad != nil {
		return podSet{}, bad
	}
	if w.pods() == 0 {
		r.note(place, w.countPath+" is 0; unless the workload has pods to stop, the advice is for one pod")
	}
	pod.EveryNode = w.everyNode
	if !w.everyNode {
		pod.Count = max(w.pods(), 1)
	}
	metaPath := strings.TrimSuffix(w.podPath, "spec") + "metadata"
	if bad := validateAnnotations(&corev1.Pod{ObjectMeta: w.podMeta, Spec: w.pod}, metaPath+".annotations"); bad != nil {
		return podSet{}, bad
	}
	set := podSet{
		pod:            pod,
		ownName:        w.podPath == "spec" && w.meta.Name != "",
		queuedOneByOne: w.queueUnit == headroomv1.QueueUnit_QUEUE_UNIT_POD,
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
	if name := volcanoPodGroupName(set.annotations); name != "" && w.pod.SchedulerName == volcanoScheduler {
		set.podGroup = name
		set.waitsForPodGroup = true
	}
	if w.pod.SchedulingGroup != nil {
		set.podGroup = textOf(w.pod.SchedulingGroup.PodGroupName)
		set.waitsForPodGroup = true
	}
	r.noteAnnotations(w, set)
	return set, nil
}

// readMinParallelism makes a Job's pods elastic, if the Job's annotations let Kueue admit fewer of them.
func (s podSet) readMinParallelism(annotations map[string]string) *Error {
	const key = kueueGroup + "/job-min-parallelism"
	if annotations[key] == "" || s.queuedOneByOne {
		return nil
	}
	path := member("metadata.annotations", key)
	fewest, bad := parsePositive(annotations[key], path)
	if bad != nil {
		return bad
	}
	if fewest > int(s.pod.Count) {
		return badField(path, "%d is above the Job's %d pods", fewest, s.pod.Count)
	}
	s.pod.Elastic = elasticRange(s.pod.Count, int32(fewest), 0, 1)
	if s.pod.Elastic != nil {
		s.pod.Elastic.PartialAdmission = true
	}
	return nil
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
