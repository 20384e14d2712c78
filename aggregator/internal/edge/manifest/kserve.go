package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	kserveContainer      = "kserve-container"
	kserveModeAnnotation = "serving.kserve.io/deploymentMode"
)

type inferenceService struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Predictor   *predictorSpec `json:"predictor"`
		Transformer *componentSpec `json:"transformer"`
		Explainer   *struct {
			componentSpec
			ART *modelSpec `json:"art"`
			// Alibi is an explainer of earlier releases.
			Alibi *modelSpec `json:"alibi"`
		} `json:"explainer"`
	} `json:"spec"`
}

// componentSpec is what the predictor, the transformer and the explainer have in common.
type componentSpec struct {
	corev1.PodSpec
	MinReplicas *int32                    `json:"minReplicas"`
	MaxReplicas int32                     `json:"maxReplicas"`
	Labels      map[string]string         `json:"labels"`
	Annotations map[string]string         `json:"annotations"`
	Strategy    appsv1.DeploymentStrategy `json:"deploymentStrategy"`
	Logger      *map[string]any           `json:"logger"`
	Batcher     *map[string]any           `json:"batcher"`
	StorageURIs []struct {
		URI string `json:"uri"`
	} `json:"storageUris"`
}

// kserveIgnoredFields are the fields of an InferenceService and of its runtime that do not bear on placement.
var kserveIgnoredFields = []string{
	"name", "storageContainerName", "runtimeVersion", "confidential", "mountPath", "scaleTarget", "scaleMetric", "scaleMetricType",
	"autoScaling", "containerConcurrency", "timeout", "canaryTrafficPercent", "type", "config",
	"grpcEndpoint", "grpcDataEndpoint", "httpDataEndpoint", "replicas", "storageHelper", "builtInAdapter",
}

func (r *requestReader) addInferenceService(o Object) *Error {
	var object inferenceService
	c, bad := r.decodeCustom(o, &object, kserveIgnoredFields)
	if bad != nil {
		return bad
	}
	spec := &object.Spec
	if spec.Predictor == nil {
		return badField("spec.predictor", "missing")
	}
	c.meta = object.Metadata
	c.queueUnit = headroomv1.QueueUnit_QUEUE_UNIT_POD
	c.strategy = model.RollingUpdate
	mode := c.meta.Annotations[kserveModeAnnotation]
	if spec.Predictor.Workers != nil {
		mode = "Standard"
	}
	if bad := r.addPredictor(c, spec.Predictor, o.Namespace); bad != nil {
		return bad
	}
	if spec.Transformer != nil {
		bad = spec.Transformer.addCustomContainers(c, "transformer")
	}
	if explainer := spec.Explainer; explainer != nil {
		if builtIn := cmp.Or(explainer.ART, explainer.Alibi); builtIn != nil {
			explainer.Containers = []corev1.Container{builtIn.Container}
		}
		bad = cmp.Or(bad, explainer.addCustomContainers(c, "explainer"))
	}
	if bad != nil {
		return bad
	}
	if mode == "" {
		r.note(o.Place, "has no annotation "+kserveModeAnnotation+"; the advice is for KServe's default, Knative")
	}
	applyDeploymentMode(c, mode, spec.Predictor.Strategy)
	return r.addCustom(c, o.Place)
}

// applyDeploymentMode adds what depends on whether Knative or a Deployment runs the pods.
func applyDeploymentMode(c *customWorkload, mode string, strategy appsv1.DeploymentStrategy) {
	c.rolling = deploymentLimits(strategy.RollingUpdate, "spec.predictor.deploymentStrategy.rollingUpdate")
	switch mode {
	case "Standard", "RawDeployment":
		if strategy.Type == appsv1.RecreateDeploymentStrategyType {
			c.strategy = model.Recreate
		}
	case "ModelMesh":
		c.doubts = append(c.doubts, "room for the model in the shared pods of ModelMesh")
	default:
		// Knative starts a new revision beside the old one.
		c.rolling = surgeAll
		for _, t := range c.templates {
			t.addSidecar("queue-proxy", corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("25m")}})
		}
	}
}

// template returns the component's pods, which have the spec given.
func (s *componentSpec) template(c *customWorkload, name string, pod corev1.PodSpec) (*podTemplate, *Error) {
	path := "spec." + name
	if bad := checkCounts(path, map[string]*int32{"minReplicas": s.MinReplicas, "maxReplicas": &s.MaxReplicas}); bad != nil {
		return nil, bad
	}
	t := &podTemplate{name: name, specPath: path, countPath: path + ".minReplicas"}
	t.Spec = pod
	t.Labels = labels.Merge(c.meta.Labels, s.Labels)
	t.Annotations = labels.Merge(c.meta.Annotations, s.Annotations)
	t.controllerLabels.known = labels.Set{"serving.kserve.io/inferenceservice": c.name(), "component": name}
	// A service that may scale to zero still needs one pod to answer.
	t.count = max(ptr.Deref(s.MinReplicas, 1), 1)
	t.setRange(t.count, s.MaxReplicas, 1)
	if s.Logger != nil || s.Batcher != nil {
		t.addSidecar("agent", kserveHelperResources())
	}
	for _, storage := range s.StorageURIs {
		addModelStorage(t, storage.URI)
	}
	return t, nil
}

// addCustomContainers adds a component that has its own containers, and so needs no runtime.
func (s *componentSpec) addCustomContainers(c *customWorkload, name string) *Error {
	t, bad := s.template(c, name, s.PodSpec)
	if bad != nil {
		return bad
	}
	c.templates = append(c.templates, t)
	if len(t.Spec.Containers) == 0 {
		return nil // The check of the pod names the missing field.
	}
	main := &t.Spec.Containers[0]
	if len(s.Containers) == 1 || main.Name == "" {
		main.Name = kserveContainer
	}
	setKServeDefaults(&main.Resources)
	for _, variable := range main.Env {
		if variable.Name == "STORAGE_URI" {
			addModelStorage(t, variable.Value)
		}
	}
	return nil
}

// setKServeDefaults gives a container the amounts of KServe's default configuration for the CPU and memory that it does not name.
// A default that would conflict with a given amount yields to that amount.
func setKServeDefaults(resources *corev1.ResourceRequirements) {
	defaults := cpuAndMemory("1", "2Gi")
	requests := mergeInto(maps.Clone(defaults), resources.Requests)
	limits := mergeInto(maps.Clone(defaults), resources.Limits)
	for name := range defaults {
		request := requests[name]
		_, hasRequest := resources.Requests[name]
		_, hasLimit := resources.Limits[name]
		switch {
		case request.Cmp(limits[name]) <= 0:
		case !hasRequest:
			requests[name] = limits[name]
		case !hasLimit:
			limits[name] = request
		}
	}
	resources.Requests = requests
	resources.Limits = limits
}

// kserveHelperResources returns the default resources of the agent and of the storage initializer.
func kserveHelperResources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: cpuAndMemory("100m", "100Mi"), Limits: cpuAndMemory("1", "1Gi")}
}

// addModelStorage adds the volume or the container through which the pods get a model.
func addModelStorage(t *podTemplate, uri string) {
	scheme, location, _ := strings.Cut(uri, "://")
	switch scheme {
	case "":
	case "pvc":
		claim, _, _ := strings.Cut(location, "/")
		isMounted := slices.ContainsFunc(t.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == "kserve-pvc-"+claim })
		if !isMounted {
			t.addClaimVolume("kserve-pvc-"+claim, claim)
		}
	case "oci":
		if containerNamed(t.Spec.Containers, "modelcar") == nil {
			t.addSidecar("modelcar", guaranteed(cpuAndMemory("10m", "15Mi")))
		}
	default:
		t.addInitContainer("storage-initializer", kserveHelperResources())
	}
}
