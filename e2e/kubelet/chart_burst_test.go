//go:build kubelet

package kubelet

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	"github.com/headroom/headroom/e2e/lab"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Each exporter listens on its own pod's address, since the lab's pods share one network.
const secondSchedulerValues = `
scheduler: {enabled: true}
exporter:
  extraEnv: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
  extraArgs: ["--web.listen-address=$(POD_IP):19410"]
`

func TestChartsSecondScheduler(t *testing.T) {
	restricted := lab.Policy{Topology: "restricted", PodScope: true, ReservedCPUs: "0,16"}
	s := startSite(t, "second", singleNUMA, singleNUMA, singleNUMA, restricted)
	s.install(t, secondSchedulerValues)
	p := s.pool
	p.schedulerName = "headroom"
	p.connectTo(t, s)
	for _, node := range p.nodes {
		p.awaitFit(t, node, p.confine(guaranteed(2, 1)), headroomv1.Basis_BASIS_KUBELET)
	}

	t.Run("a refused pod is tried again when only Headroom sees the room", func(t *testing.T) {
		// On the other nodes, the scheduler's own rules refuse the pod.
		node := p.nodes[0].Name
		held := &headroomv1.CreateHoldResponse{}
		result := s.plugin(t, s.Kubeconfig, "hold", "--cpus", "14", "--memory", "1Gi", "--count", "2", "--candidates", node, "-o", "json")
		check(t, protojson.Unmarshal([]byte(result.Stdout), held))
		spec := p.confine(guaranteed(8, 0))
		spec.NodeSelector[corev1.LabelHostname] = node
		_, err := p.Client.CoreV1().Pods(p.name).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "waiting"}, Spec: spec}, metav1.CreateOptions{})
		check(t, err)
		p.await(t, "/v1/explanation?namespace=second&name=waiting", "Headroom: ")

		s.awaitQuietScheduler(t)
		released := time.Now()
		wantIn(t, s.plugin(t, s.Kubeconfig, "release", held.Hold.Id).Stdout, held.Hold.Id)
		p.awaitPods(t, "", allRunning(1))
		t.Logf("it ran %s after the release", time.Since(released).Round(time.Millisecond))
		check(t, p.Client.CoreV1().Pods(p.name).Delete(t.Context(), "waiting", metav1.DeleteOptions{}))
	})

	t.Run("no pod of the burst is rejected", func(t *testing.T) {
		p.burst(t)
		t.Log("the pods that are left are", p.settle(t))
		if rejections := p.rejections(t); rejections > 0 {
			t.Errorf("%g rejections\n%s", rejections, s.plugin(t, s.Kubeconfig, "incidents", "-A", "--kind", "rejection").Stdout)
		}
	})

	t.Run("it leads by its own lease, and lacks no right", func(t *testing.T) {
		_, err := s.Client.CoordinationV1().Leases(s.name).Get(t.Context(), s.name+"-scheduler", metav1.GetOptions{})
		check(t, err)
		logs, _ := filepath.Glob(filepath.Join(lab.LogDir(), s.name+"-scheduler-*.log"))
		log, err := os.ReadFile(logs[0])
		check(t, err)
		if line := regexp.MustCompile(`.*forbidden.*`).Find(log); line != nil {
			t.Errorf("%s", line)
		}
	})
}

// awaitQuietScheduler returns once the scheduler has made no call for longer than its longest backoff.
func (s *site) awaitQuietScheduler(t *testing.T) {
	calls := func() []string {
		metrics, err := s.pool.send(t.Context(), http.MethodGet, "/metrics", nil)
		check(t, err)
		return scrape.Page(metrics).Lines(`headroom_extender_call_duration_seconds_count`)
	}
	programs.Eventually(t, func() error {
		before := calls()
		time.Sleep(6 * time.Second)
		if after := calls(); !slices.Equal(before, after) {
			return fmt.Errorf("the scheduler still calls: %v", after)
		}
		return nil
	})
}
