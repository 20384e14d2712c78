package kube

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// restore adds a node from a NodeState, as nodereport.State writes it. Its errors begin with the field.
func restore(state *headroomv1.NodeState, into cache.Writer) error {
	name := state.GetName()
	if err := model.CheckName(name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	if err := restoreSnapshot(state, into); err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	if state.GetScheduling() != nil {
		object, err := nodereport.ParseObject(state)
		if err != nil {
			return err
		}
		if err := into.SetObject(name, object); err != nil {
			return fmt.Errorf("name: %w", err)
		}
	}
	if len(state.GetPods()) > model.MaxPods {
		return fmt.Errorf("pods: past the limit of %d for one node", model.MaxPods)
	}
	for i, bound := range state.GetPods() {
		bound.Spec = cmp.Or(bound.GetSpec(), &headroomv1.PodSpec{})
		if err := manifest.CheckPod(bound.GetSpec()); err != nil {
			return fmt.Errorf("pods[%d].%w", i, err)
		}
		pod, err := nodereport.ParseBoundPod(bound)
		if err != nil {
			return fmt.Errorf("pods[%d].%w", i, err)
		}
		into.SetPod(name, *pod, time.Time{})
	}
	return nil
}

func restoreSnapshot(state *headroomv1.NodeState, into cache.Writer) error {
	snapshot := state.GetSnapshot()
	switch {
	case snapshot == nil:
		return nil
	case snapshot.GetName() != state.GetName():
		return fmt.Errorf("it is that of %.60q", snapshot.GetName())
	case state.GetFingerprint() != nil:
		totals, err := nodereport.NUMATotals(snapshot, state.GetFingerprint())
		if err != nil {
			return err
		}
		return into.SetNUMATotals(state.GetName(), totals)
	default:
		received, err := nodereport.Check(proto.CloneOf(snapshot))
		if err != nil {
			return err
		}
		return into.AddCapture(received.Report)
	}
}
