//go:build kubelet

package scheduler

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const preemptorsPerCluster = 6

// comparePreemption sends pods of a high priority, one after another, to a cluster that is nearly full.
func comparePreemption(c *testCluster, r random) {
	c.addNamespace("red", "ml")
	const class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d, preemptionPolicy: %s}"
	c.apply(class, "spot", -10, "PreemptLowerPriority")
	c.apply(class, "low", 10, "PreemptLowerPriority")
	c.apply(class, "medium", 100, "PreemptLowerPriority")
	c.apply(class, "high", 1000, "PreemptLowerPriority")
	c.apply(class, "patient", 1000, "Never")

	const nodeCPUs = 8
	nodes := r.between(3, 5)
	for i := range nodes {
		c.addNode(fmt.Sprint("node-", i), nodeCPUs, zoneKey+": "+r.pick(zones...), "")
	}
	for i := range nodes {
		for free := nodeCPUs - r.between(0, 1); free > 0; {
			p := pod{namespace: "red", name: c.uniqueName("resident"), app: r.pick(apps...), version: "v1", cpus: min(free, r.between(1, 3))}
			p.add("priorityClassName: %s", r.pick("spot", "low", "low", "medium", "medium", "high"))
			c.addRunningPod(fmt.Sprint("node-", i), p)
			free -= p.cpus
		}
	}
	for _, app := range apps[:r.between(0, 2)] {
		pods := len(c.listPods("red", "app="+app))
		c.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: red, name: %s},
			spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}}`, app, max(0, pods-r.between(0, 2)))
	}

	for range preemptorsPerCluster {
		p := pod{namespace: "red", name: c.uniqueName("preemptor"), app: "urgent", version: "v1", cpus: r.between(1, 6)}
		p.add("priorityClassName: %s", r.pick("low", "medium", "high", "high", "high", "patient"))
		switch r.IntN(6) {
		case 0:
			p.require("podAntiAffinity", plainTerm(r.pick(apps...), r.pick(hostKey, zoneKey)))
		case 1:
			p.require("podAffinity", plainTerm(r.pick(apps...), hostKey))
		case 2:
			p.add("topologySpreadConstraints: [%s]", r.spreadConstraint(r.pick(apps...), hostKey))
		}
		c.awaitBudgets()
		c.comparePreemptor(p)
	}
}

// awaitBudgets waits until the disruption controller has counted the pods that run now.
func (c *testCluster) awaitBudgets() {
	c.t.Helper()
	programs.Eventually(c.t, func() error {
		budgets, err := c.Client.PolicyV1().PodDisruptionBudgets("red").List(c.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, budget := range budgets.Items {
			pods := c.listPods("red", metav1.FormatLabelSelector(budget.Spec.Selector))
			if budget.Status.ObservedGeneration != budget.Generation || int(budget.Status.CurrentHealthy) != len(pods) {
				return fmt.Errorf("budget %s has not counted its %d pods: %+v", budget.Name, len(pods), budget.Status)
			}
		}
		return nil
	})
}

func (c *testCluster) comparePreemptor(p pod) {
	d := decision{feature: "preemption", manifest: p.manifest(), before: c.snapshot()}
	advice := c.advise(d.manifest)
	node, victims := c.schedule(p)

	var advisedNode string
	var advisedVictims []string
	if len(advice.Placements) > 0 {
		advisedNode = advice.Placements[0].Node
		advisedVictims = slices.Sorted(slices.Values(advice.Placements[0].Victims))
	}
	const format = "the scheduler chose node %q and evicted %v; Headroom says %s, node %q and victims %v"
	d.detail = fmt.Sprintf(format, node, victims, advice.Verdict, advisedNode, advisedVictims)

	agrees := slices.Equal(victims, advisedVictims)
	switch {
	case node == "":
		d.outcome = "pending"
		agrees = agrees && advice.Verdict == headroomv1.Verdict_VERDICT_NO_FIT
	case len(victims) == 0:
		// Headroom ranks the nodes that have room in its own way, so the node is not compared.
		d.outcome = "fits"
		agrees = agrees && advice.Verdict == headroomv1.Verdict_VERDICT_FITS
	default:
		d.outcome = fmt.Sprint("evicts-", len(victims))
		agrees = agrees && advice.Verdict == headroomv1.Verdict_VERDICT_MAY_FAIL && advisedNode == node
	}
	if !agrees {
		d.judgement = wrong
	}
	c.record(d)
}

// schedule creates a pod, and returns its node and the pods that were evicted for it, in order of name.
// A pod that finds no node is deleted again, and its node is empty.
func (c *testCluster) schedule(p pod) (node string, victims []string) {
	c.t.Helper()
	c.apply("%s", p.manifest())
	programs.Eventually(c.t, func() error {
		live, err := c.Client.CoreV1().Pods(p.namespace).Get(c.t.Context(), p.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node = live.Spec.NodeName
		if live.Status.NominatedNodeName == "" && isUnschedulable(live) || node != "" {
			return nil
		}
		if live.Status.NominatedNodeName != "" {
			// The scheduler evicts in the background. If a victim went before the last was evicted, the scheduler could choose anew.
			time.Sleep(quietTime)
			victims = append(victims, c.removeTerminatingPods(p.namespace)...)
		}
		return fmt.Errorf("%s is not bound yet: %+v", p.name, live.Status)
	})
	if node == "" {
		c.removePod(p.namespace, p.name)
	} else {
		c.markReady(p.namespace, p.name)
	}
	slices.Sort(victims)
	return node, victims
}

// removeTerminatingPods returns the pods that it removed, as NAMESPACE/NAME.
func (c *testCluster) removeTerminatingPods(namespace string) []string {
	var removed []string
	for _, pod := range c.listPods(namespace, "") {
		if pod.DeletionTimestamp != nil {
			c.removePod(namespace, pod.Name)
			removed = append(removed, namespace+"/"+pod.Name)
		}
	}
	return removed
}
