package figure

import (
	"maps"
	"slices"
	"strings"

	apiresource "k8s.io/apimachinery/pkg/api/resource"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PodName returns NAMESPACE/NAME, or only the name of a pod that has no namespace.
func PodName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// Quantities lists requests or limits, such as "CPU 8, memory 32Gi". Bytes get a unit, however they were written.
func Quantities(quantities map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(quantities)) {
		if name != "pods" {
			parts = append(parts, Name(name)+" "+readableQuantity(name, quantities[name]))
		}
	}
	return strings.Join(parts, ", ")
}

func readableQuantity(name, text string) string {
	quantity, err := apiresource.ParseQuantity(text)
	if err != nil {
		return text
	}
	if IsBytes(name) || name == "ephemeral-storage" {
		return Amount("memory", quantity.AsApproximateFloat64())
	}
	return quantity.String()
}

// PodRequests has a row for each container of a pod, init containers first, and for what the pod asks for as a whole.
func PodRequests(pod *headroomv1.PodSpec) Table {
	t := Table{Title: "What the pod asked for", Header: []string{"Container", "Kind", "Requests", "Limits"}, Names: 4}
	add := func(name, kind string, requests, limits map[string]string) {
		t.Rows = append(t.Rows, []string{name, kind, Quantities(requests), Quantities(limits)})
	}
	for _, c := range pod.GetInitContainers() {
		kind := "init container"
		if c.GetSidecar() {
			kind = "sidecar"
		}
		add(c.GetName(), kind, effectiveRequests(c), c.GetLimits())
	}
	for _, c := range pod.GetContainers() {
		add(c.GetName(), "container", effectiveRequests(c), c.GetLimits())
	}
	if len(pod.GetRequests())+len(pod.GetLimits()) > 0 {
		add("", "whole pod", pod.GetRequests(), pod.GetLimits())
	}
	if len(pod.GetOverhead()) > 0 {
		add("", "overhead", pod.GetOverhead(), nil)
	}
	return t
}

// effectiveRequests returns a container's requests. A resource that has only a limit is requested at that limit.
func effectiveRequests(c *headroomv1.ContainerSpec) map[string]string {
	requests := map[string]string{}
	maps.Copy(requests, c.GetLimits())
	maps.Copy(requests, c.GetRequests())
	return requests
}
