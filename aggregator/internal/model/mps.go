package model

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

const (
	nvidiaPrefix = "nvidia.com/"
	// sharedSuffix ends the name of a resource that NVIDIA's device plugin has renamed because it is shared.
	sharedSuffix = ".shared"
	// strategySuffix follows a resource's name in the node label that says how the resource is shared.
	strategySuffix = ".sharing-strategy"
	// mpsLabel has the value "true" on each node that runs NVIDIA's MPS daemon.
	mpsLabel = "nvidia.com/mps.capable"
)

// mpsResources returns the node's resources that NVIDIA's device plugin shares, or may share, by MPS.
func (f *Facts) mpsResources() []string {
	var resources []string
	for _, total := range f.Setting.Totals {
		if strings.HasPrefix(total.Resource, nvidiaPrefix) && f.mayUseMPS(total.Resource) {
			resources = append(resources, total.Resource)
		}
	}
	return resources
}

func (f *Facts) mayUseMPS(resource string) bool {
	if f.Allocatable[resource+sharedSuffix] > 0 {
		return false // The shared devices are under the other name.
	}
	if strategy, labelled := f.Labels[strings.TrimSuffix(resource, sharedSuffix)+strategySuffix]; labelled {
		return strategy == "mps"
	}
	if f.ObjectKnown {
		return f.Labels[mpsLabel] == "true"
	}
	// Without the node's labels, the slots of MPS look the same as those of time slicing.
	return slices.ContainsFunc(f.unreserved, func(item class.Item) bool {
		return item.Resource == resource && isDescribedPluginDevice(&item) && item.Units > 1
	})
}
