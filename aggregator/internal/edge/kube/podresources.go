package kube

import (
	"encoding/binary"
	"slices"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/mapkeys"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const (
	// maxShared is how many different resources, and how many different sets of labels, are kept for later pods to share.
	maxShared = 8192
	// maxSharedKeyBytes keeps very large pods out of those tables.
	maxSharedKeyBytes = 4096
)

// podResources is what follows from a pod's containers and amounts. Working that out takes longer than
// the rest of a pod's conversion, and most pods have the same result as many others. It is immutable.
type podResources struct {
	shape *kubelet.Pod
	// spec has only containers, pod-level resources and overhead. Its requests have the API server's defaults.
	spec *model.PodSpec
	// withDefaults has the resources of the object's init containers and then of its app containers, with those defaults.
	withDefaults []corev1.ResourceList
	// podLevel is the object's pod-level resources with those defaults. It may be nil.
	podLevel *corev1.ResourceRequirements
}

// Only a size below 1 could fail.
var (
	sharedResources, _ = lru.New[string, *podResources](maxShared)
	sharedLabels, _    = lru.New[string, map[string]string](maxShared)
)

// resourcesOf returns a pod's resources, and sets the object's default requests. It may give the object maps that other pods share.
func resourcesOf(object *corev1.Pod) *podResources {
	key := string(appendResources(make([]byte, 0, 512), object))
	resources, found := sharedResources.Get(key)
	if found {
		resources.setDefaults(object)
		return resources
	}
	resources = newPodResources(object)
	if len(key) <= maxSharedKeyBytes {
		sharedResources.Add(key, resources)
	}
	return resources
}

func newPodResources(object *corev1.Pod) *podResources {
	resources := &podResources{shape: workload.Shape(object), podLevel: object.Spec.Resources}
	whole := podspec.Parse(manifest.PodSpec(object))
	resources.spec = &model.PodSpec{
		InitContainers: whole.InitContainers,
		Containers:     whole.Containers,
		Requests:       whole.Requests,
		Limits:         whole.Limits,
		Overhead:       whole.Overhead,
	}
	for _, c := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
		resources.withDefaults = append(resources.withDefaults, c.Resources.Requests)
	}
	return resources
}

func (r *podResources) setDefaults(object *corev1.Pod) {
	spec := &object.Spec
	for i := range spec.InitContainers {
		spec.InitContainers[i].Resources.Requests = r.withDefaults[i]
	}
	for i := range spec.Containers {
		spec.Containers[i].Resources.Requests = r.withDefaults[len(spec.InitContainers)+i]
	}
	spec.Resources = r.podLevel
}

// specOf returns the whole spec of a pod that has these resources.
func (r *podResources) specOf(object *corev1.Pod) *model.PodSpec {
	spec := podspec.Parse(manifest.PodSpecWithoutResources(object))
	spec.InitContainers = r.spec.InitContainers
	spec.Containers = r.spec.Containers
	spec.Requests = r.spec.Requests
	spec.Limits = r.spec.Limits
	spec.Overhead = r.spec.Overhead
	return spec
}

// appendResources appends every field that a podResources depends on.
func appendResources(key []byte, object *corev1.Pod) []byte {
	spec := &object.Spec
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		key = appendCount(key, len(containers))
		for i := range containers {
			key = appendContainer(key, &containers[i])
		}
	}
	key = strconv.AppendBool(key, spec.HostNetwork)
	key = appendRequirements(key, spec.Resources)
	key = appendAmounts(key, spec.Overhead)

	// The status counts while a pod or a container is being resized.
	status := &object.Status
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		key = appendCount(key, len(statuses))
		for i := range statuses {
			key = appendText(key, statuses[i].Name)
			key = appendRequirements(key, statuses[i].Resources)
			key = appendAmounts(key, statuses[i].AllocatedResources)
		}
	}
	key = appendRequirements(key, status.Resources)
	key = appendAmounts(key, status.AllocatedResources)
	return strconv.AppendBool(key, helpers.IsPodResizeInfeasible(object))
}

func appendContainer(key []byte, c *corev1.Container) []byte {
	key = appendText(key, c.Name)
	key = appendText(key, string(ptr.Deref(c.RestartPolicy, "")))
	key = appendRequirements(key, &c.Resources)
	key = appendCount(key, len(c.Ports))
	for _, port := range c.Ports {
		key = binary.AppendVarint(key, int64(port.HostPort))
		key = binary.AppendVarint(key, int64(port.ContainerPort))
		key = appendText(key, string(port.Protocol))
		key = appendText(key, port.HostIP)
	}
	return key
}

func appendRequirements(key []byte, r *corev1.ResourceRequirements) []byte {
	key = strconv.AppendBool(key, r != nil)
	if r == nil {
		return key
	}
	key = appendAmounts(key, r.Requests)
	key = appendAmounts(key, r.Limits)
	key = appendCount(key, len(r.Claims))
	for _, claim := range r.Claims {
		key = appendText(key, claim.Name)
		key = appendText(key, claim.Request)
	}
	return key
}

func appendAmounts(key []byte, amounts corev1.ResourceList) []byte {
	// In a status, a missing list means something else than an empty one.
	key = strconv.AppendBool(key, amounts != nil)
	key = appendCount(key, len(amounts))
	for _, name := range mapkeys.AppendSorted(make([]corev1.ResourceName, 0, 8), amounts) {
		quantity := amounts[name]
		key = appendText(key, string(name))
		key = appendText(key, quantity.String())
	}
	return key
}

// shareLabels returns a map that equals a pod's labels, and that the other pods with those labels have too.
func shareLabels(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return labels
	}
	encoded := make([]byte, 0, 512)
	for _, name := range mapkeys.AppendSorted(make([]string, 0, 16), labels) {
		encoded = appendText(encoded, name)
		encoded = appendText(encoded, labels[name])
	}
	key := string(encoded)
	if shared, found := sharedLabels.Get(key); found {
		return shared
	}
	if len(key) <= maxSharedKeyBytes {
		sharedLabels.Add(key, labels)
	}
	return labels
}

func appendCount(key []byte, count int) []byte { return binary.AppendUvarint(key, uint64(count)) }

func appendText(key []byte, text string) []byte { return append(appendCount(key, len(text)), text...) }
