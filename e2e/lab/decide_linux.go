package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/headroom/headroom/e2e/lab/recording"
)

func (n *Node) pods() typedcorev1.PodInterface { return n.cluster.Client.CoreV1().Pods(n.Name) }

// Running returns the pods that Decide got admitted and Delete has not removed.
func (n *Node) Running() []corev1.Pod { return append([]corev1.Pod{}, n.running...) }

// Recording returns the node's decisions so far.
func (n *Node) Recording() recording.Run { return n.run }

// Decide binds a pod to the node, and records what the kubelet does with it. A rejected pod is deleted.
func (n *Node) Decide(ctx context.Context, spec corev1.PodSpec) (recording.Decision, error) {
	d := recording.Decision{Seq: len(n.run.Decisions) + 1}
	var err error
	d.Before, err = n.readState(ctx)
	if err != nil {
		return d, err
	}
	spec.NodeName = n.Name
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.DNSPolicy = corev1.DNSDefault
	spec.TerminationGracePeriodSeconds = new(int64(1))
	spec.EnableServiceLinks = new(false)
	name := fmt.Sprintf("p%03d", d.Seq)
	pod, err := n.pods().Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return d, err
	}
	d.Pod = essentials(pod)
	if err := n.awaitVerdict(ctx, &d); err != nil {
		return d, err
	}
	d.Hints, err = n.readHints(name)
	if err != nil {
		return d, err
	}
	if d.Admitted {
		n.running = append(n.running, d.Pod)
		d.After, err = n.readGrant(ctx, name)
	} else {
		err = n.remove(ctx, metav1.NewDeleteOptions(0), name)
	}
	n.run.Decisions = append(n.run.Decisions, d)
	return d, err
}

func (n *Node) awaitVerdict(ctx context.Context, d *recording.Decision) error {
	return n.kubelet.Await(ctx, "a verdict on "+d.Pod.Name, func(ctx context.Context) error {
		d.Cpusets = n.runtime.Cpusets(string(d.Pod.UID))
		d.Admitted = len(d.Cpusets) == len(d.Pod.Spec.InitContainers)+len(d.Pod.Spec.Containers)
		if d.Admitted {
			return nil
		}
		if len(d.Cpusets) > 0 {
			return fmt.Errorf("only %d of its containers have started", len(d.Cpusets))
		}
		pod, err := n.pods().Get(ctx, d.Pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pod.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
		d.Reason = pod.Status.Reason
		d.Message = pod.Status.Message
		return nil
	})
}

func (n *Node) readGrant(ctx context.Context, name string) ([]byte, error) {
	entry, err := n.listed(ctx, name)
	if err != nil {
		return nil, err
	}
	if entry == nil {
		return nil, fmt.Errorf("pod %s runs, but List does not have it", name)
	}
	return protojson.Marshal(entry)
}

// Delete deletes pods gracefully, and waits until the API server and the kubelet have both dropped them.
func (n *Node) Delete(ctx context.Context, names ...string) error {
	n.running = slices.DeleteFunc(n.running, func(pod corev1.Pod) bool { return slices.Contains(names, pod.Name) })
	return n.remove(ctx, &metav1.DeleteOptions{}, names...)
}

func (n *Node) remove(ctx context.Context, options *metav1.DeleteOptions, names ...string) error {
	for _, name := range names {
		if err := n.pods().Delete(ctx, name, *options); err != nil {
			return err
		}
	}
	for _, name := range names {
		err := n.kubelet.Await(ctx, "the deletion of "+name, func(ctx context.Context) error {
			if _, err := n.pods().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("the API server may still have it"), err)
			}
			entry, err := n.listed(ctx, name)
			if entry != nil {
				return errors.New("the kubelet still lists it")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// essentials drops the fields that do not bear on admission, which keeps recordings small.
func essentials(pod *corev1.Pod) corev1.Pod {
	trim := func(containers []corev1.Container) (trimmed []corev1.Container) {
		for _, c := range containers {
			trimmed = append(trimmed, corev1.Container{
				Name:          c.Name,
				Image:         c.Image,
				RestartPolicy: c.RestartPolicy,
				Resources:     c.Resources,
				Ports:         c.Ports,
			})
		}
		return trimmed
	}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID},
		Spec: corev1.PodSpec{
			InitContainers: trim(pod.Spec.InitContainers),
			Containers:     trim(pod.Spec.Containers),
			Resources:      pod.Spec.Resources,
			Overhead:       pod.Spec.Overhead,
			NodeSelector:   pod.Spec.NodeSelector,
		},
		Status: corev1.PodStatus{QOSClass: pod.Status.QOSClass},
	}
}
