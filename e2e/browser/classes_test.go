package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestClassPageKeepsTheCPUsAndMemory(t *testing.T) {
	server := serveNodes(t, []*headroomv1.NodeSnapshot{synthetic.New(0, 0).Snapshot})
	b := open(t, "http://"+server.HTTP)
	const countedFor = "20 CPUs and 64Gi of memory"
	b.visit("/classes?cpus=20&memory=64Gi", 200, countedFor)
	b.click("td a", countedFor)
	// Each NUMA node has four GPUs, and CPUs for only two such pods.
	b.expectTexts("tbody tr", "nvidia.com/gpu 4 8")
	b.click(".eyebrow a", countedFor)
	b.click("td a", countedFor)
	b.click("#on-map", "4 of 8 nvidia.com/gpu usable")
	b.visit("/classes/nvidia.com/gpu?cpus=20&memory=64Gi", 200, countedFor)
	b.click("#ask", "placed")
	b.expectCount(".cores .new", 20)
	b.visit("/classes/nvidia.com/gpu?cpus=lots", 400, "CPUs for each device")
	b.visit("/classes?cpus=-1", 400, "is not an amount")
	b.visit("/classes?memory=32", 400, "give a unit")
}

// cluster is an API server with one Node, whose watch of Pods sends what a test gives it.
type cluster struct {
	kubeconfig string
	podEvents  chan string
	// down is closed to end the watches, and to refuse every later call.
	down chan struct{}
}

const clusterNode = `{"metadata": {"name": "node-00000", "uid": "n"},
  "status": {"allocatable": {"cpu": "94", "memory": "767Gi", "pods": "110", "nvidia.com/gpu": "8"}}}`

func startCluster(t *testing.T) *cluster {
	c := &cluster{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), podEvents: make(chan string, 10), down: make(chan struct{})}
	listener := httptest.NewServer(c)
	t.Cleanup(listener.Close)
	const format = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n"
	if err := os.WriteFile(c.kubeconfig, fmt.Appendf(nil, format, listener.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const list = `{"apiVersion": "v1", "kind": "%sList", "metadata": {"resourceVersion": "1"}, "items": [%s]}`
	select {
	case <-c.down:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	default:
	}
	w.Header().Set("Content-Type", "application/json")
	isWatch := r.URL.Query().Has("watch")
	switch {
	case r.URL.Path == "/api/v1/nodes" && isWatch:
		c.watch(w, r, nil)
	case r.URL.Path == "/api/v1/nodes":
		fmt.Fprintf(w, list, "Node", clusterNode)
	case r.URL.Path == "/api/v1/pods" && isWatch:
		c.watch(w, r, c.podEvents)
	case r.URL.Path == "/api/v1/pods":
		fmt.Fprintf(w, list, "Pod", "")
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (c *cluster) watch(w http.ResponseWriter, r *http.Request, events <-chan string) {
	for {
		w.(http.Flusher).Flush()
		select {
		case event := <-events:
			fmt.Fprintln(w, event)
		case <-c.down:
			return
		case <-r.Context().Done():
			return
		}
	}
}

// awaitOutput runs a command until its output has a text.
func awaitOutput(t *testing.T, server *programs.Server, want string, args ...string) {
	t.Helper()
	programs.Eventually(t, func() error {
		result := programs.Run(t, nil, "headroom", append(args, "--server", server.HTTP)...)
		if !strings.Contains(result.Stdout, want) {
			return fmt.Errorf("%s lacks %q:\n%s%s", args, want, result.Stdout, result.Stderr)
		}
		return nil
	})
}

func TestClassesWarnWhileTheWatchIsDown(t *testing.T) {
	const warning = "have not been followed since"
	c := startCluster(t)
	server := serveNodes(t, []*headroomv1.NodeSnapshot{synthetic.New(0, 0).Snapshot}, "--kubeconfig", c.kubeconfig)
	awaitOutput(t, server, synthetic.GPU, "classes")
	b := open(t, "http://"+server.HTTP)
	b.visit("/classes", 200, synthetic.GPU)
	b.expectCount(".notice", 0)

	close(c.down)
	awaitOutput(t, server, warning, "classes")
	awaitOutput(t, server, warning, "classes", synthetic.GPU)
	node := synthetic.New(0, 0).Snapshot.GetName()
	awaitOutput(t, server, warning, "node", node)
	for _, path := range []string{"/classes", "/classes/" + synthetic.GPU, "/", "/nodes/" + node, "/rejections"} {
		b.visit(path, 200, warning)
		b.expectTexts(".notice", warning)
	}
}

// podEvent has a pod whose init container asks for more CPUs than one NUMA node has.
const podEvent = `{"type": %q, "object": {"apiVersion": "v1", "kind": "Pod",
  "metadata": {"namespace": "batch", "name": "build", "uid": "u", "resourceVersion": "%d"},
  "spec": {"nodeName": "node-00000",
    "initContainers": [{"name": "fetch", "resources": {"limits": {"cpu": "60", "memory": "1073741824"}}}],
    "containers": [{"name": "app", "resources": {"limits": {"cpu": "4", "memory": "34359738368"}}}]},
  "status": %s}}`

func TestRejectionShowsThePodAndItsNearestMiss(t *testing.T) {
	c := startCluster(t)
	server := serveNodes(t, []*headroomv1.NodeSnapshot{synthetic.New(0, 0).Snapshot}, "--kubeconfig", c.kubeconfig)
	awaitOutput(t, server, synthetic.GPU, "classes")
	c.podEvents <- fmt.Sprintf(podEvent, "ADDED", 2, `{"phase": "Pending"}`)
	c.podEvents <- fmt.Sprintf(podEvent, "MODIFIED", 3, `{"phase": "Failed", "reason": "TopologyAffinityError", "message": "Pod was rejected"}`)
	awaitOutput(t, server, "batch/build", "incidents")

	b := open(t, "http://"+server.HTTP)
	b.visit("/rejections", 200, "batch/build")
	b.click("td a", "batch/build")
	b.expectTexts("tr", "fetch init container CPU 60, memory 1Gi", "app container CPU 4, memory 32Gi")
	b.expectTexts("#nearest-miss", "needs 60 CPUs", "in container fetch")
	awaitOutput(t, server, "CPU 60, memory 1Gi", "incidents", "1")
}
