//go:build bench

package fleet

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	queueCases = 5000
	// maxDoubted bounds the share of cases that Headroom may leave open, since a doubt never disagrees.
	maxDoubted = 0.1
)

// kueueOutcome is what peers/kueue/quota prints for one copy of a workload.
type kueueOutcome struct {
	Flavors           []string
	Borrows, Preempts bool
}

// flavorCounts counts workloads by their flavors, and notes the flavors in which any of them borrows.
type flavorCounts map[string]int

func (counts flavorCounts) add(flavors []string, borrows bool, workloads int) {
	if len(flavors) == 0 {
		return
	}
	counts[fmt.Sprint(flavors)] += workloads
	if borrows {
		counts[fmt.Sprint(flavors, " borrows")] = 1
	}
}

// manifest returns the case's workload as the user would apply it.
func (c *queueCase) manifest() fields {
	if c.Copies == 1 {
		return c.Workload
	}
	template := c.Workload["spec"].(fields)["podSets"].([]fields)[0]["template"]
	metadata := fields{"name": "new", "labels": fields{"kueue.x-k8s.io/queue-name": "team"}}
	return fields{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": fields{"replicas": c.Copies, "template": template}}
}

func (c *queueCase) askHeadroom(t *testing.T) []*headroomv1.QueueAdvice {
	t.Helper()
	localQueue := kueueObject("LocalQueue", "team", fields{"clusterQueue": "queue-0"})
	objects := slices.Concat(c.Nodes, c.Flavors, c.Cohorts, c.ClusterQueues, c.Admitted, []fields{c.Namespace, c.Topology, localQueue})
	fleet := aggregator.New(aggregator.Options{})
	_, err := fleet.AddObjects(bytes.NewReader(encode(t, fields{"apiVersion": "v1", "kind": "List", "items": objects})), "fleet")
	check(t, err)
	request, _, err := aggregator.ParseRequest(encode(t, c.manifest()), "workload")
	check(t, err)
	advice, err := fleet.Advice().Advise(t.Context(), request)
	check(t, err)
	return advice.GetQueues()
}

// isAdmitted reports whether Kueue gives the pods quota. In a topology-aware flavor, it does so only if they have a place.
func (c *queueCase) isAdmitted(queue *headroomv1.QueueAdvice) bool {
	isOwnTopologyFlavor := func(flavor fields) bool {
		name := flavor["metadata"].(fields)["name"].(string)
		return flavor["spec"].(fields)["topologyName"] != nil && slices.Contains(queue.GetFlavors(), name)
	}
	return queue.GetState() != headroomv1.QueueState_QUEUE_STATE_NO_PLACE || !slices.ContainsFunc(c.Flavors, isOwnTopologyFlavor)
}

func TestQueueDecisionsEqualKueues(t *testing.T) {
	var cases []*queueCase
	for seed := range uint64(queueCases) {
		cases = append(cases, newQueueCase(seed))
	}
	var outcomes [][]kueueOutcome
	runPeer(t, buildPeer(t, "kueue/quota"), cases, &outcomes)

	tally := map[string]int{}
	for seed, c := range cases {
		queues := c.askHeadroom(t)
		last := outcomes[seed][len(outcomes[seed])-1]
		if slices.ContainsFunc(queues, func(queue *headroomv1.QueueAdvice) bool { return len(queue.GetDoubts()) > 0 }) {
			tally["doubted"]++
			if last.Preempts {
				tally["doubted, and Kueue preempts"]++
			}
			continue
		}
		ours := flavorCounts{}
		for _, queue := range queues {
			tally[queue.GetState().String()]++
			if c.isAdmitted(queue) {
				ours.add(queue.GetFlavors(), queue.GetBorrows(), min(c.Copies, int(queue.GetPods())))
			}
		}
		theirs := flavorCounts{}
		for _, outcome := range outcomes[seed] {
			theirs.add(outcome.Flavors, outcome.Borrows, 1)
		}
		if last.Preempts || !maps.Equal(ours, theirs) {
			t.Errorf("seed %d: Headroom says %v, and Kueue %+v", seed, queues, outcomes[seed])
			continue
		}
		tally["agreed"]++
	}
	t.Logf("%d cases: %v", queueCases, tally)
	if tally["doubted"] > maxDoubted*queueCases {
		t.Error("too many cases are left open")
	}
}
