package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/vgpu"
)

// applyHAMiDefaults gives one card to each container that asks HAMi only for memory or cores, as HAMi's webhook does.
func (a *admitter) applyHAMiDefaults() {
	if !slices.ContainsFunc(a.spec.Containers, lacksCardCount) {
		return
	}
	a.spec = *a.spec.WithContainers(func(_ int, c model.ContainerSpec) model.ContainerSpec {
		if lacksCardCount(c) {
			c.Limits = maps.Clone(c.Limits)
			c.Limits[corev1.ResourceName(vgpu.HAMi.Cards)] = *resource.NewQuantity(1, resource.DecimalSI)
		}
		return c
	})
}

func lacksCardCount(c model.ContainerSpec) bool {
	hasLimit := func(name string) bool {
		_, found := c.Limits[corev1.ResourceName(name)]
		return found
	}
	asksForPart := slices.ContainsFunc([]string{vgpu.HAMi.MemoryMiB, vgpu.HAMi.MemoryPercent, vgpu.HAMi.Cores}, hasLimit)
	if !asksForPart || hasLimit(vgpu.HAMi.Cards) {
		return false
	}
	// A class may stand for the number of GPUs.
	for name := range c.Limits {
		if amount.IsClass(string(name)) {
			return false
		}
	}
	return true
}
