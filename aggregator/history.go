package aggregator

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/when"
)

const maxGroupLabels = 8

// HistoryConfig says what history is kept. Serve stores it in the database,
// where a field that is zero or nil leaves the stored value as it is.
type HistoryConfig struct {
	// KeepDetail is 30 days in a new database, and KeepRollups two years.
	KeepDetail, KeepRollups time.Duration
	// GroupLabels are the node labels that rollups are grouped by. They are DefaultGroupLabels in a new database.
	GroupLabels []string
}

// DefaultGroupLabels returns the labels that tell most fleets' types of node apart.
func DefaultGroupLabels() []string {
	return []string{"node.kubernetes.io/instance-type", "nvidia.com/gpu.product"}
}

func (c HistoryConfig) checked() (history.Settings, error) {
	settings := history.Settings{Detail: c.KeepDetail, Rollups: c.KeepRollups}
	switch {
	case c.KeepDetail != 0 && c.KeepDetail < when.Day:
		return settings, fmt.Errorf("detail must be kept for at least a day, and not for %v", c.KeepDetail)
	case c.KeepRollups != 0 && c.KeepRollups < c.KeepDetail:
		return settings, fmt.Errorf("rollups must be kept for at least as long as detail, %.0f days", c.KeepDetail.Hours()/24)
	case len(c.GroupLabels) > maxGroupLabels:
		return settings, fmt.Errorf("%d group labels are past the limit of %d", len(c.GroupLabels), maxGroupLabels)
	case c.GroupLabels != nil:
		settings.GroupLabels = []string{}
	}
	for _, key := range c.GroupLabels {
		if len(validation.IsQualifiedName(key)) > 0 {
			return settings, fmt.Errorf("group label: %.253q cannot be the key of a label", key)
		}
		if !slices.Contains(settings.GroupLabels, key) {
			settings.GroupLabels = append(settings.GroupLabels, key)
		}
	}
	return settings, nil
}
