package aggregator

import (
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ReplaceSnapshot is AddSnapshot for a node that may have been added before.
// It leaves in place what an exporter has reported.
func (a *Aggregator) ReplaceSnapshot(snapshot *headroomv1.NodeSnapshot) error {
	report, err := fleet.NewReport(snapshot)
	if err == nil {
		err = a.service.Fleet.SetReport(report, 0, time.Time{})
	}
	if err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("node %.253q: %w", snapshot.GetName(), err))
	}
	return nil
}
