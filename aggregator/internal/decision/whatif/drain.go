package whatif

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// DrainQuery asks about taking some nodes out of service.
type DrainQuery struct {
	Nodes NodeSelection
	// Outage says that the nodes are lost without a drain.
	Outage bool
	// Batches asks to divide the nodes into batches. MaxBatchSize is 0 for no limit.
	Batches      bool
	MaxBatchSize int
	Permissions  Permissions
}

// DrainCheck is what a drain or an outage would do.
type DrainCheck struct {
	Verdict  reason.Verdict
	Nodes    []string
	Findings []reason.DrainFinding
	// Moves has every pod that must leave. Rejections says why nodes refuse the first pod that has no place.
	// Both are empty if the query asks for batches.
	Moves      []Move
	Rejections []placement.Rejection
	// Batches is in the order in which to drain them. LeftOut names the nodes that are not safe to drain even alone.
	Batches  []Batch
	LeftOut  []string
	Warnings []reason.Warning
}

func (q DrainQuery) check() error {
	switch {
	case q.Nodes.isEmpty():
		return badInputf("nodes: give names, a labelSelector or a unit")
	case q.Outage && q.Batches:
		return badInputf("batches: an outage cannot be divided into batches")
	case q.MaxBatchSize < 0:
		return badInputf("maxBatchSize: %d is below zero", q.MaxBatchSize)
	case q.MaxBatchSize > 0 && !q.Batches:
		return badInputf("maxBatchSize: it needs batches")
	}
	return nil
}

// CheckDrain says what would block the drain of some nodes, what would be lost, and where each pod would go.
func CheckDrain(ctx context.Context, fleet placement.Fleet, query DrainQuery) (*DrainCheck, error) {
	if err := query.check(); err != nil {
		return nil, err
	}
	nodes, err := selectNodes(fleet.Snapshot, query.Nodes)
	if err != nil {
		return nil, badInputf("nodes: %w", err)
	}
	check := &DrainCheck{Nodes: namesOf(nodes), Warnings: staleNodeWarnings(fleet)}
	if !query.Outage {
		check.Warnings = append(check.Warnings, budgetWarnings(fleet)...)
	}
	found := newFindings()
	if query.Batches {
		check.Batches, check.LeftOut, err = planBatches(ctx, fleet, nodes, query, found)
	} else {
		err = check.takeOutAtOnce(ctx, fleet, nodes, query, found)
	}
	if err != nil {
		return nil, err
	}
	check.Findings = found.list()
	check.Verdict = found.verdict()
	return check, nil
}

// takeOutAtOnce fills in the answer for nodes that all leave service at the same time.
func (c *DrainCheck) takeOutAtOnce(ctx context.Context, fleet placement.Fleet, nodes []*model.Node, query DrainQuery, found *findings) error {
	inspector := newInspector(fleet, query.Permissions)
	remaining := fleet
	if query.Outage {
		inspector.inspectOutage(nodes, found)
		remaining.Snapshot = withoutNodes(fleet.Snapshot, nodes)
	} else {
		inspector.inspectDrain(nodes, found)
		remaining = withDrainedNodes(fleet, nodes)
	}
	leaving := leavingPods(nodes...)
	moved, err := newRelocator(fleet).place(ctx, remaining, podsThatRestart(leaving), c.Nodes, placement.Options{})
	if err != nil {
		return err
	}
	moved.addFindings(found)
	for _, pod := range leaving {
		c.Moves = append(c.Moves, moved.moveOf(pod))
	}
	if moved.advice.Unplaced > 0 {
		c.Rejections = moved.advice.Rejections
	}
	c.Warnings = append(c.Warnings, moved.advice.Warnings...)
	return nil
}

// podsThatRestart returns those of some pods that a controller would start again, or may.
func podsThatRestart(pods []runningPod) []runningPod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod runningPod) bool { return pod.Disruption.Known && pod.Workload == "" })
}
