package aggregator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/internal/when"
)

const maxGroupLabels = 8

// HistoryConfig says what history is kept. The zero value is valid.
type HistoryConfig struct {
	// KeepDetail is 30 days when zero, and KeepRollups two years.
	KeepDetail, KeepRollups time.Duration
	// GroupLabels are the node labels that rollups are grouped by. They are DefaultGroupLabels when nil.
	GroupLabels []string
}

// DefaultGroupLabels returns the labels that tell most fleets' types of node apart.
func DefaultGroupLabels() []string {
	return []string{"node.kubernetes.io/instance-type", "nvidia.com/gpu.product"}
}

func (c HistoryConfig) apply(k *service.Keeping) error {
	k.Detail, k.Rollups = cmp.Or(c.KeepDetail, 30*when.Day), cmp.Or(c.KeepRollups, max(c.KeepDetail, 730*when.Day))
	switch {
	case k.Detail < when.Day:
		return fmt.Errorf("detail must be kept for at least a day, and not for %v", k.Detail)
	case k.Rollups < k.Detail:
		return fmt.Errorf("rollups must be kept for at least as long as detail, %.0f days", k.Detail.Hours()/24)
	case len(c.GroupLabels) > maxGroupLabels:
		return fmt.Errorf("%d group labels are past the limit of %d", len(c.GroupLabels), maxGroupLabels)
	case c.GroupLabels != nil:
		k.GroupLabels = nil
	}
	for _, key := range c.GroupLabels {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("group label: %.253q cannot be the key of a label", key)
		}
		if !slices.Contains(k.GroupLabels, key) {
			k.GroupLabels = append(k.GroupLabels, key)
		}
	}
	return nil
}
