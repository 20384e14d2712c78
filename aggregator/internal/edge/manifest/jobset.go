package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const jobSetExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology"

type jobSet struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ReplicatedJobs []struct {
			Name     string                  `json:"name"`
			Replicas *int32                  `json:"replicas"`
			Template batchv1.JobTemplateSpec `json:"template"`
		} `json:"replicatedJobs"`
	} `json:"spec"`
}

// jobSetExtras are its fields that do not bear on placement.
var jobSetExtras = []string{
	"status", "network", "successPolicy", "failurePolicy", "startupPolicy", "suspend", "coordinator", "managedBy",
	"ttlSecondsAfterFinished", "groupName", "dependsOn",
}

// decodeSet decodes a kind of which we declare only a part, and returns the fields that are not among its extras either.
func (r *requestReader) decodeSet(o Object, target any, extras []string) ([]string, *Error) {
	unknown, bad := decodeChecked(o.JSON, target)
	unknown = slices.DeleteFunc(unknown, func(field string) bool {
		return slices.Contains(extras, field[strings.LastIndex(field, ".")+1:])
	})
	r.note(o.Place, unknownNotes(unknown)...)
	return unknown, bad
}

func stem(meta metav1.ObjectMeta, kind string) string {
	return clip(cmp.Or(meta.Name, strings.TrimSuffix(meta.GenerateName, "-"), kind))
}

// leaveUnevaluated gives a pod a hard rule for exclusive placement, if any of the annotation maps has the key.
func leaveUnevaluated(pod *headroomv1.PodSpec, key string, annotations ...map[string]string) {
	if slices.ContainsFunc(annotations, func(a map[string]string) bool { return a[key] != "" }) {
		pod.UnevaluatedHardRules = append(pod.UnevaluatedHardRules, "exclusive placement by "+key)
	}
}

// A replicatedJob is on its way to be a gang, or the leader of one.
type replicatedJob struct {
	podSet
	gang *headroomv1.Gang
	// each is how many pods one replica has.
	each int32
}

// names returns its pods' names without their random ends, which is how they find their ranks in a hold.
func (j replicatedJob) names() (names []string) {
	for i := range j.pod.Count {
		names = append(names, fmt.Sprintf("%s-%d-%d", j.pod.Name, i/j.each, i%j.each))
	}
	return names
}

func (r *requestReader) addJobSet(o Object) *Error {
	var object jobSet
	unknown, bad := r.decodeSet(o, &object, jobSetExtras)
	if bad != nil {
		return bad
	}
	if len(object.Spec.ReplicatedJobs) == 0 {
		return badField("spec.replicatedJobs", "needs at least one job")
	}
	var groups [][]replicatedJob
	groupAt := map[string]int{}
	for i := range object.Spec.ReplicatedJobs {
		j, bad := r.replicatedJob(&object, i, unknown, o.Place)
		if bad != nil {
			return bad
		}
		switch name := j.annotations[podSetGroup]; {
		case j.gang == nil:
		case j.labels[sakkaraNameLabel] != "":
			bad = r.joinSakkara(j.podSet)
		case j.podGroup != "":
			bad = r.joinPodGroup(j.podSet)
		case name != "" && groupAt[name] > 0:
			groups[groupAt[name]-1] = append(groups[groupAt[name]-1], j)
		default:
			groups = append(groups, []replicatedJob{j})
			groupAt[name] = len(groups)
		}
		if bad != nil {
			return bad
		}
	}
	for i := 0; i < len(groups) && bad == nil; i++ {
		bad = r.addJobs(groups[i])
	}
	return bad
}

// replicatedJob gives no gang for a job without replicas.
func (r *requestReader) replicatedJob(object *jobSet, index int, unknown []string, place string) (j replicatedJob, bad *Error) {
	own := &object.Spec.ReplicatedJobs[index]
	path := element("spec.replicatedJobs", index)
	replicas := *cmp.Or(own.Replicas, new(int32(1)))
	switch {
	case own.Name == "":
		return j, badField(path+".name", "missing")
	case replicas == 0:
		r.note(place, path+".replicas is 0; the advice leaves this job out")
		return j, nil
	}
	meta := object.Metadata
	meta.Name = stem(meta, "jobset") + "-" + own.Name
	w := job(meta, &own.Template.Spec, path+".template.spec")
	w.controllerLabels = slices.Concat(w.controllerLabels, []string{"jobset.sigs.k8s.io/"})
	j.podSet, bad = r.readPods(w, unknown, place)
	if bad != nil {
		return j, bad
	}
	if bad := checkCount(replicas, path+".replicas"); bad != nil {
		return j, bad
	}
	j.each = j.pod.Count
	if int64(j.each)*int64(replicas) > maxPods {
		return j, badField(path+".replicas", tooManyGangPods)
	}
	j.pod.Count *= replicas
	leaveUnevaluated(j.pod, jobSetExclusive, meta.Annotations, own.Template.Annotations)
	j.gang, _, bad = j.kueueRules(j.each)
	if bad == nil {
		j.gang.Name = meta.Name
		j.gang.Workers = j.pod
	}
	return j, bad
}

// addJobs adds one job, or the leader and workers of one group.
func (r *requestReader) addJobs(jobs []replicatedJob) *Error {
	last := jobs[len(jobs)-1]
	if len(jobs) == 1 {
		last.gang.MemberNames = last.names()
		return r.addGang(last.gang, last.podSet)
	}
	leader := jobs[0]
	workers := last
	if leader.pod.Count > 1 {
		leader, workers = workers, leader
	}
	switch {
	case len(jobs) > 2 || leader.pod.Count > 1:
		return badField(last.pathOf(podSetGroup), "a group is two jobs, of which one has a single pod")
	case !sameLevels(leader.gang, workers.gang):
		return last.otherLevels()
	}
	workers.gang.MemberNames = append(leader.names(), workers.names()...)
	workers.gang.Leader = leader.pod
	return r.addGang(workers.gang, workers.podSet)
}
