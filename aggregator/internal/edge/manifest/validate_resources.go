package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// validatePod refuses a pod whose resources or scheduling fields the API server would refuse.
// It leaves out what checkPod has checked already.
func validatePod(spec *corev1.PodSpec, path string) *Error {
	for i := range spec.InitContainers {
		if bad := validateContainer(&spec.InitContainers[i], spec, element(path+".initContainers", i)); bad != nil {
			return bad
		}
	}
	for i := range spec.Containers {
		if bad := validateContainer(&spec.Containers[i], spec, element(path+".containers", i)); bad != nil {
			return bad
		}
	}
	return cmp.Or(
		validatePodLevelResources(spec, path),
		validateHostPorts(spec, path),
		validateScheduling(spec, path),
	)
}

func validateContainer(c *corev1.Container, pod *corev1.PodSpec, path string) *Error {
	for i, port := range c.Ports {
		portPath := element(path+".ports", i)
		if pod.HostNetwork && port.HostPort != 0 && port.HostPort != port.ContainerPort {
			return badField(portPath+".hostPort", "with hostNetwork, it must equal the containerPort, %d", port.ContainerPort)
		}
		protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if bad := checkChoice(protocol, portPath+".protocol", corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP); bad != nil {
			return bad
		}
	}
	return validateRequirements(&c.Resources, path+".resources")
}

// resourceNames returns the names in the requests and the limits, in order.
func resourceNames(resources *corev1.ResourceRequirements) []corev1.ResourceName {
	names := slices.AppendSeq(slices.Collect(maps.Keys(resources.Requests)), maps.Keys(resources.Limits))
	slices.Sort(names)
	return slices.Compact(names)
}

func validateRequirements(resources *corev1.ResourceRequirements, path string) *Error {
	names := resourceNames(resources)
	hasCPUOrMemory := slices.Contains(names, corev1.ResourceCPU) || slices.Contains(names, corev1.ResourceMemory)
	for _, key := range names {
		name := string(key)
		if amount.IsClass(name) {
			continue // A class is Headroom's own, and the advice says what to ask Kubernetes for.
		}
		request, requested := resources.Requests[key]
		limit, limited := resources.Limits[key]
		needsEqualLimit := isDevice(name) || isHugePages(name)
		switch {
		case len(validation.IsQualifiedName(name)) > 0 || strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix):
			return badField(path, "%q is not a valid name for a resource", clip(name))
		case needsEqualLimit && requested && (!limited || limit.Cmp(request) != 0):
			return badField(member(path+".limits", name), "Kubernetes refuses the pod unless this equals the request, %s", &request)
		case isHugePages(name) && !hasCPUOrMemory:
			return badField(path, "Kubernetes refuses huge pages without a request for cpu or memory")
		}
	}
	return nil
}

func validatePodLevelResources(spec *corev1.PodSpec, path string) *Error {
	own := spec.Resources
	if own == nil {
		return nil
	}
	if len(own.Claims) > 0 {
		return badField(path+".resources.claims", "only containers can name claims")
	}
	for _, name := range resourceNames(own) {
		if name != corev1.ResourceCPU && !amount.IsMemory(string(name)) {
			return badField(path+".resources", "%s must be asked for by a container; a pod can have only cpu, memory and huge pages", clip(string(name)))
		}
		podLimit, limited := own.Limits[name]
		for i := range spec.Containers {
			limit := spec.Containers[i].Resources.Limits[name]
			if limited && limit.Cmp(podLimit) > 0 {
				field := member(element(path+".containers", i)+".resources.limits", string(name))
				return badField(field, "%s is above the pod's own limit of %s", &limit, &podLimit)
			}
		}
	}
	return nil
}

// validateHostPorts refuses a host port that the pod's containers take twice.
func validateHostPorts(spec *corev1.PodSpec, path string) *Error {
	taken := map[string]bool{}
	for i := range spec.Containers {
		for _, port := range containerSpec(&spec.Containers[i], spec.HostNetwork).HostPorts {
			key := fmt.Sprint(cmp.Or(port.Protocol, string(corev1.ProtocolTCP)), " ", port.Ip, " ", port.Port)
			if taken[key] {
				return badField(element(path+".containers", i)+".ports", "the pod takes host port %d twice", port.Port)
			}
			taken[key] = true
		}
	}
	return nil
}
