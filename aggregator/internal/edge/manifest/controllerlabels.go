package manifest

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// controllerLabels is the labels that a controller adds to each of its pods.
type controllerLabels struct {
	known labels.Set
	// generated has the keys whose values are new hashes or names, and are the same for all pods.
	generated []string
	// perPod has the keys whose values differ from pod to pod.
	perPod []string
}

const (
	jobSetPrefix       = "jobset.sigs.k8s.io/"
	leaderWorkerPrefix = "leaderworkerset.sigs.k8s.io/"
)

var (
	deploymentLabels  = controllerLabels{generated: []string{appsv1.DefaultDeploymentUniqueLabelKey}}
	daemonSetLabels   = controllerLabels{generated: []string{appsv1.ControllerRevisionHashLabelKey, "pod-template-generation"}}
	statefulSetLabels = controllerLabels{
		generated: []string{appsv1.ControllerRevisionHashLabelKey},
		perPod:    []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel},
	}
	jobLabels = controllerLabels{
		generated: []string{"job-name", batchv1.JobNameLabel, "controller-uid", batchv1.ControllerUidLabel},
		perPod:    []string{batchv1.JobCompletionIndexAnnotation},
	}
)

// jobSetLabels returns the labels of the pods of one replicated job, which may belong to several Jobs.
func jobSetLabels(jobSet, job string) controllerLabels {
	perJob := []string{jobSetPrefix + "job-key", jobSetPrefix + "job-index", jobSetPrefix + "job-global-index"}
	return controllerLabels{
		known:  labels.Set{jobSetPrefix + "jobset-name": jobSet, jobSetPrefix + "replicatedjob-name": job},
		perPod: slices.Concat(jobLabels.generated, jobLabels.perPod, perJob),
	}
}

func leaderWorkerLabels(name string) controllerLabels {
	perPod := slices.Concat(statefulSetLabels.generated, statefulSetLabels.perPod)
	for _, key := range []string{"group-index", "group-key", "worker-index", "subgroup-index", "subgroup-key"} {
		perPod = append(perPod, leaderWorkerPrefix+key)
	}
	return controllerLabels{
		known:     labels.Set{leaderWorkerPrefix + "name": name},
		generated: []string{leaderWorkerPrefix + "template-revision-hash"},
		perPod:    perPod,
	}
}

func (c controllerLabels) addTo(pod *headroomv1.PodSpec) {
	pod.UnknownLabels = c.perPod
	if len(c.known)+len(c.generated) == 0 {
		return
	}
	added := labels.Set{}
	for _, key := range c.generated {
		added[key] = model.GeneratedLabelValue(pod.Namespace + "/" + pod.Name)
	}
	pod.Labels = labels.Merge(labels.Merge(added, pod.Labels), c.known)
}
