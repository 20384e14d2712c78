package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestInferenceService(t *testing.T) {
	service := func(spec string) string {
		return withMetadata(object("serving.kserve.io/v1beta1", "InferenceService", spec), "annotations: {"+kserveModeAnnotation+": Standard}")
	}
	runtime := func(name string, priority, cpus int, fields string) string {
		const spec = "%ssupportedModelFormats: [{name: sklearn, autoSelect: true, priority: %d}], " +
			"containers: [{name: kserve-container, resources: {limits: {cpu: %d, memory: 2Gi}}}]"
		text := object("serving.kserve.io/v1alpha1", "ClusterServingRuntime", fmt.Sprintf(spec, fields, priority, cpus))
		return strings.Replace(text, "name: w", "name: "+name, 1)
	}
	runKindCases(t, map[string]kindCase{
		"the enabled runtime of highest priority": {
			file: documents(runtime("a", 1, 1, ""), runtime("b", 2, 2, ""), runtime("c", 3, 3, "disabled: true, "),
				service("predictor: {minReplicas: 2, maxReplicas: 4, sklearn: {storageUri: 's3://m', resources: {limits: {memory: 8Gi}}}}")),
			want: []string{"w-predictor x2 (2 to 4 by 1)"},
			containers: map[string][]string{"w-predictor": {
				"storage-initializer cpu=100m/1 memory=100Mi/1Gi", "kserve-container cpu=/2 memory=/8Gi",
			}},
		},
		"own containers get defaults, and Knative adds a proxy": {
			file:       object("serving.kserve.io/v1beta1", "InferenceService", "predictor: {minReplicas: 0, containers: [{}]}, transformer: {containers: [{}]}"),
			want:       []string{"w-predictor x1", "w-transformer x1"},
			containers: map[string][]string{"w-predictor": {"kserve-container cpu=1/1 memory=2Gi/2Gi", "queue-proxy cpu=25m/"}},
		},
		"a model over several nodes": {
			file: documents(runtime("a", 1, 1, "workerSpec: {containers: [{name: worker-container, resources: {requests: {nvidia.com/gpu: 4}}}]}, "),
				service("predictor: {model: {modelFormat: {name: sklearn}}, workerSpec: {tensorParallelSize: 5, pipelineParallelSize: 2}}")),
			want: []string{"w-predictor x1", "w-predictor-worker x2"},
			containers: map[string][]string{
				"w-predictor":        {"kserve-container cpu=/1 memory=/2Gi nvidia.com/gpu=2/2"},
				"w-predictor-worker": {"worker-container nvidia.com/gpu=4/4"},
			},
		},
		"a missing runtime is a doubt": {
			file: service("predictor: {model: {modelFormat: {name: x}, runtime: vllm}}"),
			want: []string{"w-predictor x1 ? the containers of the serving runtime vllm, which was not found"},
		},
		"no predictor": {file: service(""), err: "(InferenceService w): spec.predictor: missing"},
	})
}
