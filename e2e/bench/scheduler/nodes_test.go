//go:build bench

package scheduler

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// node is a Node object with no kubelet. It admits the pods that are bound to it, and reports them as an exporter does.
type node struct {
	*synthetic.Node
	reporter *synthetic.Reporter
	changes  synthetic.Changes
	sequence int64
	bound    chan *corev1.Pod
}

func resourceList(quantities map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range quantities {
		list[corev1.ResourceName(name)] = resource.MustParse(text)
	}
	return list
}

func createNodes(t *testing.T, client kubernetes.Interface) map[string]*node {
	nodes := map[string]*node{}
	for number := range nodeCount {
		n := &node{Node: synthetic.New(number, 0), bound: make(chan *corev1.Pod, podsInARun)}
		allocatable := resourceList(n.Snapshot.Kubelet.Allocatable)
		object := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: n.Snapshot.Name, Labels: n.Snapshot.Labels},
			Status: corev1.NodeStatus{
				Capacity:    allocatable,
				Allocatable: allocatable,
				Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: n.Snapshot.Kubelet.Version},
			},
		}
		_, err := client.CoreV1().Nodes().Create(t.Context(), object, metav1.CreateOptions{})
		check(t, err)
		nodes[object.Name] = n
	}
	return nodes
}

func (n *node) admit(pod *corev1.Pod) error {
	if !n.Admit(pod.Namespace, pod.Name, string(pod.UID)) {
		return fmt.Errorf("%s has no room for %s", n.Snapshot.Name, pod.Name)
	}
	return nil
}

func (n *node) report(ctx context.Context) error {
	n.sequence++
	report := &headroomv1.ReportRequest{
		Node:     n.Snapshot.Name,
		Position: &headroomv1.Position{Epoch: 1, Sequence: n.sequence},
		Change:   n.changes.Next(n.Snapshot),
	}
	_, err := n.reporter.TellChange(ctx, report, func() *headroomv1.NodeSnapshot { return n.Snapshot })
	return err
}

// run admits and reports the bound pods until ctx ends.
func (n *node) run(ctx context.Context) error {
	for {
		select {
		case pod := <-n.bound:
			if err := errors.Join(n.admit(pod), n.report(ctx)); err != nil && ctx.Err() == nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}
