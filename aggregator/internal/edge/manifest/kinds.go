package manifest

import (
	"bytes"
	_ "embed"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// KindInfo says where the API server serves a kind of workload.
type KindInfo struct {
	Kind, Group, Plural string
	// Versions begins with the preferred version.
	Versions []string
}

var kubernetesKinds = []KindInfo{
	{Kind: "Deployment", Group: "apps", Plural: "deployments", Versions: []string{"v1"}},
	{Kind: "StatefulSet", Group: "apps", Plural: "statefulsets", Versions: []string{"v1"}},
	{Kind: "DaemonSet", Group: "apps", Plural: "daemonsets", Versions: []string{"v1"}},
	{Kind: "Job", Group: "batch", Plural: "jobs", Versions: []string{"v1"}},
	{Kind: "ReplicaSet", Group: "apps", Plural: "replicasets", Versions: []string{"v1"}},
	{Kind: "CronJob", Group: "batch", Plural: "cronjobs", Versions: []string{"v1"}},
}

// WorkloadKinds lists the kinds whose objects are workloads by themselves, other than Pod: Kubernetes's own,
// the built-in custom kinds, and those that the WorkloadKinds among some definitions describe.
func WorkloadKinds(definitions []*model.Definition) []KindInfo {
	kinds := slices.Clone(kubernetesKinds)
	for _, kind := range builtInKinds() {
		kinds = append(kinds, kind.KindInfo)
	}
	for _, d := range definitions {
		if described := workloadKindOf(d); described != nil {
			kinds = append(kinds, described.info())
		}
	}
	return kinds
}

// workloadKindOf returns nil for a definition of another kind.
func workloadKindOf(d *model.Definition) *workloadKind {
	if d.Describes == "" {
		return nil
	}
	// The definition passed the same checks when it was made.
	kind, _ := Object{APIVersion: headroomAPIVersion, Name: d.Name, JSON: d.Manifest}.workloadKind()
	return kind
}

// A builtInKind is a custom kind that Headroom reads without a user's WorkloadKind. Any version of its API group is read.
type builtInKind struct {
	KindInfo
	add func(*requestReader, Object) *Error
}

func (k *builtInKind) apiVersion() string { return k.Group + "/" + k.Versions[0] }

func builtInKinds() []builtInKind {
	kind := func(name, plural, group string, add func(*requestReader, Object) *Error, versions ...string) builtInKind {
		return builtInKind{KindInfo{Kind: name, Group: group, Plural: plural, Versions: versions}, add}
	}
	kinds := []builtInKind{
		kind("JobSet", "jobsets", "jobset.x-k8s.io", (*requestReader).addJobSet, "v1alpha2"),
		kind("LeaderWorkerSet", "leaderworkersets", "leaderworkerset.x-k8s.io", (*requestReader).addLeaderWorkerSet, "v1"),
		kind("RayCluster", "rayclusters", "ray.io", (*requestReader).addRayCluster, "v1"),
		kind("RayJob", "rayjobs", "ray.io", (*requestReader).addRayJob, "v1"),
		kind("RayService", "rayservices", "ray.io", (*requestReader).addRayService, "v1"),
		kind("TrainJob", "trainjobs", "trainer.kubeflow.org", (*requestReader).addTrainJob, "v1alpha1"),
		kind("Job", "jobs", "batch.volcano.sh", (*requestReader).addVolcanoJob, "v1alpha1"),
		kind("InferenceService", "inferenceservices", "serving.kserve.io", (*requestReader).addInferenceService, "v1beta1"),
		kind("SparkApplication", "sparkapplications", "sparkoperator.k8s.io", (*requestReader).addSparkApplication, "v1beta2"),
		kind("VirtualMachine", "virtualmachines", "kubevirt.io", (*requestReader).addVirtualMachine, "v1"),
		kind("VirtualMachineInstance", "virtualmachineinstances", "kubevirt.io", (*requestReader).addVirtualMachineInstance, "v1"),
		kind("AppWrapper", "appwrappers", "workload.codeflare.dev", (*requestReader).addAppWrapper, "v1beta2"),
		kind("Rollout", "rollouts", "argoproj.io", (*requestReader).addRollout, "v1alpha1"),
		kind("Workload", "workloads", kueueGroup, (*requestReader).addKueueWorkload, "v1beta2", "v1beta1"),
	}
	for _, described := range embeddedKinds() {
		add := func(r *requestReader, o Object) *Error {
			return r.addDescribed(described, o, adjustKubeflowJob)
		}
		kinds = append(kinds, builtInKind{described.info(), add})
	}
	return kinds
}

func findBuiltInKind(groupKind schema.GroupKind) *builtInKind {
	for _, kind := range builtInKinds() {
		if kind.Kind == groupKind.Kind && kind.Group == groupKind.Group {
			return &kind
		}
	}
	return nil
}

//go:embed workloadkinds.yaml
var embeddedKindsYAML []byte

var embeddedKinds = sync.OnceValue(func() (kinds []*workloadKind) {
	err := Decode(bytes.NewReader(embeddedKindsYAML), "workloadkinds.yaml", func(o Object) error {
		kind, bad := o.workloadKind()
		kinds = append(kinds, kind)
		return bad.at(o.Place)
	})
	if err != nil {
		panic(err) // The file is part of the program, and every test that reads a workload parses it.
	}
	return kinds
})
