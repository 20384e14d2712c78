package manifest

import (
	"cmp"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	jobSetExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	// jobSetNodeSelector makes the controller use labels and taints that an administrator has put on the nodes, in place of affinity.
	jobSetNodeSelector = "alpha.jobset.sigs.k8s.io/node-selector"
)

type jobSet struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     jobSetSpec        `json:"spec"`
}

type jobSetSpec struct {
	ReplicatedJobs []replicatedJobSpec `json:"replicatedJobs"`
}

type replicatedJobSpec struct {
	Name      string                  `json:"name"`
	Replicas  *int32                  `json:"replicas"`
	Template  batchv1.JobTemplateSpec `json:"template"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
}

// stages returns, for each job, the names of the jobs that have completed before it starts. path is that of the list of jobs.
// A job that waits for another to be ready runs beside it, and so starts after whatever that job starts after.
func (s *jobSetSpec) stages(path string) ([][]string, *Error) {
	if len(s.ReplicatedJobs) == 0 {
		return nil, badField(path, "needs at least one job")
	}
	completed := make([][]string, len(s.ReplicatedJobs))
	indexOf := map[string]int{}
	for i, job := range s.ReplicatedJobs {
		if len(job.DependsOn) > 0 && len(s.ReplicatedJobs) > maxPodTemplates {
			return nil, badField(path, "jobs that depend on each other are past the limit of %d", maxPodTemplates)
		}
		before := sets.New[string]()
		for j, dependency := range job.DependsOn {
			at := element(element(path, i)+".dependsOn", j)
			earlier, isEarlier := indexOf[dependency.Name]
			if !isEarlier {
				return nil, badField(at+".name", "%q is not the name of an earlier job", clip(dependency.Name))
			}
			if bad := checkChoice(dependency.Status, at+".status", "Ready", "Complete"); bad != nil {
				return nil, bad
			}
			before.Insert(completed[earlier]...)
			hasPods := ptr.Deref(s.ReplicatedJobs[earlier].Replicas, 1) > 0
			if dependency.Status == "Complete" && hasPods {
				before.Insert(dependency.Name)
			}
		}
		completed[i] = sets.List(before)
		indexOf[job.Name] = i
	}
	return completed, nil
}

// jobSetIgnoredFields are the fields of a JobSet that do not bear on placement.
var jobSetIgnoredFields = []string{
	"status", "network", "successPolicy", "failurePolicy", "startupPolicy", "suspend", "coordinator", "managedBy",
	"ttlSecondsAfterFinished", "groupName",
}

// namePrefix returns the start of the names of an object's pods.
func namePrefix(meta metav1.ObjectMeta, kind string) string {
	return clip(cmp.Or(meta.Name, strings.TrimSuffix(meta.GenerateName, "-"), kind))
}

// A replicatedJob is one job of a JobSet. It becomes a gang, or the leader of a gang.
type replicatedJob struct {
	podSet
	gang *headroomv1.Gang
	// podsPerReplica is how many pods one replica of the job has.
	podsPerReplica int32
	// exclusiveKey is the node label of which each replica has one value to itself. It may be empty.
	exclusiveKey string
}

func (j *replicatedJob) leaveExclusiveUnevaluated() {
	if j.exclusiveKey != "" {
		j.pod.UnevaluatedHardRules = append(j.pod.UnevaluatedHardRules, "exclusive placement by "+jobSetExclusive)
		j.exclusiveKey = ""
	}
}

// selectorFor returns a selector for some labels. It returns none if a value is not valid, since no pod can then have it.
func selectorFor(set labels.Set) string {
	selector, err := labels.ValidatedSelectorFromSet(set)
	if err != nil {
		return ""
	}
	return selector.String()
}

// names returns the names of the job's pods without their random suffixes. A hold finds each pod's rank by that name.
func (j replicatedJob) names() (names []string) {
	for i := range j.pod.Count {
		names = append(names, fmt.Sprintf("%s-%d-%d", j.pod.Name, i/j.podsPerReplica, i%j.podsPerReplica))
	}
	return names
}

func (r *requestReader) addJobSet(o Object) *Error {
	var object jobSet
	unknown, bad := r.decodePartly(o, &object, jobSetIgnoredFields)
	if bad != nil {
		return bad
	}
	startsAfter, bad := object.Spec.stages("spec.replicatedJobs")
	if bad != nil {
		return bad
	}
	var groups [][]replicatedJob
	groupAt := map[string]int{}
	for i := range object.Spec.ReplicatedJobs {
		j, bad := r.replicatedJob(&object, i, unknown, o.Place)
		if bad != nil {
			return bad
		}
		if j.gang != nil {
			for _, earlier := range startsAfter[i] {
				j.pod.StartsAfter = append(j.pod.StartsAfter, namePrefix(object.Metadata, "jobset")+"-"+earlier)
			}
		}
		name := j.annotations[podSetGroup]
		at, groupExists := groupAt[name]
		switch {
		case j.gang == nil:
		case j.labels[sakkaraNameLabel] != "":
			bad = r.joinSakkara(j.podSet)
		case j.podGroup != "":
			bad = r.joinPodGroup(j.podSet)
		case name != "" && groupExists:
			groups[at] = append(groups[at], j)
		default:
			groupAt[name] = len(groups)
			groups = append(groups, []replicatedJob{j})
		}
		if bad != nil {
			return bad
		}
	}
	for _, jobs := range groups {
		if bad := r.addJobs(jobs); bad != nil {
			return bad
		}
	}
	return nil
}

// replicatedJob reads one job of a JobSet. The result has no gang if the job has no replicas.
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
	meta.Name = namePrefix(meta, "jobset") + "-" + own.Name
	w := job(meta, &own.Template.Spec, path+".template.spec")
	w.owner = "JobSet/" + namePrefix(object.Metadata, "jobset")
	w.controllerLabels = jobSetLabels(object.Metadata.Name, own.Name)
	w.update = updateOf("JobSet", object.Metadata, model.Recreate)
	if w.update != nil {
		w.update.Selector = selectorFor(w.controllerLabels.known)
	}
	j.podSet, bad = r.readPods(w, unknown, place)
	if bad != nil {
		return j, bad
	}
	if bad := checkCount(replicas, path+".replicas"); bad != nil {
		return j, bad
	}
	j.podsPerReplica = j.pod.Count
	if int64(j.podsPerReplica)*int64(replicas) > maxPods {
		return j, badField(path+".replicas", tooManyGangPods)
	}
	j.pod.Count *= replicas
	annotations := labels.Merge(meta.Annotations, own.Template.Annotations)
	j.exclusiveKey = annotations[jobSetExclusive]
	if bad := checkOptional(j.exclusiveKey, "metadata.annotations."+jobSetExclusive, validation.IsQualifiedName); bad != nil {
		return j, bad
	}
	if _, bySelector := annotations[jobSetNodeSelector]; bySelector || j.labels[sakkaraNameLabel]+j.podGroup+j.annotations[podSetGroup] != "" {
		j.leaveExclusiveUnevaluated()
	}
	j.gang, _, bad = j.kueueRules(j.podsPerReplica)
	if bad == nil {
		j.gang.Name = meta.Name
		j.gang.Workers = j.pod
	}
	return j, bad
}

// addJobs adds one job, or the leader and workers of one group.
func (r *requestReader) addJobs(jobs []replicatedJob) *Error {
	last := jobs[len(jobs)-1]
	if len(jobs) == 1 && last.exclusiveKey != "" {
		return r.addExclusiveJobs(last)
	}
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
		return last.differentLevelsError()
	}
	workers.gang.MemberNames = append(leader.names(), workers.names()...)
	workers.gang.Leader = leader.pod
	return r.addGang(workers.gang, workers.podSet)
}

// addExclusiveJobs adds a gang for each replica of a job, since each has a topology domain to itself.
func (r *requestReader) addExclusiveJobs(j replicatedJob) *Error {
	names := j.names()
	replicas := j.pod.Count / j.podsPerReplica
	if replicas > 1 && j.gang.RequiredLevel != "" && j.gang.RequiredLevel != j.exclusiveKey {
		j.pod.UnevaluatedHardRules = append(j.pod.UnevaluatedHardRules, "one "+clip(j.gang.RequiredLevel)+" for all of its exclusive jobs")
	}
	j.pod.Count = j.podsPerReplica
	for i := range replicas {
		g := &headroomv1.Gang{
			Name:           fmt.Sprintf("%s-%d", j.gang.Name, i),
			Workers:        j.pod,
			RequiredLevel:  j.gang.RequiredLevel,
			PreferredLevel: j.gang.PreferredLevel,
			Slices:         j.gang.Slices,
			MemberNames:    names[i*j.podsPerReplica : (i+1)*j.podsPerReplica],
			Exclusive:      &headroomv1.ExclusiveTopology{TopologyKey: j.exclusiveKey, GroupLabel: jobSetPrefix + "job-key", AllNamespaces: true},
		}
		if bad := r.addGang(g, j.podSet); bad != nil {
			return bad
		}
	}
	return nil
}
