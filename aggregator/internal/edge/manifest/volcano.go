package manifest

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	volcanoScheduler       = "volcano"
	volcanoSchedulingGroup = "scheduling.volcano.sh"
	volcanoQueueAnnotation = "scheduling.volcano.sh/queue-name"
	volcanoMinMember       = "scheduling.volcano.sh/group-min-member"
	volcanoTopologyMode    = "volcano.sh/network-topology-mode"
	volcanoTaskKey         = "volcano.sh/task-spec"
	volcanoClaimsDoubt     = "where the claims that Volcano creates for spec.volumes can be mounted"
)

// volcanoQueueDoubts names a queue other than the default one, which has no limit unless an administrator gives it one.
func volcanoQueueDoubts(queue string) []string {
	if queue == "" || queue == "default" {
		return nil
	}
	return []string{"the capacity of Volcano queue " + clip(queue)}
}

// volcanoAnnotationDoubts names what a template's annotations ask of Volcano and advice does not evaluate.
func volcanoAnnotationDoubts(annotations map[string]string) []string {
	doubts := volcanoQueueDoubts(annotations[volcanoQueueAnnotation])
	if annotations[volcanoTopologyMode] == "hard" {
		doubts = append(doubts, "the annotation "+volcanoTopologyMode)
	}
	return doubts
}

// volcanoPodGroupName returns the PodGroup that a template's annotations name, if any.
func volcanoPodGroupName(annotations map[string]string) string {
	return cmp.Or(annotations["scheduling.k8s.io/group-name"], annotations["scheduling.volcano.sh/group-name"])
}

// networkTopology keeps pods within one HyperNode of a tier, or of a lower tier.
type networkTopology struct {
	Mode            string `json:"mode"`
	HighestTier     *int32 `json:"highestTierAllowed"`
	HighestTierName string `json:"highestTierName"`
}

// levels returns the level of the HyperNodes' topology that is required or preferred. t may be nil.
func (t *networkTopology) levels(path string) (required, preferred string, _ *Error) {
	if t == nil {
		return "", "", nil
	}
	mode := cmp.Or(t.Mode, "hard")
	if bad := checkChoice(mode, path+".mode", "hard", "soft"); bad != nil {
		return "", "", bad
	}
	level := t.HighestTierName
	switch {
	case t.HighestTier == nil:
	case level != "":
		return "", "", badField(path, "takes only one of highestTierAllowed and highestTierName")
	case *t.HighestTier < 0:
		return "", "", badField(path+".highestTierAllowed", "%d is negative", *t.HighestTier)
	default:
		level = fmt.Sprintf("tier-%d", *t.HighestTier)
	}
	if mode == "soft" {
		return "", level, nil
	}
	return level, "", nil
}

// setNetworkTopology applies a topology to all of the workload's gang. topology may be nil.
func (c *customWorkload) setNetworkTopology(topology *networkTopology, path string) (bad *Error) {
	c.gang.requiredLevel, c.gang.preferredLevel, bad = topology.levels(path)
	return bad
}

type volcanoJob struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		SchedulerName   string           `json:"schedulerName"`
		MinAvailable    int32            `json:"minAvailable"`
		Queue           string           `json:"queue"`
		PriorityClass   string           `json:"priorityClassName"`
		NetworkTopology *networkTopology `json:"networkTopology"`
		Tasks           []volcanoTask    `json:"tasks"`
		Volumes         []struct {
			ClaimName string `json:"volumeClaimName"`
		} `json:"volumes"`
	} `json:"spec"`
}

type volcanoTask struct {
	Name           string                 `json:"name"`
	Replicas       int32                  `json:"replicas"`
	MinAvailable   *int32                 `json:"minAvailable"`
	TopologyPolicy string                 `json:"topologyPolicy"`
	Template       corev1.PodTemplateSpec `json:"template"`
	DependsOn      struct {
		Tasks []string `json:"name"`
	} `json:"dependsOn"`
	Partitions *struct {
		Total           *int32           `json:"totalPartitions"`
		Size            int32            `json:"partitionSize"`
		Min             int32            `json:"minPartitions"`
		NetworkTopology *networkTopology `json:"networkTopology"`
	} `json:"partitionPolicy"`
}

// volcanoIgnoredFields are the fields of a Job that do not bear on placement.
var volcanoIgnoredFields = []string{
	"policies", "plugins", "runningEstimate", "maxRetry", "ttlSecondsAfterFinished", "minSuccess", "iteration",
	"mountPath", "volumeClaim",
}

func (r *requestReader) addVolcanoJob(o Object) *Error {
	var object volcanoJob
	c, bad := r.decodeCustom(o, &object, volcanoIgnoredFields)
	if bad != nil {
		return bad
	}
	spec := &object.Spec
	if len(spec.Tasks) == 0 {
		return badField("spec.tasks", "needs at least one task")
	}
	// The kind has the same name as Kubernetes's Job, so advice calls it by the CRD's short name.
	c.kind = "vcjob"
	c.meta = object.Metadata
	c.doubts = volcanoQueueDoubts(spec.Queue)
	c.gang = &gangPolicy{minPods: spec.MinAvailable, minPodsPath: "spec.minAvailable"}
	if bad := c.setNetworkTopology(spec.NetworkTopology, "spec.networkTopology"); bad != nil {
		return bad
	}
	sumOfTaskMinimums := int64(0)
	for i := range spec.Tasks {
		t, bad := object.template(i)
		if bad != nil {
			return bad
		}
		t.controllerLabels.known = labels.Set{"volcano.sh/job-name": c.name(), volcanoTaskKey: t.name}
		t.controllerLabels.perPod = []string{"volcano.sh/task-index", "volcano.sh/partition-id"}
		sumOfTaskMinimums += int64(t.elastic.Min)
		c.templates = append(c.templates, t)
	}
	for i, t := range c.templates {
		switch {
		case spec.MinAvailable == 0:
			t.setRange(t.elastic.Min, 0, t.elastic.Step)
		case object.isWaitedFor(t.name):
			// The tasks that depend on this one are created only once its own minimum is ready.
		case int64(spec.MinAvailable) < sumOfTaskMinimums:
			// Volcano then holds the job to its own minimum, and a task only to its minPartitions.
			t.elastic.Min = 0
			if partitions := spec.Tasks[i].Partitions; partitions != nil {
				t.elastic.Min = partitions.Min * partitions.Size
			}
		}
	}
	return r.addCustom(c, o.Place)
}

func (j *volcanoJob) isWaitedFor(task string) bool {
	return slices.ContainsFunc(j.Spec.Tasks, func(other volcanoTask) bool { return slices.Contains(other.DependsOn.Tasks, task) })
}

// template returns the pods of one task. Their range has the task's own minimum, even if that is all of them.
func (j *volcanoJob) template(index int) (*podTemplate, *Error) {
	task := &j.Spec.Tasks[index]
	path := element("spec.tasks", index)
	t := newTemplate(cmp.Or(task.Name, fmt.Sprintf("default%d", index)), task.Template, path+".template")
	t.count = task.Replicas
	t.countPath = path + ".replicas"
	if bad := checkCounts(path, map[string]*int32{"replicas": &task.Replicas, "minAvailable": task.MinAvailable}); bad != nil {
		return nil, bad
	}
	t.elastic = &headroomv1.ElasticRange{Min: ptr.Deref(task.MinAvailable, t.count)}
	if t.elastic.Min > t.count {
		return nil, badField(path+".minAvailable", "%d is above the task's %d replicas", t.elastic.Min, t.count)
	}
	t.Spec.SchedulerName = cmp.Or(t.Spec.SchedulerName, j.Spec.SchedulerName, volcanoScheduler)
	t.Spec.PriorityClassName = cmp.Or(t.Spec.PriorityClassName, j.Spec.PriorityClass)
	if task.TopologyPolicy != "" && task.TopologyPolicy != "none" {
		t.doubts = append(t.doubts, "Volcano's topologyPolicy "+clip(task.TopologyPolicy))
	}
	for i, volume := range j.Spec.Volumes {
		if volume.ClaimName == "" {
			if !slices.Contains(t.doubts, volcanoClaimsDoubt) {
				t.doubts = append(t.doubts, volcanoClaimsDoubt)
			}
		} else {
			t.addClaimVolume(fmt.Sprintf("job-volume-%d", i), volume.ClaimName)
		}
	}
	return t, task.partition(t, path+".partitionPolicy")
}

// partition applies the task's partitionPolicy, if it has one, to the task's pods.
func (task *volcanoTask) partition(t *podTemplate, path string) *Error {
	policy := task.Partitions
	if policy == nil {
		return nil
	}
	required, _, bad := policy.NetworkTopology.levels(path + ".networkTopology")
	bad = cmp.Or(bad, checkSliceSize(policy.Size, t.count, path+".partitionSize"))
	if bad != nil {
		return bad
	}
	if policy.Total != nil && *policy.Total != t.count/policy.Size {
		return badField(path+".totalPartitions", "%d partitions of %d are not the task's %d replicas", *policy.Total, policy.Size, t.count)
	}
	if policy.Min < 0 || policy.Min > t.count/policy.Size {
		return badField(path+".minPartitions", "%d is not between 0 and the task's %d partitions", policy.Min, t.count/policy.Size)
	}
	if task.MinAvailable == nil && policy.Min > 0 {
		t.elastic.Min = policy.Min * policy.Size
	}
	t.elastic.Step = policy.Size
	if required != "" {
		t.slices = []*headroomv1.GangSlice{{Level: required, Size: policy.Size}}
	}
	return nil
}

// addVolcanoGang adds a workload of Kubernetes's own whose annotation asks Volcano for a PodGroup of so many members.
func (r *requestReader) addVolcanoGang(set podSet, minMember string) *Error {
	path := member("metadata.annotations", volcanoMinMember)
	fewest, bad := parsePositive(minMember, path)
	if bad != nil {
		return bad
	}
	set.rules, _, bad = set.kueueRules(0)
	if bad != nil {
		return bad
	}
	return r.addPodSets(set.pod.Name, []podSet{set}, gangPolicy{minPods: int32(fewest), minPodsPath: path})
}
