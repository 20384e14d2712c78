package admission

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// applyNetworks gives the pod what the network resources injector gives it for its Multus networks:
// one device for each attachment to a network that names a resource, and the networks' node selectors.
func (a *admitter) applyNetworks() {
	attachments := map[corev1.ResourceName]int64{}
	for _, network := range a.spec.Networks {
		definition := a.networkDefinition(network)
		if definition == nil {
			continue
		}
		if definition.Resource != "" {
			attachments[corev1.ResourceName(definition.Resource)]++
		}
		if definition.NodeSelector != nil {
			a.spec.NodeSelector = labels.Merge(a.spec.NodeSelector, definition.NodeSelector)
		}
	}
	for name, count := range attachments {
		if !asksFor(a.spec.Containers, name) {
			a.addToFirstContainer(name, count)
		}
	}
}

// networkDefinition returns the definition of a network. If there is none, it notes a refusal or a doubt and returns nil.
func (a *admitter) networkDefinition(network string) *kubeobject.NetworkAttachmentDefinition {
	namespace, name, hasNamespace := strings.Cut(network, "/")
	if !hasNamespace {
		namespace = a.spec.NamespaceOrDefault()
		name = network
	}
	return kubeobject.Require[*kubeobject.NetworkAttachmentDefinition](&a.Lookup, namespace, name)
}

func asksFor(containers []model.ContainerSpec, name corev1.ResourceName) bool {
	return slices.ContainsFunc(containers, func(c model.ContainerSpec) bool {
		_, hasRequest := c.Requests[name]
		_, hasLimit := c.Limits[name]
		return hasRequest || hasLimit
	})
}

func (a *admitter) addToFirstContainer(name corev1.ResourceName, count int64) {
	first := len(a.spec.InitContainers)
	a.spec = *a.spec.WithContainers(func(i int, c model.ContainerSpec) model.ContainerSpec {
		if i != first {
			return c
		}
		// A limit without a request is the request too.
		limits := corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}
		maps.Copy(limits, c.Limits)
		c.Limits = limits
		return c
	})
}
