package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// topologyFor returns the topology that a gang names, or else the first one that has every level and figure that the gang asks for.
func topologyFor(spec *workload.Gang, all []*network.Topology) (*network.Topology, error) {
	if spec.Topology != "" {
		named, err := topologyNamed(spec.Topology, all)
		if err != nil {
			return nil, err
		}
		all = []*network.Topology{named}
	}
	suitable, err := withLevelsOf(spec, all)
	if err != nil {
		return nil, err
	}
	// A topology that lists its nodes by name may have only some of the fleet.
	withRunning := slices.DeleteFunc(slices.Clone(suitable), func(t *network.Topology) bool { return lacksRunningMember(t, spec) })
	if len(withRunning) > 0 {
		suitable = withRunning
	}
	for _, topology := range suitable {
		if hasFiguresFor(topology, spec) {
			return topology, nil
		}
	}
	return suitable[0], nil
}

// withoutMissingTiers returns a gang without the tiers of Volcano that it names, if the fleet has no HyperNodes. A required tier becomes a doubt.
func withoutMissingTiers(spec *workload.Gang, all []*network.Topology) *workload.Gang {
	isMissing := func(level string) bool {
		return network.IsTier(level) && !slices.ContainsFunc(all, func(t *network.Topology) bool { return t.HasLevel(level) })
	}
	sliceIsMissing := func(slice workload.Slice) bool { return isMissing(slice.Level) }
	requiresOne := isMissing(spec.RequiredLevel) || isMissing(spec.Group.RequiredLevel) || slices.ContainsFunc(spec.Slices, sliceIsMissing)
	prefersOne := isMissing(spec.PreferredLevel) || isMissing(spec.Group.PreferredLevel)
	namesOne := requiresOne || prefersOne
	hasHyperNodes := slices.ContainsFunc(all, func(t *network.Topology) bool { return t.Name == network.HyperNodeTopology })
	if !namesOne || hasHyperNodes || spec.Topology != "" {
		return spec
	}
	without := *spec
	for _, level := range []*string{&without.RequiredLevel, &without.PreferredLevel, &without.Group.RequiredLevel, &without.Group.PreferredLevel} {
		if isMissing(*level) {
			*level = ""
		}
	}
	without.Slices = slices.DeleteFunc(slices.Clone(spec.Slices), sliceIsMissing)
	if requiresOne {
		without.Workers = new(*spec.Workers)
		without.Workers.UnevaluatedHardRules = append(slices.Clip(spec.Workers.UnevaluatedHardRules), "a required tier, since no HyperNode is known")
	}
	return &without
}

func topologyNamed(name string, all []*network.Topology) (*network.Topology, error) {
	var names []string
	for _, topology := range all {
		if topology.Name == name {
			return topology, nil
		}
		names = append(names, topology.Name)
	}
	return nil, fmt.Errorf("topology: there is none named %.253q; the fleet has %s", name, strings.Join(names, ", "))
}

// withLevelsOf returns the topologies that have every level that a gang names. It is an error if none has.
func withLevelsOf(spec *workload.Gang, all []*network.Topology) ([]*network.Topology, error) {
	suitable := slices.Clone(all)
	for _, level := range levelsNamed(spec) {
		hasLevel := func(t *network.Topology) bool { return t.HasLevel(level.name) }
		suitable = slices.DeleteFunc(suitable, func(t *network.Topology) bool { return !hasLevel(t) })
		if len(suitable) > 0 {
			continue
		}
		if slices.ContainsFunc(all, hasLevel) {
			const format = "%s: no topology has %.80q beside the gang's other levels; the levels are %s"
			return nil, fmt.Errorf(format, level.field, level.name, describeLevels(all))
		}
		return nil, fmt.Errorf("%s: there is no level %.80q; the levels are %s", level.field, level.name, describeLevels(all))
	}
	return suitable, nil
}

func lacksRunningMember(topology *network.Topology, spec *workload.Gang) bool {
	if topology.Paths == nil {
		return false
	}
	return slices.ContainsFunc(spec.Running, func(member workload.RunningMember) bool {
		_, found := topology.Paths[member.Node]
		return !found
	})
}

// hasFiguresFor reports whether some level of a topology gives the latency and the bandwidth that a gang has limits on.
func hasFiguresFor(topology *network.Topology, spec *workload.Gang) bool {
	return slices.ContainsFunc(topology.Levels, func(level network.Level) bool {
		lacksLatency := spec.MaxLatency != "" && level.Latency <= 0
		lacksBandwidth := spec.MinBandwidth != "" && level.Bandwidth <= 0
		return !lacksLatency && !lacksBandwidth
	})
}

// namedLevel is a level's name, and the field of the gang that has it.
type namedLevel struct{ field, name string }

func levelsNamed(spec *workload.Gang) []namedLevel {
	var levels []namedLevel
	if spec.RequiredLevel != "" {
		levels = append(levels, namedLevel{field: "requiredLevel", name: spec.RequiredLevel})
	}
	if spec.PreferredLevel != "" {
		levels = append(levels, namedLevel{field: "preferredLevel", name: spec.PreferredLevel})
	}
	for i, constraint := range spec.Constraints {
		levels = append(levels, namedLevel{field: fmt.Sprintf("constraints[%d].level", i), name: constraint.Level})
	}
	for i, slice := range spec.Slices {
		levels = append(levels, namedLevel{field: fmt.Sprintf("slices[%d].level", i), name: slice.Level})
	}
	return levels
}

func describeLevels(topologies []*network.Topology) string {
	parts := make([]string, len(topologies))
	for i, t := range topologies {
		parts[i] = fmt.Sprintf("%s in topology %s", strings.Join(t.LevelNames(), ", "), t.Name)
	}
	return strings.Join(parts, "; ")
}
