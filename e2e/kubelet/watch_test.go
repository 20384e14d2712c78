//go:build kubelet

package kubelet

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
	"github.com/headroom/headroom/e2e/lab/hardware"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	twoNUMA    = hardware.Shape{Sockets: 2, NUMANodes: 2, CoresPerNUMA: 8, Threads: 2}
	singleNUMA = lab.Policy{Topology: "single-numa-node", StaticMemory: true, ReservedCPUs: "0,16"}
)

func guaranteed(cpus, gpus int64) corev1.PodSpec {
	limits := corev1.ResourceList{"cpu": *resource.NewQuantity(cpus, resource.DecimalSI), "memory": resource.MustParse("1Gi")}
	if gpus > 0 {
		limits[hardware.GPU] = *resource.NewQuantity(gpus, resource.DecimalSI)
	}
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "lab:1", Resources: corev1.ResourceRequirements{Limits: limits}}}}
}

func admit(t *testing.T, node *lab.Node, spec corev1.PodSpec) string {
	t.Helper()
	decision, err := node.Decide(t.Context(), spec)
	check(t, err)
	if !decision.Admitted {
		t.Fatal(decision.Message)
	}
	return decision.Pod.Name
}

func (f *fleet) awaitFit(t *testing.T, node *lab.Node, spec corev1.PodSpec, basis headroomv1.Basis) {
	t.Helper()
	programs.Eventually(t, func() error {
		advice, err := f.advise(t.Context(), node, spec)
		if err == nil && (advice.Verdict != headroomv1.Verdict_VERDICT_FITS || advice.Basis != basis) {
			return fmt.Errorf("want FITS with %s, got %v", basis, advice)
		}
		return err
	})
}

func (f *fleet) awaitRefusal(t *testing.T, node *lab.Node, spec corev1.PodSpec, cause headroomv1.RejectionCause) (advice *headroomv1.Advice) {
	t.Helper()
	programs.Eventually(t, func() (err error) {
		advice, err = f.advise(t.Context(), node, spec)
		if err == nil && (advice.Verdict != headroomv1.Verdict_VERDICT_NO_FIT || len(advice.Rejections) != 1 || advice.Rejections[0].Cause != cause) {
			return fmt.Errorf("want NO_FIT with %s, got %v", cause, advice)
		}
		return err
	})
	return advice
}

func TestWatchAppliesTheSchedulersRules(t *testing.T) {
	f := startFleet(t)
	node := f.startNode(t, "watched", twoNUMA, singleNUMA)
	t.Run("without an exporter", func(t *testing.T) { f.testRules(t, node, headroomv1.Basis_BASIS_TOTALS) })
	// This exporter cannot read Nodes or Pods, so the rules can still come only from the watch.
	f.startExporter(t, node)
	t.Run("with an exporter", func(t *testing.T) { f.testRules(t, node, headroomv1.Basis_BASIS_KUBELET) })
}

func (f *fleet) testRules(t *testing.T, node *lab.Node, basis headroomv1.Basis) {
	patchNode := func(t *testing.T, patch string) {
		t.Helper()
		_, err := f.Client.CoreV1().Nodes().Patch(t.Context(), node.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		check(t, err)
	}
	// kubeletAgrees is for the rules that a kubelet applies too.
	kubeletAgrees := func(t *testing.T, spec corev1.PodSpec, advice *headroomv1.Advice) {
		t.Helper()
		decision, err := node.Decide(t.Context(), spec)
		check(t, err)
		for _, disagreement := range decision.Disagreements(advice) {
			t.Error(disagreement)
		}
	}
	plain := guaranteed(2, 0)
	f.awaitFit(t, node, plain, basis)

	t.Run("cordon", func(t *testing.T) {
		patchNode(t, `{"spec": {"unschedulable": true}}`)
		f.awaitRefusal(t, node, plain, headroomv1.RejectionCause_REJECTION_CAUSE_CORDONED)
		patchNode(t, `{"spec": {"unschedulable": false}}`)
		f.awaitFit(t, node, plain, basis)
	})
	t.Run("taint", func(t *testing.T) {
		tolerant := guaranteed(2, 0)
		tolerant.Tolerations = []corev1.Toleration{{Key: "team", Value: "ml"}}
		patchNode(t, `{"spec": {"taints": [{"key": "team", "value": "ml", "effect": "NoSchedule"}]}}`)
		f.awaitRefusal(t, node, plain, headroomv1.RejectionCause_REJECTION_CAUSE_TAINT)
		f.awaitFit(t, node, tolerant, basis)
		patchNode(t, `{"spec": {"taints": null}}`)
		f.awaitFit(t, node, plain, basis)
	})
	t.Run("label", func(t *testing.T) {
		choosy := guaranteed(2, 0)
		choosy.NodeSelector = map[string]string{"rack": "r1"}
		kubeletAgrees(t, choosy, f.awaitRefusal(t, node, choosy, headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR))
		patchNode(t, `{"metadata": {"labels": {"rack": "r1"}}}`)
		f.awaitFit(t, node, choosy, basis)
		patchNode(t, `{"metadata": {"labels": {"rack": null}}}`)
		f.awaitRefusal(t, node, choosy, headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR)
	})
	t.Run("host port", func(t *testing.T) {
		tcp := guaranteed(2, 0)
		udp := guaranteed(2, 0)
		tcp.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
		udp.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080, Protocol: corev1.ProtocolUDP}}
		f.awaitFit(t, node, tcp, basis)
		holder := admit(t, node, tcp)
		kubeletAgrees(t, tcp, f.awaitRefusal(t, node, tcp, headroomv1.RejectionCause_REJECTION_CAUSE_HOST_PORT))
		f.awaitFit(t, node, udp, basis)
		check(t, node.Delete(t.Context(), holder))
		f.awaitFit(t, node, tcp, basis)
	})
}
