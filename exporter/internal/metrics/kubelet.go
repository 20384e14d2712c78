package metrics

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/internal/cpuset"
)

var (
	kubeletSection = &section{title: "Kubelet"}

	kubeletInfo = kubeletSection.metric("headroom_kubelet_info",
		"The kubelet's version and policies. The config_source is configz, file, flags or unknown.",
		"version", "config_source", "topology_manager_policy", "topology_manager_scope", "cpu_manager_policy", "memory_manager_policy")
	kubeletOption = kubeletSection.metric("headroom_kubelet_policy_option_info",
		"One policy option of the cpu or topology manager.", "manager", "option", "value")
	kubeletFeature = kubeletSection.metric("headroom_kubelet_feature_enabled",
		"1 or 0 for each feature gate that the kubelet's configuration sets.", "feature")
	kubeletReserved = kubeletSection.metric("headroom_kubelet_reserved",
		"Resources that the kubelet's configuration reserves. The setting is systemReserved, kubeReserved or reservedSystemCPUs, "+
			"which overrides the CPUs of the other two.",
		"setting", "resource", "unit")
	kubeletEviction = kubeletSection.metric("headroom_kubelet_eviction_threshold",
		"A hard eviction threshold.", "signal", "unit")
	kubeletAllocatable = kubeletSection.metric("headroom_kubelet_allocatable",
		"The node's allocatable resources: the total that pods may request.", "resource", "unit")
	kubeletGrantable = kubeletSection.metric("headroom_kubelet_grantable_cpus",
		"CPUs that the static CPU Manager can still make exclusive. The topology policy may refuse a pod all the same.", "numa_node")
	kubeletHidden = kubeletSection.metric("headroom_kubelet_hidden_devices",
		"Unhealthy devices that count toward the node's capacity but that the kubelet no longer describes.", "resource")
	kubeletPods = kubeletSection.metric("headroom_kubelet_pods",
		"Live pods.")
)

func addKubelet(s *seriesSet, n node) {
	kubelet := n.Kubelet
	if kubelet == nil {
		return
	}
	policy := kubelet.Policy
	told := func(value string) string { return cmp.Or(value, unknown) }
	s.set(kubeletInfo, 1, told(kubelet.Version), told(policy.GetSource()), told(policy.GetTopologyManagerPolicy()),
		told(policy.GetTopologyManagerScope()), told(policy.GetCpuManagerPolicy()), told(policy.GetMemoryManagerPolicy()))
	for option, value := range sorted(policy.GetCpuManagerOptions()) {
		s.set(kubeletOption, 1, "cpu", option, value)
	}
	for option, value := range sorted(policy.GetTopologyManagerOptions()) {
		s.set(kubeletOption, 1, "topology", option, value)
	}
	for feature, enabled := range sorted(policy.GetFeatureGates()) {
		s.set(kubeletFeature, oneIf(enabled), feature)
	}

	addAmounts(s, kubeletReserved, policy.GetSystemReserved(), "systemReserved")
	addAmounts(s, kubeletReserved, policy.GetKubeReserved(), "kubeReserved")
	if cpus, err := cpuset.Parse(policy.GetReservedSystemCpus()); err == nil && !cpus.IsEmpty() {
		s.set(kubeletReserved, float64(cpus.Len()), "reservedSystemCPUs", "cpu", unitOf("cpu"))
	}
	addAmounts(s, kubeletEviction, policy.GetEvictionHard())
	addAmounts(s, kubeletAllocatable, kubelet.Allocatable)

	if kubelet.GrantableCpus != nil {
		countPerNUMA(s, n, kubeletGrantable, cpuset.MustParse(*kubelet.GrantableCpus))
	}
	for name, count := range sorted(kubelet.HiddenDevices) {
		s.set(kubeletHidden, float64(count), name)
	}
	if kubelet.PodsKnown {
		s.set(kubeletPods, float64(len(n.Pods)))
	}
}

// addAmounts appends each entry's name and unit to labels. It leaves out an
// amount that is neither a quantity nor a percentage.
func addAmounts(s *seriesSet, f *family, amounts map[string]string, labels ...string) {
	for name, text := range sorted(amounts) {
		if digits, isPercentage := strings.CutSuffix(text, "%"); isPercentage {
			if percent, err := strconv.ParseFloat(digits, 64); err == nil {
				s.set(f, percent/100, append(labels, name, "ratio")...)
			}
		} else if quantity, err := resource.ParseQuantity(text); err == nil {
			// The amount goes through decimal text, since AsApproximateFloat64 turns 700m into 0.7000000000000001.
			amount, _ := strconv.ParseFloat(quantity.AsDec().String(), 64)
			s.set(f, amount, append(labels, name, unitOf(name))...)
		}
	}
}

// unitOf uses kube-state-metrics' words, for a resource or an eviction signal.
func unitOf(name string) string {
	switch {
	case name == "cpu":
		return "core"
	case name == "memory", name == "ephemeral-storage", strings.HasPrefix(name, "hugepages-"),
		strings.HasSuffix(name, ".available") && name != "pid.available":
		return "byte"
	}
	return "integer"
}

func millis(text string) (thousandths int64, ok bool) {
	quantity, err := resource.ParseQuantity(text)
	return quantity.MilliValue(), err == nil
}

func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
