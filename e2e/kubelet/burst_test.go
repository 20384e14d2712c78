//go:build kubelet

package kubelet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	"github.com/headroom/headroom/e2e/lab"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	burstPods = 200
	// The pods that are not yet deleted ask for about as many CPUs as the nodes have.
	burstAlive = 26
	burstPace  = 100 * time.Millisecond
)

// burst submits the same pods each time. Once enough are alive, each comes with the deletion of another.
func (p *pool) burst(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	pace := time.NewTicker(burstPace)
	defer pace.Stop()
	var alive []string
	for i := range burstPods {
		<-pace.C
		if len(alive) == burstAlive {
			// The lesser of two draws favours the older pods, which have had time to start.
			at := min(random.IntN(len(alive)), random.IntN(len(alive)))
			check(t, p.Client.CoreV1().Pods(p.name).Delete(t.Context(), alive[at], metav1.DeleteOptions{}))
			alive = slices.Delete(alive, at, at+1)
		}
		alive = append(alive, fmt.Sprintf("p%03d", i))
		p.submit(t, alive[len(alive)-1], guaranteed(1+random.Int64N(9), random.Int64N(3)))
	}
}

// settle waits until each pod runs, has failed, or has no node that admits it, and counts them by phase.
func (p *pool) settle(t *testing.T) (phases map[corev1.PodPhase]int) {
	p.awaitPods(t, "", func(pods []corev1.Pod) error {
		phases = map[corev1.PodPhase]int{}
		for _, pod := range pods {
			phases[pod.Status.Phase]++
			if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "" {
				return fmt.Errorf("%s is still starting or ending", pod.Name)
			}
		}
		for _, pod := range slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }) {
			for _, node := range p.nodes {
				if advice, err := p.advise(t.Context(), node, pod.Spec); err != nil || advice.Verdict != headroomv1.Verdict_VERDICT_NO_FIT {
					return fmt.Errorf("%s is left pending with %v: %v, %w", pod.Name, pod.Status.Conditions, advice, err)
				}
			}
		}
		return nil
	})
	return phases
}

// rejections asks the kubelets themselves, since a pod can be deleted before its status says so.
func (p *pool) rejections(t *testing.T) (total float64) {
	for _, node := range p.nodes {
		text, err := node.Metrics(t.Context())
		check(t, err)
		count, _ := scrape.Page(text).Sum("kubelet_admission_rejections_total") // The series begins with the first rejection.
		total += count
	}
	return total
}

func TestBurst(t *testing.T) {
	enforce := []string{"--extender-mode", "enforce", "--extender-may-fail", "refuse"}
	restricted := lab.Policy{Topology: "restricted", PodScope: true, ReservedCPUs: "0,16"}
	for _, c := range []struct {
		name  string
		flags []string
		edit  func(string) string
		holds func(rejections float64) bool
	}{
		{"no-extender", nil, withoutExtender, func(n float64) bool { return n > 0 }},
		{"bind", append(enforce, "--extender-bind"), withBind, func(n float64) bool { return n == 0 }},
		{"no-bind", enforce, nil, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := startFleet(t, c.flags...).startPool(t, c.name, singleNUMA, singleNUMA, singleNUMA, restricted)
			p.startScheduler(t, c.edit)
			p.submit(t, "first", guaranteed(1, 0))
			p.awaitPods(t, "", allRunning(1))
			p.burst(t)
			phases := p.settle(t)
			rejections := p.rejections(t)
			metrics := scrape.Get(t, strings.TrimPrefix(p.url, "http://"))
			t.Logf("kubelets rejected %g of %d pods, and those left are %v\n%s", rejections, burstPods, phases,
				strings.Join(metrics.Lines(`headroom_(predictions_total|extender_(binds_total|call_duration_seconds_(sum|count)))\S* [^0]`), "\n"))
			if c.holds != nil && !c.holds(rejections) {
				t.Errorf("%g rejections\n%s", rejections, programs.Run(t, nil, "headroom", "incidents", "--server", p.url, "--kind", "rejection").Stdout)
			}
			if wrong, err := metrics.Sum(`headroom_predictions_total\{basis="kubelet".*result="disagreed"`); err != nil || wrong > 0 {
				t.Errorf("%g wrong predictions, %v\n%s", wrong, err, p.disagreements(t))
			}
		})
	}
}

func (p *pool) disagreements(t *testing.T) (evidence string) {
	for _, line := range strings.Split(strings.TrimSpace(p.run(t, 0, "", "incidents", "--kind", "disagreement")), "\n")[1:] {
		evidence += line + "\n" + p.run(t, 0, "", "incidents", strings.Fields(line)[0], "-o", "evidence")
	}
	return evidence
}
