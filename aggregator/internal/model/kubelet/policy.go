package kubelet

import (
	"maps"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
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
	// FeatureGates has only the gates that the configuration sets and that RelevantGates keeps.
	FeatureGates map[string]bool
}

// defaultMaxNUMANodes is the default of max-allowable-numa-nodes.
const defaultMaxNUMANodes = 8

// configure sets up the resource managers, and adds a limitation for each setting that the model does not know.
func (m *Machine) configure(policy *Policy) {
	m.configureTopology(policy)
	m.configureCPU(policy)
	switch policy.MemoryPolicy {
	case "None":
	case "Static":
		m.staticMemory = true
	default:
		m.addUnmodelled(amount.Memory, reason.MemoryManagerPolicy, policy.MemoryPolicy)
	}
	m.configureGates(policy.FeatureGates)
}

// UnmodelledOption returns the first of a policy's options for the Topology or CPU Manager that the model does not know.
func (p *Policy) UnmodelledOption() (_ reason.UnmodelledSetting, found bool) {
	var m Machine
	m.configure(&Policy{
		TopologyPolicy:  string(topology.Restricted),
		TopologyScope:   "pod",
		TopologyOptions: p.TopologyOptions,
		CPUPolicy:       "static",
		CPUOptions:      p.CPUOptions,
		MemoryPolicy:    "None",
	})
	for _, limitation := range m.lastingLimitations {
		if option, isOption := limitation.doubt.(reason.UnmodelledSetting); isOption {
			return option, true
		}
	}
	return reason.UnmodelledSetting{}, false
}

func (m *Machine) addUnmodelled(resource string, setting reason.Setting, value string) {
	m.addLastingLimitation(resource, reason.UnmodelledSetting{Setting: setting, Value: value})
}

func (m *Machine) configureTopology(policy *Policy) {
	m.topology.Policy = topology.Policy(policy.TopologyPolicy)
	switch m.topology.Policy {
	case topology.None:
		return
	case topology.BestEffort, topology.Restricted, topology.SingleNUMA:
	default:
		m.addUnmodelled(anyResource, reason.TopologyManagerPolicy, policy.TopologyPolicy)
	}
	scope := policy.TopologyScope
	m.podScope = scope == "pod"
	if !m.podScope && scope != "container" {
		m.addUnmodelled(anyResource, reason.TopologyManagerScope, scope)
	}
	m.configureTopologyOptions(policy.TopologyOptions)
}

func (m *Machine) configureTopologyOptions(options map[string]string) {
	maxNodes := defaultMaxNUMANodes
	for _, name := range slices.Sorted(maps.Keys(options)) {
		on, errBool := strconv.ParseBool(options[name])
		limit, errInt := strconv.Atoi(options[name])
		switch {
		case name == "max-allowable-numa-nodes" && errInt == nil:
			maxNodes = limit
		case name != "prefer-closest-numa-nodes" || errBool != nil:
			m.addUnmodelled(anyResource, reason.TopologyManagerOption, name+"="+options[name])
		case on && m.distances == nil:
			m.addLastingLimitation(anyResource, reason.DistancesUnknown{Option: name})
		case on:
			m.topology.Closest = m.distances
		}
	}
	if len(m.ids) > maxNodes {
		m.addLastingLimitation(anyResource, reason.PolicyImpossible{NUMANodes: len(m.ids), MaxAllowed: maxNodes})
	}
}

func (m *Machine) configureCPU(policy *Policy) {
	if policy.CPUPolicy != "static" {
		if policy.CPUPolicy != "none" {
			m.addUnmodelled(amount.CPU, reason.CPUManagerPolicy, policy.CPUPolicy)
		}
		return
	}
	m.cpuManager = &cpu.Manager{Layout: m.layout}
	switches := map[string]*bool{
		"full-pcpus-only":                  &m.cpuManager.FullCores,
		"distribute-cpus-across-numa":      &m.cpuManager.AcrossNUMA,
		"distribute-cpus-across-cores":     &m.cpuManager.AcrossCores,
		"align-by-socket":                  &m.cpuManager.BySocket,
		"prefer-align-cpus-by-uncorecache": &m.cpuManager.ByCache,
		"strict-cpu-reservation":           new(bool), // This option changes the shared pool, but no grant.
	}
	options := policy.CPUOptions
	for _, name := range slices.Sorted(maps.Keys(options)) {
		on, err := strconv.ParseBool(options[name])
		if err != nil || switches[name] == nil {
			m.addUnmodelled(amount.CPU, reason.CPUManagerOption, name+"="+options[name])
			continue
		}
		*switches[name] = on
	}
}
