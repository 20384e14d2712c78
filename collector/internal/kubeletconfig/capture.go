package kubeletconfig

import "github.com/headroom/headroom/collector/internal/source"

// Captured returns the configuration as a capture keeps it.
func (c *Config) Captured(rename source.Rename) Config {
	kept := *c
	kept.Kind = "KubeletConfiguration"
	// A capture has the log folders in their usual place.
	kept.PodLogsDir = ""
	kept.TopologyManagerPolicyOptions = rename.NumbersOfMap(c.TopologyManagerPolicyOptions)
	kept.CPUManagerPolicyOptions = rename.NumbersOfMap(c.CPUManagerPolicyOptions)
	kept.FeatureGates = source.RenameMap(c.FeatureGates, func(gate string) string { return rename(source.FeatureGate, gate) }, nil)
	kept.SystemReserved = source.RenameMap(c.SystemReserved, rename.Words, nil)
	kept.KubeReserved = source.RenameMap(c.KubeReserved, rename.Words, nil)
	kept.EvictionHard = rename.NumbersOfMap(c.EvictionHard)
	return kept
}
