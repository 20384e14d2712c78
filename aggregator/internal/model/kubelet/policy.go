package kubelet

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// defaultMaxNUMANodes is the default of max-allowable-numa-nodes.
const defaultMaxNUMANodes = 8

// configure sets up the resource managers, and adds a limitation for each setting that the model does not know.
func (n *Node) configure(policy *headroomv1.KubeletPolicy) {
	n.configureTopology(policy)
	n.configureCPU(policy)
	switch name := policy.GetMemoryManagerPolicy(); name {
	case "None":
	case "Static":
		n.memory = &memory.Manager{Nodes: n.topology.Nodes}
	default:
		n.addUnmodelled(amount.Memory, "Memory Manager policy", name)
	}
	n.configureGates(policy.GetFeatureGates())
}

// CheckOptions fails on an option of the Topology or CPU Manager that is not modelled.
func CheckOptions(policy *headroomv1.KubeletPolicy) error {
	var n Node
	n.configure(&headroomv1.KubeletPolicy{
		TopologyManagerPolicy:  string(topology.Restricted),
		TopologyManagerScope:   "pod",
		CpuManagerPolicy:       "static",
		MemoryManagerPolicy:    "None",
		TopologyManagerOptions: policy.GetTopologyManagerOptions(),
		CpuManagerOptions:      policy.GetCpuManagerOptions(),
	})
	for _, limitation := range n.limitations {
		if limitation.Cause == notModelled {
			return errors.New(limitation.Message)
		}
	}
	return nil
}

func (n *Node) addUnmodelled(resource, what, name string) {
	n.addLimitation(resource, notModelled, "%s %q is not modelled", what, name)
}

func (n *Node) configureTopology(policy *headroomv1.KubeletPolicy) {
	n.topology.Policy = topology.Policy(policy.GetTopologyManagerPolicy())
	switch n.topology.Policy {
	case topology.None:
		return
	case topology.BestEffort, topology.Restricted, topology.SingleNUMA:
	default:
		n.addUnmodelled(anyResource, "Topology Manager policy", policy.GetTopologyManagerPolicy())
	}
	scope := policy.GetTopologyManagerScope()
	n.podScope = scope == "pod"
	if !n.podScope && scope != "container" {
		n.addUnmodelled(anyResource, "Topology Manager scope", scope)
	}
	n.configureTopologyOptions(policy.GetTopologyManagerOptions())
}

func (n *Node) configureTopologyOptions(options map[string]string) {
	maxNodes := defaultMaxNUMANodes
	for _, name := range slices.Sorted(maps.Keys(options)) {
		on, errBool := strconv.ParseBool(options[name])
		limit, errInt := strconv.Atoi(options[name])
		switch {
		case name == "max-allowable-numa-nodes" && errInt == nil:
			maxNodes = limit
		case name != "prefer-closest-numa-nodes" || errBool != nil:
			n.addUnmodelled(anyResource, "Topology Manager option", name+"="+options[name])
		case on && n.distances == nil:
			n.addLimitation(anyResource, stateUnknown, "%s is set, but the NUMA distances are unknown", name)
		case on:
			n.topology.Closest = n.distances
		}
	}
	if len(n.ids) > maxNodes {
		n.addLimitation(anyResource, policyUnknown,
			"no kubelet starts with %d NUMA nodes and max-allowable-numa-nodes at %d, so it must have another configuration",
			len(n.ids), maxNodes)
	}
}

func (n *Node) configureCPU(policy *headroomv1.KubeletPolicy) {
	if name := policy.GetCpuManagerPolicy(); name != "static" {
		if name != "none" {
			n.addUnmodelled(amount.CPU, "CPU Manager policy", name)
		}
		return
	}
	n.cpu = &cpu.Manager{Layout: n.layout}
	switches := map[string]*bool{
		"full-pcpus-only":                  &n.cpu.FullCores,
		"distribute-cpus-across-numa":      &n.cpu.AcrossNUMA,
		"distribute-cpus-across-cores":     &n.cpu.AcrossCores,
		"align-by-socket":                  &n.cpu.BySocket,
		"prefer-align-cpus-by-uncorecache": &n.cpu.ByCache,
		"strict-cpu-reservation":           new(bool), // This option changes the shared pool, but no grant.
	}
	options := policy.GetCpuManagerOptions()
	for _, name := range slices.Sorted(maps.Keys(options)) {
		on, err := strconv.ParseBool(options[name])
		if err != nil || switches[name] == nil {
			n.addUnmodelled(amount.CPU, "CPU Manager option", name+"="+options[name])
			continue
		}
		*switches[name] = on
	}
}

// A feature gate can affect admission only if admissionGate matches its name. Of those gates, the harmless ones either
// enable options that are checked by name, or govern pods that already run.
var (
	admissionGate    = regexp.MustCompile(`CPUManager|MemoryManager|TopologyManager|DevicePlugin|PodLevel|Sidecar|NUMA|^AllAlpha$`)
	harmlessGate     = regexp.MustCompile(`Policy(Alpha|Beta)?Options$|^InPlace|^DevicePluginCDIDevices$`)
	gatesOnByDefault = []string{"CPUManager", "MemoryManager", "TopologyManager", "DevicePlugins", "SidecarContainers"}
)

func (n *Node) configureGates(gates map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		on := gates[name]
		affectsAdmission := admissionGate.MatchString(name) && !harmlessGate.MatchString(name)
		switch {
		case name == "PodLevelResources":
			n.podLevelGate = &on
		case name == "PodLevelResourceManagers" && on:
			n.addUnmodelled(podLevelResources, "feature gate", name)
		case affectsAdmission && on != slices.Contains(gatesOnByDefault, name):
			n.addUnmodelled(anyResource, "feature gate", name+"="+strconv.FormatBool(on))
		}
	}
}
