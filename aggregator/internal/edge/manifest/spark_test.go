package manifest

import (
	"testing"
)

func sparkOf(spec string) string {
	return object("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec)
}

func TestSparkApplication(t *testing.T) {
	runKindCases(t, map[string]kindCase{
		"the JVM gets a tenth more, and at least 384 MiB": {
			file: sparkOf("type: Scala, driver: {memory: 512m}, executor: {instances: 3, cores: 4, memory: 10g, gpu: {name: nvidia.com/gpu, quantity: 1}}"),
			want: []string{"w-driver x1", "w-executor x3"},
			containers: map[string][]string{
				"w-driver":   {"spark-kubernetes-driver cpu=1/ memory=896Mi/896Mi"},
				"w-executor": {"spark-kubernetes-executor cpu=4/ memory=11Gi/11Gi nvidia.com/gpu=/1"},
			},
		},
		"Python gets four tenths more, and its own memory": {
			file: sparkOf("type: Python, sparkConf: {spark.executor.memory: 5g, spark.executor.pyspark.memory: '1024', spark.executor.instances: '2'}, " +
				"executor: {cores: 4, coreRequest: 500m}"),
			want:       []string{"w-driver x1", "w-executor x2"},
			containers: map[string][]string{"w-executor": {"spark-kubernetes-executor cpu=500m/ memory=8Gi/8Gi"}},
		},
		"dynamic allocation": {
			file: sparkOf("dynamicAllocation: {enabled: true, minExecutors: 2, initialExecutors: 3, maxExecutors: 9}"),
			want: []string{"w-driver x1", "w-executor x3 (2 to 9 by 1)"},
		},
		"Volcano makes a gang": {file: sparkOf("batchScheduler: volcano, executor: {instances: 2}"), want: []string{"gang: w-driver x1 + w-executor x2"}},
		"a Kubernetes size":    {file: sparkOf("driver: {memory: 4Gi}"), err: `spec.driver.memory: must be a size such as 512m or 4g, not "4Gi"`},
	})
}
