package manifest

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// This file builds the pods of an InferenceService's predictor from its model and its serving runtime.

type predictorSpec struct {
	componentSpec
	Model   *modelSpec  `json:"model"`
	Workers *workerSpec `json:"workerSpec"`
	// Each of these is an older way to write a model of the format that the field is named for.
	SKLearn     *modelSpec `json:"sklearn"`
	XGBoost     *modelSpec `json:"xgboost"`
	TensorFlow  *modelSpec `json:"tensorflow"`
	PyTorch     *modelSpec `json:"pytorch"`
	Triton      *modelSpec `json:"triton"`
	ONNX        *modelSpec `json:"onnx"`
	HuggingFace *modelSpec `json:"huggingface"`
	PMML        *modelSpec `json:"pmml"`
	LightGBM    *modelSpec `json:"lightgbm"`
	Paddle      *modelSpec `json:"paddle"`
}

type modelSpec struct {
	corev1.Container
	Format struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"modelFormat"`
	Runtime    string          `json:"runtime"`
	Protocol   string          `json:"protocolVersion"`
	StorageURI string          `json:"storageUri"`
	Storage    *map[string]any `json:"storage"`
}

// workerSpec spreads one model over the GPUs of a head pod and of worker pods.
type workerSpec struct {
	corev1.PodSpec
	PipelineParallelSize *int32            `json:"pipelineParallelSize"`
	TensorParallelSize   *int32            `json:"tensorParallelSize"`
	Labels               map[string]string `json:"labels"`
	Annotations          map[string]string `json:"annotations"`
}

type servingRuntimeSpec struct {
	corev1.PodSpec
	Formats []struct {
		Name       string `json:"name"`
		Version    string `json:"version"`
		AutoSelect bool   `json:"autoSelect"`
		Priority   int32  `json:"priority"`
	} `json:"supportedModelFormats"`
	Protocols   []string          `json:"protocolVersions"`
	MultiModel  bool              `json:"multiModel"`
	Disabled    bool              `json:"disabled"`
	Workers     *workerSpec       `json:"workerSpec"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// model returns the predictor's model with its defaults, or nil if the predictor has its own containers instead.
func (p *predictorSpec) model() *modelSpec {
	older := []struct {
		format string
		model  *modelSpec
	}{
		{"sklearn", p.SKLearn}, {"xgboost", p.XGBoost}, {"tensorflow", p.TensorFlow}, {"pytorch", p.PyTorch}, {"triton", p.Triton},
		{"onnx", p.ONNX}, {"huggingface", p.HuggingFace}, {"pmml", p.PMML}, {"lightgbm", p.LightGBM}, {"paddle", p.Paddle},
	}
	model := p.Model
	for _, field := range older {
		if model == nil && field.model != nil {
			model = field.model
			model.Format.Name = field.format
		}
	}
	if model == nil {
		return nil
	}
	speaksV2 := model.Format.Name == "triton" || model.Format.Name == "vLLM" || model == p.ONNX || model == p.HuggingFace
	if model.Protocol == "" && speaksV2 {
		model.Protocol = "v2"
	}
	model.Protocol = cmp.Or(model.Protocol, "v1")
	return model
}

func (r *requestReader) addPredictor(c *customWorkload, p *predictorSpec, namespace string) *Error {
	model := p.model()
	if model == nil {
		return p.addCustomContainers(c, "predictor")
	}
	runtime, bad := r.servingRuntime(c, model, p.Workers != nil, namespace)
	if bad != nil {
		return bad
	}
	var doubts []string
	if runtime == nil {
		runtime = &servingRuntimeSpec{}
		wanted := cmp.Or(model.Runtime, "for the format "+model.Format.Name)
		doubts = []string{fmt.Sprintf("the containers of the serving runtime %s, which was not found", clip(wanted))}
	}
	t, bad := p.template(c, "predictor", mergeWithRuntime(&runtime.PodSpec, &p.PodSpec, kserveContainer, model.Resources))
	if bad != nil {
		return bad
	}
	t.Labels = labels.Merge(runtime.Labels, t.Labels)
	t.Annotations = labels.Merge(runtime.Annotations, t.Annotations)
	t.doubts = doubts
	addModelStorage(t, model.StorageURI)
	if model.Storage != nil {
		t.addInitContainer("storage-initializer", kserveHelperResources())
	}
	c.templates = append(c.templates, t)
	if p.Workers == nil {
		return nil
	}
	return addModelWorkers(c, t, p.Workers, runtime)
}

// servingRuntime returns the runtime that a model names, or else the one that KServe would choose. It returns nil if there is none.
func (r *requestReader) servingRuntime(c *customWorkload, model *modelSpec, hasWorkers bool, namespace string) (*servingRuntimeSpec, *Error) {
	kinds := []string{"ServingRuntime", "ClusterServingRuntime"}
	var found *foundRuntime
	if model.Runtime != "" {
		found = r.runtimeNamed(namespace, model.Runtime, kinds...)
	} else {
		r.needsFleet = true
		for _, kind := range kinds {
			best, bad := r.bestRuntime(runtimesIn(r.runtimes, namespace, kind), model, hasWorkers)
			if bad != nil {
				return nil, bad
			}
			found = cmp.Or(found, best)
		}
	}
	if found == nil {
		return nil, nil
	}
	runtime := &servingRuntimeSpec{}
	return runtime, r.decodeRuntime(c, found, runtime, kserveIgnoredFields)
}

// bestRuntime returns the candidate that selects the model with the highest priority, or nil.
func (r *requestReader) bestRuntime(candidates []*foundRuntime, model *modelSpec, hasWorkers bool) (*foundRuntime, *Error) {
	var best *foundRuntime
	bestPriority := int32(-1)
	for _, candidate := range candidates {
		var runtime servingRuntimeSpec
		if bad := r.decodeRuntime(&customWorkload{}, candidate, &runtime, nil); bad != nil {
			return nil, bad
		}
		speaksProtocol := len(runtime.Protocols) == 0 || slices.Contains(runtime.Protocols, model.Protocol)
		isUsable := !runtime.Disabled && !runtime.MultiModel && (runtime.Workers != nil) == hasWorkers
		if !speaksProtocol || !isUsable {
			continue
		}
		for _, format := range runtime.Formats {
			isSameFormat := format.Name == model.Format.Name && (model.Format.Version == "" || format.Version == model.Format.Version)
			if isSameFormat && format.AutoSelect && format.Priority > bestPriority {
				best = candidate
				bestPriority = format.Priority
			}
		}
	}
	return best, nil
}

// mergeWithRuntime returns a component's pod, with the runtime's settings where the component has none.
// The container of the name given comes first, and the resources given override the runtime's.
func mergeWithRuntime(runtime, own *corev1.PodSpec, mainName string, resources corev1.ResourceRequirements) corev1.PodSpec {
	pod := *own
	pod.NodeSelector = runtime.NodeSelector
	pod.Affinity = runtime.Affinity
	pod.Tolerations = runtime.Tolerations
	pod.Volumes = runtime.Volumes
	pod.SchedulerName = runtime.SchedulerName
	pod.ResourceClaims = runtime.ResourceClaims
	overrideScheduling(&pod, own)

	main := ptr.Deref(containerNamed(runtime.Containers, mainName), corev1.Container{Name: mainName})
	overrideResources(&main.Resources, resources)
	pod.Containers = []corev1.Container{main}
	for _, container := range slices.Concat(runtime.Containers, own.Containers) {
		switch earlier := containerNamed(pod.Containers, container.Name); {
		case container.Name == mainName:
		case earlier != nil:
			overrideResources(&earlier.Resources, container.Resources)
		case len(pod.Containers) <= maxContainers:
			pod.Containers = append(pod.Containers, container)
		}
	}
	return pod
}

// addModelWorkers adds the worker pods of a model that spans nodes, and gives the head and the workers their GPUs.
func addModelWorkers(c *customWorkload, head *podTemplate, own *workerSpec, runtime *servingRuntimeSpec) *Error {
	const path = "spec.predictor.workerSpec"
	base := cmp.Or(runtime.Workers, &workerSpec{})
	stages := ptr.Deref(cmp.Or(own.PipelineParallelSize, base.PipelineParallelSize), 1)
	gpusPerStage := ptr.Deref(cmp.Or(own.TensorParallelSize, base.TensorParallelSize), 1)
	total := int64(stages) * int64(gpusPerStage)
	if stages < 1 || gpusPerStage < 1 || total*int64(head.count) > maxPods {
		return badField(path, "pipelineParallelSize and tensorParallelSize must be at least 1, and ask for at most 100,000 GPUs in all")
	}
	var resources corev1.ResourceRequirements
	if len(own.Containers) > 0 {
		resources = own.Containers[0].Resources
	}
	workers := &podTemplate{name: "predictor-worker", specPath: path, countPath: "the number of workers of " + path, doubts: head.doubts}
	workers.ObjectMeta = *head.ObjectMeta.DeepCopy()
	workers.Spec = mergeWithRuntime(&base.PodSpec, &own.PodSpec, "worker-container", resources)
	workers.Spec.Containers = workers.Spec.Containers[:1]
	workers.Spec.Volumes = overrideByName(head.Spec.Volumes, workers.Spec.Volumes, func(volume corev1.Volume) string { return volume.Name })

	headResources := &head.Spec.Containers[0].Resources
	workerResources := &workers.Spec.Containers[0].Resources
	headGPU, headGPUs := gpuRequest(headResources)
	workerGPU, workerGPUs := gpuRequest(workerResources)
	split := splitGPUs(total, headGPUs, workerGPUs)
	if runtime.Annotations["multinode/executor-backend"] == "mp" {
		split = gpuSplit{workers: int64(stages) - 1, perWorker: int64(gpusPerStage), head: int64(gpusPerStage)}
	}
	setGPUs(headResources, cmp.Or(headGPU, workerGPU, "nvidia.com/gpu"), split.head)
	setGPUs(workerResources, cmp.Or(workerGPU, headGPU, "nvidia.com/gpu"), split.perWorker)
	workers.count = int32(split.workers) * head.count

	head.elastic = nil
	workers.controllerLabels.known = labels.Merge(head.controllerLabels.known, labels.Set{"app": "isvc." + c.podName(workers.name)})
	head.controllerLabels.known["app"] = "isvc." + c.podName(head.name)
	c.templates = append(c.templates, workers)
	return nil
}

// gpuSplit is how the GPUs of one replica of a model are divided among its pods.
type gpuSplit struct{ head, workers, perWorker int64 }

// splitGPUs takes the GPUs that the head and each worker ask for, which may be 0.
func splitGPUs(total, head, perWorker int64) gpuSplit {
	switch {
	case perWorker == 0:
		head = max(head, 1)
		return gpuSplit{head: head, workers: max(total-head, 0), perWorker: 1}
	case total <= max(head, perWorker):
		return gpuSplit{head: total}
	}
	workers := (total - 1) / perWorker
	return gpuSplit{head: cmp.Or(head, total-workers*perWorker), workers: workers, perWorker: perWorker}
}

// gpuRequest returns the first of the GPU resources known to KServe that a container requests.
func gpuRequest(resources *corev1.ResourceRequirements) (corev1.ResourceName, int64) {
	for _, name := range []corev1.ResourceName{"nvidia.com/gpu", "amd.com/gpu", "intel.com/gpu", "habana.ai/gaudi"} {
		if amount := resources.Requests[name]; amount.Sign() > 0 {
			return name, amount.Value()
		}
	}
	return "", 0
}

func setGPUs(resources *corev1.ResourceRequirements, name corev1.ResourceName, count int64) {
	overrideResources(resources, guaranteed(corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}))
}
