package whatif_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// poolOf returns the nodes n0, n1 and so on of the rack "pool", each with one replica of so many CPUs.
func poolOf(cpus ...int) (nodes []node) {
	for i, size := range cpus {
		nodes = append(nodes, nodeIn("pool", fmt.Sprint("n", i), replica(fmt.Sprint("p", i), size)))
	}
	return nodes
}

func withLabels(n node, keys ...string) node {
	for _, key := range keys {
		n.NodeBuilder = n.Label(key, "true")
	}
	return n
}

// onlyFor returns a node of the rack "pool" that has a label, and runs a large pod that selects the label.
func onlyFor(label string) node {
	pod := scenario.Pod(label).CPUs(12).With(fmt.Sprintf(`node_selector {key: %q value: "true"}`, label))
	return withLabels(nodeIn("pool", "for-"+label, ofDeployment(pod)), label)
}

func TestBatches(t *testing.T) {
	onSSD := func(name string) *model.Pod {
		return ofDeployment(scenario.Pod(name).CPUs(12).With(`node_selector {key: "ssd" value: "true"} tolerations {key: "ssd" operator: "Exists"}`))
	}
	onlyForSSD := func(n node) node {
		n.NodeBuilder = n.Taint("ssd", corev1.TaintEffectNoSchedule)
		return n
	}
	for name, c := range map[string]struct {
		nodes       []node
		budgets     []int
		maxSize     int
		wantSizes   []int
		wantLeftOut []string
		wantVerdict reason.Verdict
	}{
		"all at once, if other nodes have room": {
			nodes:       append(poolOf(4, 4, 4), nodeIn("spare", "s")),
			wantSizes:   []int{3},
			wantVerdict: reason.Fits,
		},
		"half at a time, if the pool is half full": {nodes: poolOf(8, 8, 8, 8, 8, 8), wantSizes: []int{3, 3}, wantVerdict: reason.Fits},
		"one at a time, if free totals are too scattered": {
			nodes:       append(poolOf(9, 9, 9), nodeIn("spare", "s")),
			wantSizes:   []int{1, 1, 1},
			wantVerdict: reason.Fits,
		},
		"within a budget": {
			nodes:       append(poolOf(1, 1, 1, 1), nodeIn("spare", "s0"), nodeIn("spare", "s1"), nodeIn("spare", "s2"), nodeIn("spare", "s3")),
			budgets:     []int{2},
			wantSizes:   []int{2, 2},
			wantVerdict: reason.Fits,
		},
		"within the largest size": {
			nodes:       append(poolOf(1, 1, 1), nodeIn("spare", "s")),
			maxSize:     2,
			wantSizes:   []int{2, 1},
			wantVerdict: reason.Fits,
		},
		"a node that waits for its budget is drained alone": {
			nodes:       append(poolOf(1), nodeIn("pool", "two", replica("x", 1), replica("y", 1)), nodeIn("spare", "s")),
			budgets:     []int{1},
			wantSizes:   []int{1, 1},
			wantVerdict: reason.MayFail,
		},
		"a protected node is left out": {
			nodes:       append(poolOf(1, 1), nodeIn("pool", "kept", changed(replica("x", 1), protected))),
			wantSizes:   []int{2},
			wantLeftOut: []string{"kept"},
			wantVerdict: reason.NoFit,
		},
		"a full pool has no batch": {nodes: poolOf(9, 9), wantLeftOut: []string{"n0", "n1"}, wantVerdict: reason.NoFit},
		"a later batch cannot use the room that an earlier one has taken": {
			// Each pod has only the spare node to go to, and does not come back by itself.
			nodes:       []node{onlyFor("x"), onlyFor("y"), withLabels(nodeIn("spare", "s"), "x", "y")},
			wantSizes:   []int{1},
			wantLeftOut: []string{"for-y"},
			wantVerdict: reason.NoFit,
		},
		"a later batch uses the node that an earlier one has emptied": {
			// The node n0 cannot be drained now, since only the node "ssd" would have room for its pod.
			nodes:       append(poolOf(12), withLabels(nodeIn("pool", "ssd", onSSD("x")), "ssd"), withLabels(onlyForSSD(nodeIn("spare", "s")), "ssd")),
			wantSizes:   []int{1, 1},
			wantVerdict: reason.Fits,
		},
	} {
		t.Run(name, func(t *testing.T) {
			query := whatif.DrainQuery{Nodes: whatif.NodeSelection{Unit: "pool"}, Batches: true, MaxBatchSize: c.maxSize}
			check, err := whatif.CheckDrain(t.Context(), viewOf(withBudgets(cacheOf(c.nodes...), c.budgets)), query)
			if err != nil {
				t.Fatal(err)
			}
			var sizes []int
			covered := slices.Clone(check.LeftOut)
			for _, batch := range check.Batches {
				sizes = append(sizes, len(batch.Nodes))
				covered = append(covered, batch.Nodes...)
			}
			if !slices.Equal(sizes, c.wantSizes) || !slices.Equal(check.LeftOut, c.wantLeftOut) || check.Verdict != c.wantVerdict {
				t.Errorf("got the batches %v, without %v, and the verdict %d; want the sizes %v, without %v, and %d",
					check.Batches, check.LeftOut, check.Verdict, c.wantSizes, c.wantLeftOut, c.wantVerdict)
			}
			slices.Sort(covered)
			if !slices.Equal(covered, check.Nodes) {
				t.Errorf("the answer has the nodes %v, want each of %v once", covered, check.Nodes)
			}
		})
	}
}
