package manifest

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	trainJobStepLabel = "trainer.kubeflow.org/trainjob-ancestor-step"
	// trainerNode is the name of the job that trains, and of its main container.
	trainerNode = "node"
)

type trainJob struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ManagedBy  string `json:"managedBy"`
		RuntimeRef struct {
			Name string `json:"name"`
			Kind string `json:"kind"`
		} `json:"runtimeRef"`
		Trainer struct {
			NumNodes  *int32                      `json:"numNodes"`
			Resources corev1.ResourceRequirements `json:"resourcesPerNode"`
		} `json:"trainer"`
		RuntimePatches []struct {
			Spec struct {
				Template jobSetTemplate `json:"template"`
			} `json:"trainingRuntimeSpec"`
		} `json:"runtimePatches"`
		// Earlier releases of the trainer have these three fields in place of runtimePatches.
		Annotations          map[string]string `json:"annotations"`
		PodTemplateOverrides []struct {
			TargetJobs []corev1.LocalObjectReference `json:"targetJobs"`
			corev1.PodTemplateSpec
		} `json:"podTemplateOverrides"`
		PodSpecOverrides []struct {
			TargetJobs []corev1.LocalObjectReference `json:"targetJobs"`
			corev1.PodSpec
		} `json:"podSpecOverrides"`
	} `json:"spec"`
}

type jobSetTemplate struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     jobSetSpec        `json:"spec"`
}

type trainingRuntimeSpec struct {
	MLPolicy struct {
		NumNodes *int32 `json:"numNodes"`
		MPI      *struct {
			LauncherIsNode bool `json:"runLauncherAsNode"`
		} `json:"mpi"`
		Flux *struct{} `json:"flux"`
	} `json:"mlPolicy"`
	PodGroupPolicy struct {
		Volcano struct {
			NetworkTopology *networkTopology `json:"networkTopology"`
		} `json:"volcano"`
	} `json:"podGroupPolicy"`
	Template jobSetTemplate `json:"template"`
}

// trainJobIgnoredFields are the fields of a TrainJob and of its runtime that do not bear on placement.
var trainJobIgnoredFields = append([]string{
	"apiGroup", "initializer", "image", "command", "args", "env", "numProcPerNode", "activeDeadlineSeconds", "manager", "time", "labels",
	"torch", "jax", "xgboost", "mpiImplementation", "sshAuthMountPath", "coscheduling",
}, jobSetIgnoredFields...)

func (r *requestReader) addTrainJob(o Object) *Error {
	var object trainJob
	c, bad := r.decodeCustom(o, &object, trainJobIgnoredFields)
	spec := &object.Spec
	kind := cmp.Or(spec.RuntimeRef.Kind, "ClusterTrainingRuntime")
	bad = cmp.Or(
		bad,
		checkChoice(kind, "spec.runtimeRef.kind", "ClusterTrainingRuntime", "TrainingRuntime"),
		checkCounts("spec.trainer", map[string]*int32{"numNodes": spec.Trainer.NumNodes}),
		checkResources(amounts(spec.Trainer.Resources.Requests), amounts(spec.Trainer.Resources.Limits), "spec.trainer.resourcesPerNode"),
	)
	if bad != nil {
		return bad
	}
	if spec.RuntimeRef.Name == "" {
		return badField("spec.runtimeRef.name", "missing")
	}
	c.meta = object.Metadata
	c.gang = &gangPolicy{}
	c.managedBy = foreignController(spec.ManagedBy, "trainer.kubeflow.org/trainjob-controller")
	if found := r.runtimeNamed(o.Namespace, spec.RuntimeRef.Name, kind); found != nil {
		bad = r.addRuntimeJobs(c, &object, found)
	} else {
		c.doubts = []string{fmt.Sprintf("the pods of %s %s, which was not found", kind, clip(spec.RuntimeRef.Name))}
		c.templates = []*podTemplate{object.ownTemplate()}
	}
	if bad != nil {
		return bad
	}
	for _, t := range c.templates {
		t.controllerLabels = jobSetLabels(c.name(), t.name)
	}
	object.applyOverrides(c)
	return r.addCustom(c, o.Place)
}

// ownTemplate returns as much of the trainer's pods as the TrainJob says without its runtime.
func (j *trainJob) ownTemplate() *podTemplate {
	t := &podTemplate{
		name:      trainerNode,
		count:     ptr.Deref(j.Spec.Trainer.NumNodes, 1),
		specPath:  "spec.trainer",
		countPath: "spec.trainer.numNodes",
	}
	t.Spec.Containers = []corev1.Container{{Name: trainerNode, Resources: j.Spec.Trainer.Resources}}
	return t
}

// addRuntimeJobs gives the workload a template for each job of its runtime.
func (r *requestReader) addRuntimeJobs(c *customWorkload, object *trainJob, found *foundRuntime) *Error {
	var spec trainingRuntimeSpec
	if bad := r.decodeRuntime(c, found, &spec, trainJobIgnoredFields); bad != nil {
		return bad
	}
	path := found.path() + ".template.spec.replicatedJobs"
	jobs := spec.Template.Spec.ReplicatedJobs
	startsAfter, bad := spec.Template.Spec.stages(path)
	bad = cmp.Or(bad, c.setNetworkTopology(spec.PodGroupPolicy.Volcano.NetworkTopology, found.path()+".podGroupPolicy.volcano.networkTopology"))
	if bad != nil {
		return bad
	}
	c.doubts = jobSetAnnotationDoubts(spec.Template.Metadata.Annotations)
	if spec.MLPolicy.Flux != nil {
		c.doubts = append(c.doubts, "the containers that the flux policy adds")
	}
	for i := range jobs {
		own := &jobs[i]
		t := newTemplate(own.Name, own.Template.Spec.Template, element(path, i)+".template.spec.template")
		t.startsAfter = startsAfter[i]
		t.doubts = jobSetAnnotationDoubts(own.Template.Annotations)
		t.countPath = element(path, i) + ".replicas"
		object.sizeJob(t, own, &spec)
		c.templates = append(c.templates, t)
	}
	return nil
}

// sizeJob sets the count and the resources of one job of the runtime, and says whether the job takes part in the training.
func (j *trainJob) sizeJob(t *podTemplate, job *replicatedJobSpec, runtime *trainingRuntimeSpec) {
	step := job.Template.Labels[trainJobStepLabel]
	isTrainer := step == "trainer"
	mpi := runtime.MLPolicy.MPI
	isMPINode := mpi != nil && job.Name == trainerNode
	nodes := j.Spec.Trainer.NumNodes

	podsPerReplica := ptr.Deref(job.Template.Spec.Parallelism, 1)
	switch {
	case isMPINode && nodes != nil && mpi.LauncherIsNode:
		podsPerReplica = max(*nodes-1, 1)
	case nodes != nil && (isMPINode || (isTrainer && mpi == nil)):
		podsPerReplica = *nodes
		t.countPath = "spec.trainer.numNodes"
	case isTrainer:
		podsPerReplica = ptr.Deref(runtime.MLPolicy.NumNodes, podsPerReplica)
	}
	replicas := ptr.Deref(job.Replicas, 1)
	if step != "" {
		// The controller runs each step once.
		replicas = 1
	}
	t.count = int32(max(-1, min(int64(replicas)*int64(podsPerReplica), maxPods+1)))
	t.outsideGang = !isTrainer && !isMPINode

	container := containerNamed(t.Spec.Containers, trainerNode)
	if container != nil && (isTrainer || (isMPINode && mpi.LauncherIsNode)) {
		overrideResources(&container.Resources, j.Spec.Trainer.Resources)
	}
}

// jobSetAnnotationDoubts names what the annotations of a TrainJob's JobSet ask for and advice does not evaluate.
func jobSetAnnotationDoubts(annotations map[string]string) []string {
	doubts := volcanoQueueDoubts(annotations[volcanoQueueAnnotation])
	if annotations[jobSetExclusive] != "" {
		doubts = append(doubts, "exclusive placement by "+jobSetExclusive)
	}
	return doubts
}

// applyOverrides applies the TrainJob's changes to the templates of its runtime.
func (j *trainJob) applyOverrides(c *customWorkload) {
	apply := func(job string, overrides corev1.PodTemplateSpec) {
		if t := c.templateNamed(job); t != nil {
			t.Labels = mergeInto(t.Labels, overrides.Labels)
			t.Annotations = mergeInto(t.Annotations, overrides.Annotations)
			overrideScheduling(&t.Spec, &overrides.Spec)
		}
	}
	annotations := j.Spec.Annotations
	for _, patch := range j.Spec.RuntimePatches {
		annotations = mergeInto(annotations, patch.Spec.Template.Metadata.Annotations)
		for _, job := range patch.Spec.Template.Spec.ReplicatedJobs {
			apply(job.Name, job.Template.Spec.Template)
		}
	}
	c.doubts = append(c.doubts, jobSetAnnotationDoubts(annotations)...)
	for _, override := range j.Spec.PodTemplateOverrides {
		for _, job := range override.TargetJobs {
			apply(job.Name, override.PodTemplateSpec)
		}
	}
	for _, override := range j.Spec.PodSpecOverrides {
		for _, job := range override.TargetJobs {
			apply(job.Name, corev1.PodTemplateSpec{Spec: override.PodSpec})
		}
	}
}
