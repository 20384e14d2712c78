package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func taskOf(name string, replicas int, fields string) string {
	return fmt.Sprintf("{name: %s, replicas: %d, %stemplate: %s}", name, replicas, fields, appTemplate)
}

func volcanoJobOf(fields string, tasks ...string) string {
	return object("batch.volcano.sh/v1alpha1", "Job", fields+"tasks: ["+strings.Join(tasks, ", ")+"]")
}

func TestVolcano(t *testing.T) {
	const member = "{metadata: {annotations: {scheduling.k8s.io/group-name: w}}, spec: {schedulerName: volcano, containers: [{name: app}]}}"
	runKindCases(t, map[string]kindCase{
		"the default queue adds no doubt": {
			file: volcanoJobOf("queue: default, minAvailable: 4, networkTopology: {mode: hard, highestTierAllowed: 2}, ", taskOf("a", 2, ""), taskOf("b", 2, "")),
			want: []string{"group w in tier-2, min 0: w-a x2", "group w in tier-2, min 0: w-b x2"},
		},
		"another queue, and a soft tier": {
			file: volcanoJobOf("queue: q, networkTopology: {mode: soft, highestTierAllowed: 1}, ", taskOf("a", 2, "")),
			want: []string{"gang: w-a x2 ? the capacity of Volcano queue q near tier-1"},
		},
		"a low minAvailable overrides those of the tasks": {
			file: volcanoJobOf("minAvailable: 3, ", taskOf("a", 2, ""), taskOf("b", 4, "")),
			want: []string{"group w, min 3: w-a x2 (0 to 2 by 1)", "group w, min 3: w-b x4 (1 to 4 by 1)"},
		},
		"a task that another depends on keeps its minimum": {
			file: volcanoJobOf("minAvailable: 3, ", taskOf("a", 2, ""), taskOf("b", 4, "dependsOn: {name: [a], iteration: all}, ")),
			want: []string{"group w, min 0: w-a x2", "group w, min 0: w-b x4 (1 to 4 by 1)"},
		},
		"minPartitions holds under a low minAvailable": {
			file: volcanoJobOf("minAvailable: 2, ", taskOf("a", 6, "partitionPolicy: {partitionSize: 2, minPartitions: 2}, ")),
			want: []string{"gang: w-a x6 (4 to 6 by 2)"},
		},
		"partitions that are not the replicas": {
			file: volcanoJobOf("", taskOf("a", 6, "partitionPolicy: {totalPartitions: 2, partitionSize: 2}, ")),
			err:  "totalPartitions: 2 partitions of 2 are not the task's 6 replicas",
		},
		"a task's name": {file: volcanoJobOf("", taskOf("Z z", 1, "")), err: "cannot be part of a pod's name"},
		"the minimums of the tasks": {
			file: volcanoJobOf("", taskOf("a", 2, ""), taskOf("b", 4, "minAvailable: 1, ")),
			want: []string{"group w, min 0: w-a x2", "group w, min 0: w-b x4 (1 to 4 by 1)"},
		},
		"partitions": {
			file: volcanoJobOf("", taskOf("a", 6, "partitionPolicy: {totalPartitions: 3, partitionSize: 2, minPartitions: 2, networkTopology: {highestTierAllowed: 1}}, ")),
			want: []string{"gang: w-a x6 (4 to 6 by 2), each 2 in tier-1"},
		},
		"a PodGroup": {
			file: documents(
				object("scheduling.volcano.sh/v1beta1", "PodGroup", "minMember: 2, networkTopology: {highestTierAllowed: 1}"),
				object("apps/v1", "Deployment", "replicas: 3, template: "+member)),
			want: []string{"gang: w x3 (2 to 3 by 1) in tier-1"},
		},
		"a Deployment's annotation": {
			file: withMetadata(object("apps/v1", "Deployment", "replicas: 3, template: {spec: {schedulerName: volcano, containers: [{name: app}]}}"),
				"annotations: {"+volcanoMinMember+": '2'}"),
			want: []string{"gang: w x3 (2 to 3 by 1)"},
		},
		"more than it has": {file: volcanoJobOf("minAvailable: 3, ", taskOf("a", 2, "")), err: "spec.minAvailable: is 3, but the workload has only 2 pods"},
		"a repeated task":  {file: volcanoJobOf("", taskOf("a", 1, ""), taskOf("a", 1, "")), err: `an earlier pod template has the name "a" too`},
	})
}
