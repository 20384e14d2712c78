package kubelet

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// ActivePodsGate keeps pods that have ended out of the PodResources list.
const ActivePodsGate = "KubeletPodResourcesListUseActivePods"

// A feature gate can affect admission only if admissionGate matches its name. Of those gates, the harmless ones either
// enable options that are checked by name, or govern pods that already run.
var (
	admissionGate    = regexp.MustCompile(`CPUManager|MemoryManager|TopologyManager|DevicePlugin|PodLevel|Sidecar|NUMA|^AllAlpha$`)
	harmlessGate     = regexp.MustCompile(`Policy(Alpha|Beta)?Options$|^InPlace|^DevicePluginCDIDevices$`)
	gatesOnByDefault = []string{
		"CPUManager", "MemoryManager", "TopologyManager", "DevicePlugins", "SidecarContainers",
		"PodLevelResources", "PodLevelResourcesFixDefaulting", "PodLevelResourcesFixKubeletQOSClass",
	}
)

func affectsAdmission(gate string) bool {
	return admissionGate.MatchString(gate) && !harmlessGate.MatchString(gate)
}

// RelevantGates returns the gates that the model reads. From Kubernetes 1.37, /configz lists some 200 others too.
func RelevantGates(gates map[string]bool) map[string]bool {
	var relevant map[string]bool
	for name, on := range gates {
		if name != ActivePodsGate && !affectsAdmission(name) {
			continue
		}
		if relevant == nil {
			relevant = map[string]bool{}
		}
		relevant[name] = on
	}
	return relevant
}

// configureGates adds a limitation for each gate that is not at its default, unless the model knows what the gate does.
func (m *Machine) configureGates(gates map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		on := gates[name]
		isAtDefault := on == slices.Contains(gatesOnByDefault, name)
		setting := name + "=" + strconv.FormatBool(on)
		switch {
		case isAtDefault || !affectsAdmission(name):
		case name == "PodLevelResources":
			m.podLevelIsOff = true
		case name == "PodLevelResourceManagers":
			m.podLevelManagers = true
		case strings.HasPrefix(name, "PodLevel"):
			m.addUnmodelled(podLevelResources, reason.FeatureGate, setting)
		default:
			m.addUnmodelled(anyResource, reason.FeatureGate, setting)
		}
	}
}
