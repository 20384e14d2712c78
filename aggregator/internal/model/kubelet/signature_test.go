package kubelet_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

func TestSignatureTellsApartNodesThatDecideDifferently(t *testing.T) {
	arriving := nodeRunning(t)
	arriving.Node = arriving.WithPendingChanges(arriving.setting.KubeletVersion, []kubelet.Arrival{{Pod: podOf(2, 0)}}, nil)
	empty := nodeRunning(t)
	for name, test := range map[string]struct {
		node  modelledNode
		equal bool
	}{
		"another empty node":  {nodeRunning(t), true},
		"a pod runs":          {nodeRunning(t, sample.Pod{CPUs: 2}), false},
		"a pod is on its way": {arriving, false},
	} {
		expect(t, name, test.node.Signature(test.node.setting) == empty.Signature(empty.setting), test.equal)
	}
	expect(t, "keys of equal pods", podOf(2, 1).Key(), podOf(2, 0).Adding([]amount.Map{{sample.GPU: 1}}).Key())
	expect(t, "keys of different pods are equal", podOf(2, 1).Key() == podOf(2, 0).Key(), false)
}

func TestGrantsAreRenamedForANodeWithTheSameSignature(t *testing.T) {
	node := nodeRunning(t)
	description := node.Description()
	description.Slots = slices.Clone(description.Slots)
	for i := range description.Slots {
		description.Slots[i].ID = fmt.Sprint("other", i)
	}
	grants := node.admit(podOf(8, 1)).Grants
	renamed := kubelet.New(description).Renamed(grants, node.Node)
	expect(t, "the other node's GPU", renamed[0].Devices[0].Slots[0].ID, "other1")
	expect(t, "this node's GPU", grants[0].Devices[0].Slots[0].ID, "gpu1")
}

func TestNodesWithEnoughOnTheSameNUMANodesShareAnAnswer(t *testing.T) {
	answers := kubelet.NewAnswerCache[string](podOf(4, 1))
	for _, step := range []struct {
		name          string
		usedCPUs      int
		wantVerdictOf string
	}{
		{"6 and 8 free", 0, "6 and 8 free"},
		{"4 and 8 free", 2, "6 and 8 free"},
		{"2 and 8 free", 4, "2 and 8 free"},
		{"0 and 8 free", 6, "2 and 8 free"},
		{"6 and 0 free", 8, "6 and 0 free"},
	} {
		node := nodeRunning(t)
		description := node.Description()
		if step.usedCPUs > 0 {
			granted := node.admit(podOf(step.usedCPUs, 0)).Grants[0].CPUs
			description.FreeCPUs = new(description.FreeCPUs.Minus(granted))
		}
		free := kubelet.New(description).NUMAFree(node.setting)
		compute := func() string { return step.name }
		expect(t, step.name+": verdict", answers.Answer(&free, compute), step.wantVerdictOf)
	}
}
