//go:build bench

// Package scheduler measures how much the extender slows a real kube-scheduler.
package scheduler

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	"github.com/headroom/headroom/e2e/lab"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	nodeCount  = 1000
	podsInARun = 1000
	// warmUpPods is how many of a run's pods are not timed. It is the burst that the scheduler's default rate limit allows.
	warmUpPods  = 100
	targetShare = 0.8
)

const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, qps: %d, burst: %d}
profiles: [{schedulerName: %q}]
extenders: [%s]
`

const extenderConfig = `{urlPrefix: "http://%s/v1/extender", filterVerb: filter, prioritizeVerb: prioritize, preemptVerb: preempt,
  weight: 5, nodeCacheCapable: true}`

func TestMain(m *testing.M) {
	if err := lab.Enter(programs.DownloadModules); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type cluster struct {
	*lab.Cluster
	headroom *programs.Server
	nodes    map[string]*node
}

func startCluster(t *testing.T) *cluster {
	controlPlane, err := lab.StartSchedulingCluster(t.Context())
	check(t, err)
	c := &cluster{Cluster: controlPlane, nodes: createNodes(t, controlPlane.Client)}
	// The account that runs Postgres may not enter the parent of t.TempDir.
	dataDir, err := os.MkdirTemp("/run", "headroom")
	check(t, err)
	c.headroom = programs.Serve(t, "--data-dir", dataDir, "--kubeconfig", c.Kubeconfig, "--extender-mode", "enforce", "--stale-after", "1h")
	ingest := headroomv1.NewIngestServiceClient(programs.Dial(t, c.headroom.GRPC))
	var reporting errgroup.Group
	for _, n := range c.nodes {
		n.reporter = &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{ingest}}
		reporting.Go(func() error { return n.report(t.Context()) })
	}
	check(t, reporting.Wait())
	for _, n := range c.nodes {
		reporting.Go(func() error { return n.run(t.Context()) })
	}
	t.Cleanup(func() { check(t, reporting.Wait()) })
	return c
}

// podsPerSecond creates a run's pods, starts a scheduler for them, and returns the rate at which it binds them.
func (c *cluster) podsPerSecond(t *testing.T, schedulerName string, qps int, extender string) float64 {
	pods := c.Client.CoreV1().Pods("default")
	limits := resourceList(map[string]string{"cpu": "2", "memory": "4Gi"})
	var last *corev1.Pod
	for i := range podsInARun {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(schedulerName, "-", i)}}
		pod.Spec.SchedulerName = schedulerName
		pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Limits: limits}}}
		var err error
		last, err = pods.Create(t.Context(), pod, metav1.CreateOptions{})
		check(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	boundPods := cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", "default", fields.OneTermNotEqualSelector("spec.nodeName", ""))
	bindings, err := watchtools.NewRetryWatcherWithContext(ctx, last.ResourceVersion, boundPods)
	check(t, err)
	defer bindings.Stop()
	scheduler, err := c.StartScheduler(schedulerName, fmt.Appendf(nil, schedulerConfig, c.Kubeconfig, qps, 2*qps, schedulerName, extender))
	check(t, err)
	defer scheduler.Stop()

	var start time.Time
	for bound := 1; bound <= podsInARun; bound++ {
		pod, isPod := (<-bindings.ResultChan()).Object.(*corev1.Pod)
		if !isPod {
			t.Fatalf("the watch ended after %d pods were bound", bound-1)
		}
		c.nodes[pod.Spec.NodeName].bound <- pod
		if bound == warmUpPods {
			start = time.Now()
		}
	}
	return (podsInARun - warmUpPods) / time.Since(start).Seconds()
}

func TestSchedulerThroughput(t *testing.T) {
	c := startCluster(t)
	// 50 is the scheduler's default. With 5,000, the limit has no effect.
	for _, qps := range []int{50, 5000} {
		without := c.podsPerSecond(t, fmt.Sprint("plain-", qps), qps, "")
		with := c.podsPerSecond(t, fmt.Sprint("extended-", qps), qps, fmt.Sprintf(extenderConfig, c.headroom.HTTP))
		t.Logf("qps %d: %.0f pods a second with the extender, and %.0f without: %.0f%%, for a target of %.0f%%",
			qps, with, without, 100*with/without, 100*targetShare)
		if with < targetShare*without {
			t.Error("the target is missed")
		}
	}
}
