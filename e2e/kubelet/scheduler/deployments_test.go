//go:build kubelet

package scheduler

import (
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// This file runs Deployments under the real controllers.

// quietTime is how long a Deployment must stay as it is before it counts as stalled.
const quietTime = 150 * time.Millisecond

// progress counts a Deployment's running pods by template, and names those for which the scheduler found no node.
type progress struct {
	started, old  int
	unschedulable []string
}

// rollOut applies a Deployment, and returns how many pods of its template run once it has finished or stalled.
func (c *testCluster) rollOut(d deployment) int {
	c.t.Helper()
	c.apply("%s", d.manifest())
	last := c.awaitIdle(d)
	for last.started < d.replicas || last.old > 0 {
		// The scheduler may have tried a pod before an old one had gone. It tries the pod's replacement on the cluster as it is now.
		for _, name := range last.unschedulable {
			c.removePod(d.namespace, name)
		}
		time.Sleep(quietTime)
		now := c.awaitIdle(d)
		if now.started == last.started && now.old == last.old {
			break
		}
		last = now
	}
	return last.started
}

// scaleToZero ends a Deployment's pods. No garbage collector runs, so deleting the Deployment would leave them.
func (c *testCluster) scaleToZero(d deployment) {
	c.t.Helper()
	d.replicas = 0
	c.rollOut(d)
}

// awaitIdle stands in for the kubelets until the controllers and the scheduler have nothing left to do for a Deployment.
func (c *testCluster) awaitIdle(d deployment) (now progress) {
	c.t.Helper()
	programs.Eventually(c.t, func() (err error) {
		now, err = c.step(d)
		return err
	})
	return now
}

// step starts the bound pods and removes the terminating ones. It returns an error while more will happen.
func (c *testCluster) step(d deployment) (progress, error) {
	// The controller writes the Deployment's status after it has scaled the ReplicaSets, so the status is read first.
	live, err := c.Client.AppsV1().Deployments(d.namespace).Get(c.t.Context(), d.name, metav1.GetOptions{})
	check(c.t, err)
	replicaSets, err := c.Client.AppsV1().ReplicaSets(d.namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app=" + d.app})
	check(c.t, err)
	pods := c.listPods(d.namespace, "app="+d.app)

	var now progress
	for _, pod := range pods {
		running := pod.Status.Phase == corev1.PodRunning
		switch {
		case pod.DeletionTimestamp != nil:
			c.removePod(pod.Namespace, pod.Name)
		case running && pod.Labels["version"] == d.version:
			now.started++
		case running:
			now.old++
		case pod.Spec.NodeName != "":
			c.markReady(pod.Namespace, pod.Name)
		case isUnschedulable(&pod):
			now.unschedulable = append(now.unschedulable, pod.Name)
		}
	}
	if now.started+now.old+len(now.unschedulable) < len(pods) {
		return now, errors.New("pods are still starting or stopping")
	}
	countsMatch := int(live.Status.Replicas) == len(pods) && int(live.Status.AvailableReplicas) == now.started+now.old
	if live.Status.ObservedGeneration != live.Generation || !countsMatch {
		return now, fmt.Errorf("the Deployment's status is behind its pods: %+v", live.Status)
	}
	forbidden := false
	for _, set := range replicaSets.Items {
		failed := failsToCreatePods(&set)
		scaled := set.Status.Replicas == *set.Spec.Replicas
		if set.Status.ObservedGeneration != set.Generation || (!scaled && !failed) {
			return now, fmt.Errorf("ReplicaSet %s is still scaling: %+v", set.Name, set.Status)
		}
		forbidden = forbidden || failed
	}
	finished := now.started == d.replicas && len(pods) == d.replicas
	blocked := d.replicas > 0 && (forbidden || len(now.unschedulable) > 0)
	if !finished && !blocked {
		return now, fmt.Errorf("the Deployment has neither finished nor stalled: %+v", now)
	}
	return now, nil
}

func failsToCreatePods(set *appsv1.ReplicaSet) bool {
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure {
			return true
		}
	}
	return false
}
