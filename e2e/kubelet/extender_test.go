//go:build kubelet

package kubelet

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (p *pool) workload(t *testing.T, version, kind, name, fields, metadata string, spec corev1.PodSpec) string {
	text, err := json.Marshal(p.confine(spec))
	check(t, err)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s, template: {metadata: {%s}, spec: %s}}}", version, kind, name, p.name, fields, metadata, text)
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestWorkloadsUnderTheRealScheduler(t *testing.T) {
	p := startFleet(t, "--extender-mode", "enforce", "--extender-bind").startPool(t, "jobs", singleNUMA, singleNUMA, singleNUMA)
	p.startScheduler(t, func(config string) string {
		return strings.Replace(withBind(config), "nodeCacheCapable: true", "nodeCacheCapable: false", 1)
	})
	controllers, err := p.StartControllers()
	check(t, err)
	t.Cleanup(controllers.Stop)

	t.Run("each pod of an Indexed Job goes to the node of its rank", func(t *testing.T) {
		spec := guaranteed(10, 2)
		spec.RestartPolicy = corev1.RestartPolicyNever
		job := p.workload(t, "batch/v1", "Job", "train", "completionMode: Indexed, completions: 4, parallelism: 4", "annotations: {headroom.dev/hold: train}", spec)
		p.run(t, 0, "{apiVersion: headroom.dev/v1, kind: Topology, metadata: {name: racks}, spec: {levels: [{name: rack, nodeLabel: example.com/rack}]}}", "apply", "-f", "-")
		held := &headroomv1.CreateHoldResponse{}
		check(t, protojson.Unmarshal([]byte(p.run(t, 0, job, "hold", "-f", "-", "--gang", "--require-level", "rack", "-o", "json")), held))
		// Only the node in the other rack is left to a pod that comes between.
		p.submit(t, "stranger", guaranteed(10, 0))
		p.awaitPods(t, "", allRunning(1))
		p.create(t, "/apis/batch/v1/namespaces/jobs/jobs", job)
		p.awaitPods(t, "", allRunning(5))
		for _, placement := range held.Advice.Placements {
			p.awaitPods(t, fmt.Sprint(batchv1.JobCompletionIndexAnnotation, "=", placement.Rank), func(pods []corev1.Pod) error {
				if pods[0].Spec.NodeName != placement.Node {
					t.Errorf("rank %d is on %s, and was held on %s", placement.Rank, pods[0].Spec.NodeName, placement.Node)
				}
				return nil
			})
		}
		p.await(t, "/v1/holds/train", "HOLD_STATE_FULFILLED")
	})
	t.Run("a pod starts elsewhere when the node of its hold is cordoned", func(t *testing.T) {
		heldNode := p.nodes[2].Name
		setCordoned := func(cordoned bool) {
			patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, cordoned)
			_, err := p.Client.CoreV1().Nodes().Patch(t.Context(), heldNode, types.MergePatchType, patch, metav1.PatchOptions{})
			check(t, err)
		}
		spec := guaranteed(1, 0)
		spec.RestartPolicy = corev1.RestartPolicyNever
		job := p.workload(t, "batch/v1", "Job", "moved", "completions: 1", "labels: {app: moved}, annotations: {headroom.dev/hold: moved}", spec)
		p.run(t, 0, job, "hold", "-f", "-", "--candidates", heldNode)
		setCordoned(true)
		defer setCordoned(false)
		p.await(t, "/v1/holds/moved", "the node is cordoned")
		wantIn(t, p.run(t, 1, "", "doctor"), "hold moved has lost a place, since the node is cordoned")

		p.create(t, "/apis/batch/v1/namespaces/jobs/jobs", job)
		p.awaitPods(t, "app=moved", allRunning(1))
		p.await(t, "/v1/holds/moved", "HOLD_STATE_FULFILLED")
		wantIn(t, p.run(t, 0, "", "holds", "moved"), "Hold moved lost 1 place on "+heldNode+": the node is cordoned.")

		// The lab runs no garbage collector, so the Job's pod is deleted separately.
		inBackground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		check(t, p.Client.BatchV1().Jobs("jobs").Delete(t.Context(), "moved", inBackground))
		check(t, p.Client.CoreV1().Pods("jobs").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=moved"}))
		p.awaitPods(t, "", allRunning(5))
	})
	t.Run("a refusal is in the pod's status, and why explains it", func(t *testing.T) {
		p.create(t, "/apis/apps/v1/namespaces/jobs/deployments", p.workload(t, "apps/v1", "Deployment", "wide", "selector: {matchLabels: {app: wide}}", "labels: {app: wide}", guaranteed(18, 0)))
		p.await(t, "/v1/explanation?namespace=jobs&name=wide", "Headroom: needs 18 CPUs on one NUMA node")
		wantIn(t, p.run(t, 0, "", "why", "deploy/wide", "-n", "jobs"), "(Deployment/wide): no node", "No node can take it")
	})
	t.Run("a rejection outlives its pod, and can be reproduced", func(t *testing.T) {
		spec := guaranteed(18, 0)
		spec.NodeName = p.nodes[2].Name
		p.submit(t, "forced", spec)
		p.await(t, "/v1/incidents?kind=rejection&namespace=jobs", "forced")
		check(t, p.Client.CoreV1().Pods("jobs").Delete(t.Context(), "forced", *metav1.NewDeleteOptions(0)))
		p.await(t, "/v1/explanation?namespace=jobs&name=forced", `"deleted":\s*true`)
		wantIn(t, p.run(t, 0, "", "why", "forced", "-n", "jobs"), "TopologyAffinityError", "needs 18 CPUs on one NUMA node")
		id := strings.Fields(strings.Split(p.run(t, 0, "", "incidents", "-n", "jobs", "--kind", "rejection"), "\n")[1])[0]
		evidence := filepath.Join(t.TempDir(), "evidence.yaml")
		check(t, os.WriteFile(evidence, []byte(p.run(t, 0, "", "incidents", id, "-o", "evidence")), 0o600))
		wantIn(t, programs.Run(t, nil, "headroom", "advise", "--from", evidence, "-f", evidence).Stdout, "NO FIT", "TopologyAffinityError")
	})
	t.Run("preemption evicts nothing in vain", func(t *testing.T) {
		p.create(t, "/apis/scheduling.k8s.io/v1/priorityclasses", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}")
		before := p.rejections(t)
		spec := guaranteed(21, 0)
		// No victim gives this one its CPUs on one NUMA node, though the totals would do.
		spec.PriorityClassName = "urgent"
		p.submit(t, "hopeless", spec)
		p.await(t, "/metrics", `headroom_extender_refusals_total\{mode="enforced",verb="preempt"\} [1-9]`)
		p.awaitPods(t, "app!=wide", func(pods []corev1.Pod) error {
			return allRunning(5)(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Name == "hopeless" || pod.DeletionTimestamp != nil }))
		})
		if p.rejections(t) != before {
			t.Error("a kubelet rejected it")
		}
	})
	t.Run("one answer needs no server", func(t *testing.T) {
		once := func(args ...string) string {
			return programs.Run(t, nil, "headroom", append(args, "--kubeconfig", p.Kubeconfig)...).Stdout
		}
		wantIn(t, once("nodes", "-l", "pool=jobs"), "jobs-2", "totals only", "20/30")
		wantIn(t, once("advise", "--cpus", "18", "--candidates", "jobs-0,jobs-2"), "FITS: 1 pod on jobs-2", "by totals")
		wantIn(t, once("fits", "--cpus", "10", "--candidates", "jobs-0,jobs-2"), "room for 3 more")
	})
}
