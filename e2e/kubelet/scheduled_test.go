//go:build kubelet

package kubelet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// pool is some nodes with exporters and a scheduler, which share a name with their label and their pods' namespace.
type pool struct {
	*fleet
	name  string
	nodes []*lab.Node
	// schedulerName is empty for the default scheduler.
	schedulerName string
}

// startPool has the nodes in racks of two.
func (f *fleet) startPool(t *testing.T, name string, policies ...lab.Policy) *pool {
	t.Helper()
	p := &pool{fleet: f, name: name}
	f.create(t, "/api/v1/namespaces", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
	for i, policy := range policies {
		node := f.startNode(t, fmt.Sprint(name, "-", i), twoNUMA, policy)
		labels := fmt.Appendf(nil, `{"metadata": {"labels": {"pool": %q, "example.com/rack": "%[1]s-r%d"}}}`, name, i/2)
		_, err := f.Client.CoreV1().Nodes().Patch(t.Context(), node.Name, types.MergePatchType, labels, metav1.PatchOptions{})
		check(t, err)
		f.startExporter(t, node, clusterAccess(node)...)
		p.nodes = append(p.nodes, node)
	}
	for _, node := range p.nodes {
		f.awaitFit(t, node, p.confine(guaranteed(2, 1)), headroomv1.Basis_BASIS_KUBELET)
	}
	t.Cleanup(func() {
		check(t, f.Client.CoreV1().Pods(name).DeleteCollection(context.WithoutCancel(t.Context()), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	})
	return p
}

func (p *pool) confine(spec corev1.PodSpec) corev1.PodSpec {
	spec.NodeSelector = map[string]string{"pool": p.name}
	spec.SchedulerName = p.schedulerName
	spec.DNSPolicy = corev1.DNSDefault
	spec.TerminationGracePeriodSeconds = new(int64(1))
	spec.EnableServiceLinks = new(false)
	return spec
}

// startScheduler runs the configuration that we ship, after edit, which may be nil.
func (p *pool) startScheduler(t *testing.T, edit func(string) string) {
	t.Helper()
	shipped, err := os.ReadFile(filepath.Join(programs.Root(), "deploy", "scheduler", "extender.yaml"))
	check(t, err)
	config := strings.NewReplacer("/etc/kubernetes/scheduler.conf", p.Kubeconfig, "http://127.0.0.1:19411", p.url).Replace(string(shipped))
	if edit != nil {
		config = edit(config)
	}
	scheduler, err := p.StartScheduler(p.name, []byte("leaderElection: {leaderElect: false}\n"+config))
	check(t, err)
	t.Cleanup(scheduler.Stop)
}

func withBind(config string) string { return strings.Replace(config, "# bindVerb", "bindVerb", 1) }

func withoutExtender(config string) string { return strings.Split(config, "extenders:")[0] }

func (p *pool) submit(t *testing.T, name string, spec corev1.PodSpec) {
	t.Helper()
	_, err := p.Client.CoreV1().Pods(p.name).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: p.confine(spec)}, metav1.CreateOptions{})
	check(t, err)
}

// awaitPods waits until the pods that a label selector matches pass a check.
func (p *pool) awaitPods(t *testing.T, selector string, pass func([]corev1.Pod) error) {
	t.Helper()
	programs.Eventually(t, func() error {
		list, err := p.Client.CoreV1().Pods(p.name).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		return pass(list.Items)
	})
}

func allRunning(count int) func([]corev1.Pod) error {
	return func(pods []corev1.Pod) error {
		for _, pod := range pods {
			if pod.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("%s: %+v", pod.Name, pod.Status)
			}
		}
		if len(pods) != count {
			return fmt.Errorf("there are %d pods, not %d", len(pods), count)
		}
		return nil
	}
}
