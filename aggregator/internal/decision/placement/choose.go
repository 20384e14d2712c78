package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Choice is where one pod goes.
type Choice struct {
	// Placement lacks its claim manifest.
	Placement *headroomv1.Placement
	Pod       *workload.PodSet
	nodefit.Decision
}

// Held returns the devices that no kubelet keeps track of.
func (c *Choice) Held() (devices []model.HeldDevice) {
	for _, allocation := range c.Allocations {
		if allocation.Want != nil && allocation.Item.Origin != class.Plugin {
			devices = append(devices, heldDevice(allocation))
		}
	}
	return devices
}

// Chooser places pod after pod on one fleet. It is not safe for concurrent use. The zero value is ready.
type Chooser struct {
	free   index.FreeTable
	scores map[freeKey]float64
}

// Choose returns the place that Advise gives the request's first pod, or nil if
// it has none. It is quicker, because it gives no reasons. It fails only when ctx ends.
func (c *Chooser) Choose(ctx context.Context, r *Request) (*Choice, error) {
	pod := r.pods[0]
	scan := &nodeScan{planner: newPlanner(r), pod: pod, limit: 1}
	if scan.canShareDecisions(pod) {
		scan.shared = newSharedDecisions(pod, newShapeDecisions(shapeKey{}))
	}
	rows := r.rows()
	if c.scores == nil {
		c.scores = map[freeKey]float64{}
	}
	if predictor := newScorePredictor(scan, c.scores); predictor != nil {
		var selectors *model.Selectors
		if r.mix != nil {
			selectors = r.mix.Selectors
		}
		c.free.Update(r.fleet.Index, selectors)
		rows = predictor.shortlist(c.free.Rows())
	}
	if err := scan.run(ctx, rows); err != nil {
		return nil, err
	}
	chosen, err := scan.takeBest(ctx)
	if chosen == nil {
		return nil, err
	}
	chosen.Doubt(pod.unevaluated...)
	if scan.aborts != nil {
		chosen.Doubt(*scan.aborts)
	}
	placement := scan.placed(assignment{evaluation: chosen, pod: pod, podName: pod.Name}, chosen.Allocations)
	return &Choice{Placement: placement, Pod: pod.PodSet, Decision: chosen.Decision}, ctx.Err()
}
