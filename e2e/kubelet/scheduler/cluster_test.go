//go:build kubelet

package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// testCluster is the objects of one subtest. No kubelet runs, so its methods also start and end pods.
type testCluster struct {
	*controlPlane
	t       *testing.T
	results *tally
	// created has the objects to delete when the subtest ends.
	created []*unstructured.Unstructured
}

func (c *testCluster) parse(manifest string) *unstructured.Unstructured {
	c.t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		c.t.Fatalf("%v in %s", err, manifest)
	}
	return object
}

func (c *testCluster) resourceOf(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.dynamic.Resource(resource).Namespace(object.GetNamespace())
}

// apply creates or updates an object from YAML, with its status if it has one.
func (c *testCluster) apply(format string, args ...any) {
	c.t.Helper()
	object := c.parse(fmt.Sprintf(format, args...))
	options := metav1.ApplyOptions{FieldManager: "lab", Force: true}
	_, err := c.resourceOf(object).Apply(c.t.Context(), object.GetName(), object, options)
	check(c.t, err)
	if _, hasStatus := object.Object["status"]; hasStatus {
		_, err = c.resourceOf(object).ApplyStatus(c.t.Context(), object.GetName(), object, options)
		check(c.t, err)
	}
	// No controller would finish deleting a namespace, so namespaces stay.
	if object.GetKind() != "Namespace" {
		c.created = append(c.created, object)
	}
}

func (c *testCluster) delete(object *unstructured.Unstructured) {
	c.t.Helper()
	err := c.resourceOf(object).Delete(c.t.Context(), object.GetName(), *metav1.NewDeleteOptions(0))
	if !apierrors.IsNotFound(err) {
		check(c.t, err)
	}
}

func (c *testCluster) deleteObjects() {
	for _, object := range slices.Backward(c.created) {
		c.delete(object)
	}
}

func (c *testCluster) addNamespace(name, team string) {
	c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: %s}}}", name, team)
}

// addNode takes the node's labels and spec as fields in YAML.
func (c *testCluster) addNode(name string, cpus int, labels, spec string) {
	amounts := fmt.Sprintf("{cpu: '%d', memory: 64Gi, pods: '40'}", cpus)
	c.apply(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s: %[1]s, %[3]s}}, spec: {%s},
		status: {capacity: %s, allocatable: %[5]s, conditions: [{type: Ready, status: "True"}]}}`, name, hostKey, labels, spec, amounts)
}

// addRunningPod puts a pod on a node without the scheduler.
func (c *testCluster) addRunningPod(node string, p pod) {
	p.add("nodeName: %s", node)
	c.apply("%s", p.manifest())
	c.markReady(p.namespace, p.name)
}

// markReady does what a kubelet does once a pod has started.
// No two pods get the same start time, because the scheduler would then choose between equal victims at random.
func (c *testCluster) markReady(namespace, name string) {
	c.t.Helper()
	c.serial++
	started := time.Date(2020, 1, 1, 0, 0, c.serial, 0, time.UTC).Format(time.RFC3339)
	patch := fmt.Appendf(nil, `{"status": {"phase": "Running", "startTime": %q, "conditions": [{"type": "Ready", "status": "True"}]}}`, started)
	_, err := c.Client.CoreV1().Pods(namespace).Patch(c.t.Context(), name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if !apierrors.IsNotFound(err) {
		check(c.t, err)
	}
}

// removePod deletes a pod at once, as a kubelet does when the pod's containers have stopped.
func (c *testCluster) removePod(namespace, name string) {
	c.t.Helper()
	err := c.Client.CoreV1().Pods(namespace).Delete(c.t.Context(), name, *metav1.NewDeleteOptions(0))
	if !apierrors.IsNotFound(err) {
		check(c.t, err)
	}
}

func (c *testCluster) listPods(namespace, selector string) []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: selector})
	check(c.t, err)
	return list.Items
}

// isUnschedulable reports whether the scheduler has tried a pod and found no node.
func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable
	})
}
