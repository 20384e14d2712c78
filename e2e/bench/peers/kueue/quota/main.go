// Command quota gives workloads their flavors with Kueue's own code, for comparison.
//
//	quota FIXTURE
//
// The fixture is a list of cases. For each, it prints as JSON what becomes of each copy of the case's workload.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/scheduler/flavorassigner"
	"sigs.k8s.io/kueue/pkg/scheduler/preemption"
	"sigs.k8s.io/kueue/pkg/workload"
)

// maxAttempts ends the retries of a workload whose pod sets go round their flavors for ever.
const maxAttempts = 128

type testCase struct {
	Nodes         []*corev1.Node
	Namespace     *corev1.Namespace
	Topology      *kueue.Topology
	Flavors       []*kueue.ResourceFlavor
	Cohorts       []*kueue.Cohort
	ClusterQueues []*kueue.ClusterQueue
	Admitted      []*kueue.Workload
	// Workload is submitted to the first ClusterQueue, Copies times.
	Workload *kueue.Workload
	Copies   int
}

// outcome has no flavors for a workload that waits.
type outcome struct {
	Flavors  []string
	Borrows  bool
	Preempts bool
}

// emptyCluster serves the only calls that the cache makes: lists of queues and workloads.
type emptyCluster struct{ client.Client }

func (emptyCluster) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "quota:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("got %d arguments, want FIXTURE", len(args))
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var cases []testCase
	if err := json.Unmarshal(text, &cases); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	ctx := logr.NewContext(context.Background(), logr.Discard())
	answers := make([][]outcome, len(cases))
	for i, c := range cases {
		answers[i], err = c.submitCopies(ctx)
		if err != nil {
			return fmt.Errorf("case %d: %w", i, err)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(answers)
}

func (c *testCase) load(ctx context.Context) (*scheduler.Cache, error) {
	log := logr.Discard()
	cache := scheduler.New(emptyCluster{})
	cache.AddOrUpdateTopology(log, c.Topology)
	for _, flavor := range c.Flavors {
		cache.AddOrUpdateResourceFlavor(log, flavor)
	}
	for _, cohort := range c.Cohorts {
		if err := cache.AddOrUpdateCohort(cohort); err != nil {
			return nil, err
		}
	}
	for _, queue := range c.ClusterQueues {
		if err := cache.AddClusterQueue(ctx, queue); err != nil {
			return nil, err
		}
	}
	for _, node := range c.Nodes {
		cache.TASCache().SyncNode(node)
	}
	for _, admitted := range c.Admitted {
		if !cache.AddOrUpdateWorkload(log, admitted) {
			return nil, fmt.Errorf("the cache does not take workload %s", admitted.Name)
		}
	}
	return cache, nil
}

// submitCopies ends with the first copy that waits or preempts.
func (c *testCase) submitCopies(ctx context.Context) ([]outcome, error) {
	cache, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	var outcomes []outcome
	for i := range c.Copies {
		snapshot, err := cache.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		copied := c.Workload.DeepCopy()
		copied.Name = fmt.Sprint(copied.Name, "-", i)
		assignment := c.assign(snapshot, copied)
		if assignment == nil {
			return append(outcomes, outcome{}), nil
		}
		outcomes = append(outcomes, outcomeOf(assignment))
		if outcomes[i].Preempts {
			break
		}
		copied.Status.Admission = &kueue.Admission{ClusterQueue: c.queueName(), PodSetAssignments: assignment.ToAPI()}
		copied.Status.Conditions = []metav1.Condition{
			{Type: kueue.WorkloadQuotaReserved, Status: metav1.ConditionTrue},
			{Type: kueue.WorkloadAdmitted, Status: metav1.ConditionTrue},
		}
		cache.AddOrUpdateWorkload(logr.Discard(), copied)
	}
	return outcomes, nil
}

func (c *testCase) queueName() kueue.ClusterQueueReference {
	return kueue.ClusterQueueReference(c.ClusterQueues[0].Name)
}

// assign stands in for the scheduler's cycles, which retry a workload while it has flavors left. It returns nil if the workload waits.
func (c *testCase) assign(snapshot *scheduler.Snapshot, submitted *kueue.Workload) *flavorassigner.Assignment {
	queue := snapshot.ClusterQueue(c.queueName())
	if queue == nil || !queue.NamespaceSelector.Matches(labels.Set(c.Namespace.Labels)) {
		return nil
	}
	log := logr.Discard()
	info := workload.NewInfo(submitted)
	info.ClusterQueue = queue.Name
	preemptor := preemption.New(emptyCluster{}, workload.Ordering{}, nil, nil, false, clock.RealClock{}, nil, nil, nil)
	oracle := preemption.NewOracle(preemptor, snapshot)
	for range maxAttempts {
		assignment := flavorassigner.New(info, queue, snapshot.ResourceFlavors, false, oracle, nil).Assign(log, nil)
		switch assignment.RepresentativeMode() {
		case flavorassigner.Fit:
			// The scheduler checks the quota once more, and skips a workload that fails. Under PreemptionOverBorrowing, some do.
			if !queue.Fits(assignment.Usage) {
				return nil
			}
			return &assignment
		case flavorassigner.Preempt:
			if len(preemptor.GetTargets(log, *info, assignment, snapshot)) > 0 {
				return &assignment
			}
		}
		if !assignment.LastState.PendingFlavors() {
			break
		}
		info.LastAssignment = &assignment.LastState
	}
	return nil
}

func outcomeOf(assignment *flavorassigner.Assignment) outcome {
	var flavors []string
	for _, set := range assignment.PodSets {
		for _, flavor := range set.Flavors {
			flavors = append(flavors, string(flavor.Name))
		}
	}
	slices.Sort(flavors)
	return outcome{
		Flavors:  slices.Compact(flavors),
		Borrows:  assignment.Borrowing > 0,
		Preempts: assignment.RepresentativeMode() == flavorassigner.Preempt,
	}
}
