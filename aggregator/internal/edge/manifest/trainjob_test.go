package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func trainingRuntimeOf(policy string, jobs ...string) string {
	return object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", policy+", template: {spec: {replicatedJobs: ["+strings.Join(jobs, ", ")+"]}}")
}

func runtimeJobOf(name, step, fields string) string {
	const pod = "{spec: {containers: [{name: node, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}"
	return fmt.Sprintf("{name: %s, %stemplate: {metadata: {labels: {%s: '%s'}}, spec: {template: %s}}}", name, fields, trainJobStepLabel, step, pod)
}

func trainJobOf(fields string) string {
	return object("trainer.kubeflow.org/v1alpha1", "TrainJob", "runtimeRef: {name: w}, "+fields)
}

func TestTrainJob(t *testing.T) {
	fourNodes := trainJobOf("trainer: {numNodes: 4, resourcesPerNode: {limits: {cpu: 8}}}")
	trainer := runtimeJobOf("node", "trainer", "")
	runKindCases(t, map[string]kindCase{
		"the job overrides a runtime that comes after it": {
			file:       documents(fourNodes, trainingRuntimeOf("mlPolicy: {numNodes: 1, torch: {}}", trainer)),
			want:       []string{"gang: w-node x4"},
			containers: map[string][]string{"w-node": {"node cpu=/8 memory=/1Gi"}},
		},
		"the runtime's count and tier": {
			file: documents(trainJobOf(""), trainingRuntimeOf("mlPolicy: {numNodes: 2}, podGroupPolicy: {volcano: {networkTopology: {highestTierAllowed: 1}}}", trainer)),
			want: []string{"gang: w-node x2 in tier-1"},
		},
		"an MPI launcher is one of the nodes": {
			file: documents(fourNodes, trainingRuntimeOf("mlPolicy: {numNodes: 1, mpi: {runLauncherAsNode: true}}",
				runtimeJobOf("node", "", ""), runtimeJobOf("launcher", "trainer", ""))),
			want:       []string{"gang: w-launcher x1 + w-node x3"},
			containers: map[string][]string{"w-node": {"node cpu=/8 memory=/1Gi"}, "w-launcher": {"node cpu=/8 memory=/1Gi"}},
		},
		"an initializer completes first": {
			file: documents(fourNodes, trainingRuntimeOf("mlPolicy: {}", runtimeJobOf("data", "dataset-initializer", ""),
				runtimeJobOf("node", "trainer", "dependsOn: [{name: data, status: Complete}], "))),
			want:       []string{"gang: w-node x4 after w-data", "w-data x1"},
			containers: map[string][]string{"w-data": {"node cpu=/1 memory=/1Gi"}},
		},
		"a patch asks for a level": {
			file: documents(trainingRuntimeOf("mlPolicy: {}", trainer), trainJobOf("runtimePatches: [{manager: m, trainingRuntimeSpec: {template: "+
				"{spec: {replicatedJobs: [{name: node, template: {spec: {template: {metadata: {annotations: {"+podSetRequired+": rack}}}}}}]}}}}]")),
			want: []string{"gang: w-node x1 in rack"},
		},
		"a missing runtime is a doubt": {
			file:       fourNodes,
			want:       []string{"gang: w-node x4 ? the pods of ClusterTrainingRuntime w, which was not found"},
			containers: map[string][]string{"w-node": {"node cpu=/8"}},
		},
		"an error names the runtime": {
			file: documents(fourNodes, trainingRuntimeOf("mlPolicy: {numNodes: x}", trainer)),
			err:  "(TrainJob w): ClusterTrainingRuntime w: spec.mlPolicy.numNodes: must be a whole number",
		},
	})
}
