//go:build kubelet

package scheduler

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
)

// probePrefix starts the name of a pod that the scheduler filters nodes for, but never binds.
const probePrefix = "probe"

const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, qps: 500, burst: 500}
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true}]
`

// controlPlane is the programs that all subtests share.
type controlPlane struct {
	*lab.Cluster
	dynamic  dynamic.Interface
	extender *recordingExtender
	headroom *programs.Server
	// serial numbers the names that must not be used twice.
	serial int
}

func startControlPlane(t *testing.T) *controlPlane {
	t.Helper()
	cluster, err := lab.StartSchedulingCluster(t.Context())
	check(t, err)
	p := &controlPlane{Cluster: cluster, extender: &recordingExtender{accepted: map[string][]string{}}}

	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	check(t, err)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	p.dynamic, err = dynamic.NewForConfig(config)
	check(t, err)

	extender := httptest.NewServer(p.extender)
	t.Cleanup(extender.Close)
	scheduler, err := cluster.StartScheduler("default", fmt.Appendf(nil, schedulerConfig, cluster.Kubeconfig, extender.URL))
	check(t, err)
	t.Cleanup(scheduler.Stop)
	controllers, err := cluster.StartControllers()
	check(t, err)
	t.Cleanup(controllers.Stop)

	// The account that runs Postgres may not enter the parent of t.TempDir.
	dataDir, err := os.MkdirTemp("/run", "headroom")
	check(t, err)
	p.headroom = programs.Serve(t, "--data-dir", dataDir, "--kubeconfig", cluster.Kubeconfig)
	return p
}

func (p *controlPlane) uniqueName(prefix string) string {
	p.serial++
	return fmt.Sprint(prefix, "-", p.serial)
}

// recordingExtender notes the nodes that passed the scheduler's own filters for a probe.
// It then refuses them all, so that the cluster stays as it was. Other pods keep all their nodes.
type recordingExtender struct {
	mu       sync.Mutex
	accepted map[string][]string
}

func (e *recordingExtender) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var args extenderv1.ExtenderArgs
	if err := json.NewDecoder(request.Body).Decode(&args); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	result := extenderv1.ExtenderFilterResult{NodeNames: args.NodeNames}
	if strings.HasPrefix(args.Pod.Name, probePrefix) {
		e.mu.Lock()
		e.accepted[args.Pod.Name] = slices.Sorted(slices.Values(*args.NodeNames))
		e.mu.Unlock()
		result.NodeNames = &[]string{}
	}
	_ = json.NewEncoder(w).Encode(result) // The scheduler tries again if it gets no answer.
}

// acceptedNodes returns the nodes that passed for a probe, in order of name.
func (e *recordingExtender) acceptedNodes(probe string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.accepted[probe]
}
