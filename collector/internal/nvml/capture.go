package nvml

import (
	"slices"

	"github.com/headroom/headroom/collector/internal/source"
)

// Captured returns the GPUs as a capture keeps them.
func Captured(gpus []GPU, rename source.Rename) []GPU {
	kept := slices.Clone(gpus)
	for i := range kept {
		gpu := &kept[i]
		gpu.UUID = rename.Words(gpu.UUID)
		gpu.PCIAddress = rename.Words(gpu.PCIAddress)
		gpu.Model = rename.Words(gpu.Model)
		gpu.ComputeCapability = rename.Words(gpu.ComputeCapability)
		gpu.NVLinkPeers = rename.WordsOfEach(gpu.NVLinkPeers)
		gpu.Clique = rename.Words(gpu.Clique)
		gpu.MIG = slices.Clone(gpu.MIG)
		for j := range gpu.MIG {
			instance := &gpu.MIG[j]
			instance.UUID = rename.Words(instance.UUID)
			instance.Profile = rename.Words(instance.Profile)
		}
	}
	return kept
}
