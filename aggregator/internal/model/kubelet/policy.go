package kubelet

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/topology"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Policy is the part of a kubelet's configuration that governs CPUs, memory and devices. Its values are the kubelet's own.
type Policy struct {
	TopologyPolicy  string
	TopologyScope   string
	TopologyOptions map[string]string
	CPUPolicy       string
	CPUOptions      map[string]string
	MemoryPolicy    string
	// FeatureGates has only the gates that the configuration sets.
	FeatureGates map[string]bool
}

// defaultMaxNUMANodes is the default of max-allowable-numa-nodes.
const defaultMaxNUMANodes = 8

// configure sets up the resource managers, and adds a limitation for each setting that the model does not know.
func (n *Node) configure(policy *Policy) {
	n.configureTopology(policy)
	n.configureCPU(policy)
	switch policy.MemoryPolicy {
	case "None":
	case "Static":
		n.memory = &memory.Manager{Nodes: n.topology.Nodes}
	default:
		n.addUnmodelled(amount.Memory, reason.MemoryManagerPolicy, policy.MemoryPolicy)
	}
	n.configureGates(policy.FeatureGates)
}

// UnmodelledOption returns the first of a policy's options for the Topology or CPU Manager that the model does not know.
func (p *Policy) UnmodelledOption() (_ reason.UnmodelledSetting, found bool) {
	var n Node
	n.configure(&Policy{
		TopologyPolicy:  string(topology.Restricted),
		TopologyScope:   "pod",
		TopologyOptions: p.TopologyOptions,
		CPUPolicy:       "static",
		CPUOptions:      p.CPUOptions,
		MemoryPolicy:    "None",
	})
	for _, limitation := range n.limitations {
		if option, isOption := limitation.doubt.(reason.UnmodelledSetting); isOption {
			return option, true
		}
	}
	return reason.UnmodelledSetting{}, false
}

func (n *Node) addUnmodelled(resource string, setting reason.Setting, value string) {
	n.addLimitation(resource, reason.UnmodelledSetting{Setting: setting, Value: value})
}

func (n *Node) configureTopology(policy *Policy) {
	n.topology.Policy = topology.Policy(policy.TopologyPolicy)
	switch n.topology.Policy {
	case topology.None:
		return
	case topology.BestEffort, topology.Restricted, topology.SingleNUMA:
	default:
		n.addUnmodelled(anyResource, reason.TopologyManagerPolicy, policy.TopologyPolicy)
	}
	scope := policy.TopologyScope
	n.podScope = scope == "pod"
	if !n.podScope && scope != "container" {
		n.addUnmodelled(anyResource, reason.TopologyManagerScope, scope)
	}
	n.configureTopologyOptions(policy.TopologyOptions)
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
			n.addUnmodelled(anyResource, reason.TopologyManagerOption, name+"="+options[name])
		case on && n.distances == nil:
			n.addLimitation(anyResource, reason.DistancesUnknown{Option: name})
		case on:
			n.topology.Closest = n.distances
		}
	}
	if len(n.ids) > maxNodes {
		n.addLimitation(anyResource, reason.PolicyImpossible{NUMANodes: len(n.ids), MaxAllowed: maxNodes})
	}
}

func (n *Node) configureCPU(policy *Policy) {
	if policy.CPUPolicy != "static" {
		if policy.CPUPolicy != "none" {
			n.addUnmodelled(amount.CPU, reason.CPUManagerPolicy, policy.CPUPolicy)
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
	options := policy.CPUOptions
	for _, name := range slices.Sorted(maps.Keys(options)) {
		on, err := strconv.ParseBool(options[name])
		if err != nil || switches[name] == nil {
			n.addUnmodelled(amount.CPU, reason.CPUManagerOption, name+"="+options[name])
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
			n.addUnmodelled(podLevelResources, reason.FeatureGate, name)
		case affectsAdmission && on != slices.Contains(gatesOnByDefault, name):
			n.addUnmodelled(anyResource, reason.FeatureGate, name+"="+strconv.FormatBool(on))
		}
	}
}
