package model

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// PluginState says whether the API server runs the admission plugin ExtendedResourceToleration,
// which gives a pod a toleration for each extended resource that the pod requests.
type PluginState uint8

// The plugin is off unless the cluster's administrator or provider turns it on.
const (
	PluginUnknown PluginState = iota
	PluginOn
	PluginOff
)

// QueueLabel names the Kueue queue of a pod or a workload.
const QueueLabel = "kueue.x-k8s.io/queue-name"

// managedNodeLabels mark the nodes of AKS and EKS, whose API servers run the plugin.
var managedNodeLabels = []string{"kubernetes.azure.com/cluster", "eks.amazonaws.com/nodegroup", "eks.amazonaws.com/compute-type"}

// ShowsTolerationPlugin reports whether the node or one of its pods shows the plugin to be in a state.
func (f *Facts) ShowsTolerationPlugin(state PluginState) bool {
	if state == PluginOn && isManaged(f) {
		return true
	}
	return slices.ContainsFunc(f.Pods, func(pod *Pod) bool { return pod.tolerationPlugin == state })
}

// isManaged reports whether a node belongs to GKE, AKS or EKS.
func isManaged(node *Facts) bool {
	if strings.Contains(node.KubeletVersion, "-gke.") && node.Labels["cloud.google.com/gke-nodepool"] != "" {
		return true
	}
	return slices.ContainsFunc(managedNodeLabels, func(key string) bool { return node.Labels[key] != "" })
}

// tolerationPluginOf returns what one pod shows of the plugin.
//
// People write the same toleration by hand, so it proves nothing by itself. But the API server
// appends its default NoExecute tolerations first, so one that follows those is the plugin's,
// unless the pod's runtime class or queue may have added it.
func tolerationPluginOf(pod *Pod, spec *PodSpec) PluginState {
	if !spec.Created {
		return PluginUnknown
	}
	tolerations := spec.Tolerations
	notReady := indexOfToleration(tolerations, corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute)
	unreachable := indexOfToleration(tolerations, corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute)
	hasDefaults := notReady >= 0 && unreachable == notReady+1
	state := PluginUnknown
	for _, request := range pod.Requests {
		if !amount.IsExtended(request.Resource) || strings.Contains(request.Resource, corev1.ResourceDefaultNamespacePrefix) {
			continue
		}
		at := indexOfToleration(tolerations, request.Resource, corev1.TaintEffectNoSchedule)
		if at < 0 {
			return PluginOff
		}
		if hasDefaults && at > unreachable && spec.Labels[QueueLabel] == "" && spec.RuntimeClass == "" {
			state = PluginOn
		}
	}
	return state
}

func indexOfToleration(tolerations []corev1.Toleration, key string, effect corev1.TaintEffect) int {
	return slices.IndexFunc(tolerations, func(t corev1.Toleration) bool {
		return t.Key == key && t.Operator == corev1.TolerationOpExists && t.Effect == effect
	})
}
