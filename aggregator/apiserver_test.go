package aggregator_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// apiServer has Nodes and Pods, and no DRA API. It makes the faults and the
// kubelets' mistakes that e2e/kubelet cannot get from real ones.
type apiServer struct {
	t          *testing.T
	kubeconfig string

	mu      sync.Mutex
	changed chan struct{}
	events  []event
	// Watches from before oldest have expired. refusal, unless 0, answers every call.
	oldest, refusal int
}

type event struct {
	Type   string                     `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

func startAPIServer(t *testing.T, objects ...string) *apiServer {
	a := &apiServer{t: t, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), changed: make(chan struct{})}
	listener := httptest.NewServer(a)
	t.Cleanup(listener.Close)
	text := fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n", listener.URL)
	if err := os.WriteFile(a.kubeconfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	a.send("ADDED", objects...)
	return a
}

func (a *apiServer) edit(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *apiServer) send(kind string, objects ...string) {
	a.edit(func() { a.add(kind, objects...) })
}

func (a *apiServer) add(kind string, objects ...string) {
	for _, text := range objects {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			a.t.Error(err)
		}
		object.SetResourceVersion(strconv.Itoa(len(a.events) + 1))
		a.events = append(a.events, event{kind, object})
	}
}

func refuseWith(code int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`, code, http.StatusText(code))
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	kind := map[string]string{"nodes": "Node", "pods": "Pod"}[path.Base(r.URL.Path)]
	a.mu.Lock()
	events := a.events
	refusal := a.refusal
	a.mu.Unlock()
	switch {
	case refusal != 0:
		w.WriteHeader(refusal)
		fmt.Fprint(w, refuseWith(refusal))
	case strings.HasSuffix(r.URL.Path, "/binding"):
		w.WriteHeader(http.StatusCreated)
	case kind == "":
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Query().Has("watch"):
		a.watch(w, r, kind)
	default:
		current := map[string]*unstructured.Unstructured{}
		for _, e := range events {
			if e.Object.GetKind() != kind {
				continue
			}
			current[e.Object.GetName()] = e.Object
			if e.Type == "DELETED" {
				delete(current, e.Object.GetName())
			}
		}
		items, _ := json.Marshal(slices.Collect(maps.Values(current)))
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "%sList", "metadata": {"resourceVersion": "%d"}, "items": %s}`, kind, len(events), items)
	}
}

func (a *apiServer) watch(w http.ResponseWriter, r *http.Request, kind string) {
	for next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion")); r.Context().Err() == nil; {
		a.mu.Lock()
		events := a.events
		changed := a.changed
		oldest := a.oldest
		refusal := a.refusal
		a.mu.Unlock()
		if next < oldest {
			fmt.Fprintf(w, `{"type": "ERROR", "object": %s}`, refuseWith(http.StatusGone))
		}
		if next < oldest || refusal != 0 {
			return
		}
		for ; next < len(events); next++ {
			if events[next].Object.GetKind() == kind {
				_ = json.NewEncoder(w).Encode(events[next])
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
}

// clusterNode is the Node of a machine.
func clusterNode(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, uid: %[1]s, labels: {name: %[1]s}},
  status: {allocatable: {cpu: "30", memory: 31Gi, pods: "110", nvidia.com/gpu: "4"}}}`, name)
}
