//go:build kubelet

package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/e2e/lab"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// awaitCaughtUp waits until the aggregator has heard of the node's latest change, and returns its view.
// It looks at which pods and devices there are, not at what advice makes of them.
func (f *fleet) awaitCaughtUp(t *testing.T, node *lab.Node, exporter *lab.Process) (seen *headroomv1.Node) {
	t.Helper()
	check(t, exporter.Await(t.Context(), "the aggregator to catch up", func(ctx context.Context) (err error) {
		seen, err = f.describe(ctx, node)
		if err != nil {
			return err
		}
		if !seen.Snapshot.GetKubelet().GetPodsKnown() || len(seen.Summary.FailedSources) > 0 {
			return fmt.Errorf("its pods are unknown, or a source fails: %v", seen.Snapshot.GetSources())
		}
		return errors.Join(hasPods(seen, node), hasFreedInitMemory(seen), hasHealthyDevices(seen, node))
	}))
	return seen
}

func hasPods(seen *headroomv1.Node, node *lab.Node) error {
	var got, want []string
	for _, pod := range seen.Snapshot.GetPods() {
		if pod.Admitting {
			return fmt.Errorf("the snapshot is from before the kubelet decided on %s", pod.Name)
		}
		got = append(got, pod.Name)
	}
	for _, pod := range node.Running() {
		want = append(want, pod.Name)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || int(seen.Summary.Pods) != len(want) {
		return fmt.Errorf("the snapshot has pods %v and the summary counts %d, but %v run", got, seen.Summary.Pods, want)
	}
	return nil
}

// hasFreedInitMemory tells a snapshot from before the last pod's containers started, which frees that memory.
func hasFreedInitMemory(seen *headroomv1.Node) error {
	for _, pod := range seen.Snapshot.GetPods() {
		for _, container := range pod.Containers {
			if container.Kind == headroomv1.ContainerKind_CONTAINER_KIND_INIT && len(container.Memory) > 0 {
				return fmt.Errorf("init container %s of %s is shown as still holding memory", container.Name, pod.Name)
			}
		}
	}
	return nil
}

func hasHealthyDevices(seen *headroomv1.Node, node *lab.Node) error {
	shownHealthy := map[string]bool{}
	for _, device := range seen.Snapshot.Devices {
		for _, slot := range device.Slots {
			shownHealthy[slot.Id] = slot.State == headroomv1.DeviceState_DEVICE_STATE_FREE || slot.State == headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
		}
	}
	unhealthy := node.Unhealthy()
	counts := map[string]int{}
	for _, device := range node.Recording().Devices {
		healthy := !slices.Contains(unhealthy, device.ID)
		if shownHealthy[device.ID] != healthy {
			return fmt.Errorf("%s is not shown with healthy=%t", device.ID, healthy)
		}
		if healthy {
			counts[device.Resource]++
		}
	}
	for resource, count := range counts {
		if allocatable := seen.Summary.Allocatable[resource]; allocatable != fmt.Sprint(count) {
			return fmt.Errorf("%q of %s are shown as allocatable, and %d are healthy", allocatable, resource, count)
		}
	}
	return nil
}
