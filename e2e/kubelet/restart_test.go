//go:build kubelet

package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A kubelet that has just started lists no pods, though they run, and no devices until their plugins register.
func TestKubeletRestartNeverShowsTheNodeEmpty(t *testing.T) {
	f := startFleet(t)
	t.Run("with cluster access", func(t *testing.T) {
		t.Parallel()
		node := f.startNode(t, "restarted", twoNUMA, singleNUMA)
		f.testRestart(t, node, f.startExporter(t, node, clusterAccess(node)...))
	})
	t.Run("from the socket and files alone", func(t *testing.T) {
		t.Parallel()
		node := f.startNode(t, "restarted-bare", twoNUMA, singleNUMA)
		f.testRestart(t, node, f.startExporter(t, node))
	})
}

func (f *fleet) testRestart(t *testing.T, node *lab.Node, exporter *lab.Process) {
	// These leave 4 and 6 CPUs and a GPU on each NUMA node.
	admit(t, node, guaranteed(10, 3))
	admit(t, node, guaranteed(10, 3))
	before := f.awaitCaughtUp(t, node, exporter).Snapshot
	if held := cpuset.MustParse(before.Cpus.Exclusive).Len(); held != 20 || len(heldDevices(before)) != 6 {
		t.Fatalf("before the restart, %d CPUs and the devices %v are held", held, heldDevices(before))
	}

	ctx, stopLooking := context.WithCancel(t.Context())
	defer stopLooking()
	var lookout errgroup.Group
	looks := 0
	lookout.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			looks++
			if err := f.stillCrowded(t.Context(), node, before); err != nil {
				return err
			}
		}
		return nil
	})

	node.StopKubelet()
	programs.Eventually(t, func() error {
		seen, err := f.describe(t.Context(), node)
		if err == nil && len(seen.Summary.FailedSources) == 0 {
			return errors.New("the kubelet has stopped, and no source is reported as failed")
		}
		return err
	})
	check(t, node.StartKubelet(t.Context()))
	// The plugins stay away for long enough that the exporter reads the kubelet without them.
	time.Sleep(5 * time.Second)
	check(t, node.RegisterPlugins(t.Context()))
	f.awaitCaughtUp(t, node, exporter)
	stopLooking()
	check(t, lookout.Wait())
	t.Logf("looked %d times", looks)

	last := guaranteed(6, 1)
	f.awaitFit(t, node, last, headroomv1.Basis_BASIS_KUBELET)
	advice, err := f.advise(t.Context(), node, last)
	check(t, err)
	decision, err := node.Decide(t.Context(), last)
	check(t, err)
	for _, disagreement := range decision.Disagreements(advice) {
		t.Error("after the restart:", disagreement)
	}
}

// stillCrowded allows what was held to turn unknown, but never free.
func (f *fleet) stillCrowded(ctx context.Context, node *lab.Node, before *headroomv1.NodeSnapshot) error {
	seen, err := f.describe(ctx, node)
	if err != nil {
		return err
	}
	now := seen.Snapshot
	if now.Kubelet == nil {
		return errors.New("the node is shown as having no kubelet")
	}
	if now.Kubelet.PodsKnown && len(now.Pods) != len(before.Pods) {
		return fmt.Errorf("the node is shown as having %d pods", len(now.Pods))
	}
	offered := cpuset.MustParse(now.Cpus.Shared).Union(cpuset.MustParse(now.Kubelet.GetGrantableCpus()))
	if freed := offered.Intersect(cpuset.MustParse(before.Cpus.Exclusive)); !freed.IsEmpty() {
		return fmt.Errorf("CPUs %s are held, and shown as free", freed)
	}
	for _, device := range now.Devices {
		if device.State == headroomv1.DeviceState_DEVICE_STATE_FREE && slices.Contains(heldDevices(before), device.Id) {
			return fmt.Errorf("%s is held, and shown as free", device.Id)
		}
	}
	for i, account := range now.Memory {
		if account.SharedBytes > before.Memory[i].SharedBytes {
			return fmt.Errorf("pinned memory is shown as shared: %v", account)
		}
	}
	// This pod is within the node's totals, so only the kubelet's state can refuse it.
	advice, err := f.advise(ctx, node, guaranteed(8, 0))
	if advice.GetVerdict() == headroomv1.Verdict_VERDICT_FITS {
		return fmt.Errorf("a pod that no NUMA node has room for is said to fit: %v", advice)
	}
	return err
}

func heldDevices(snapshot *headroomv1.NodeSnapshot) (ids []string) {
	for _, device := range snapshot.Devices {
		if device.State == headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE {
			ids = append(ids, device.Id)
		}
	}
	return ids
}
