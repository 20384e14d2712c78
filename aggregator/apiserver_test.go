package aggregator_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
)

// apiServer has Nodes, Pods, workloads and the kinds of package objectkind, and no DRA API.
// It makes the faults and the kubelets' mistakes that e2e/kubelet cannot get from real ones.
type apiServer struct {
	t          *testing.T
	kubeconfig string

	mu      sync.Mutex
	changed chan struct{}
	events  []event
	// Watches from before oldest have expired. refusal, unless 0, answers every call.
	oldest, refusal int
	// forbidden has the resources that RBAC does not let the client read.
	forbidden []string
	// notServed has the API groups, and the group versions, whose CRDs are not installed.
	notServed []string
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

// servedAt returns the kind that is listed at a path, and the resources that discovery gives there. Both can be empty.
func servedAt(urlPath string) (listed schema.GroupVersionKind, resources []metav1.APIResource) {
	core := []schema.GroupVersion{{Version: "v1"}}
	kinds := []*objectkind.Kind{{Name: "Node", Plural: "Nodes", Versions: core}, {Name: "Pod", Plural: "Pods", Versions: core}}
	kinds = append(kinds,
		&objectkind.Kind{Name: "Workload", Plural: "Workloads", Versions: objectkind.KueueVersions},
		&objectkind.Kind{Name: "JobSet", Plural: "JobSets", Versions: []schema.GroupVersion{{Group: "jobset.x-k8s.io", Version: "v1alpha2"}}},
		&objectkind.Kind{Name: "Topology", Plural: "Topologies", Versions: objectkind.KueueVersions},
	)
	for _, kind := range append(kinds, objectkind.All...) {
		for _, version := range kind.Versions {
			if strings.HasSuffix(urlPath, "/"+version.String()+"/"+kind.Resource()) {
				listed = version.WithKind(kind.Name)
			}
			if urlPath == "/apis/"+version.String() {
				resources = append(resources, metav1.APIResource{Name: kind.Resource()})
			}
		}
	}
	return listed, resources
}

// currentObjects returns the objects of a kind that some events leave, by NAMESPACE/NAME.
func currentObjects(events []event, kind string) map[string]*unstructured.Unstructured {
	current := map[string]*unstructured.Unstructured{}
	for _, e := range events {
		if e.Object.GetKind() != kind {
			continue
		}
		name := e.Object.GetNamespace() + "/" + e.Object.GetName()
		current[name] = e.Object
		if e.Type == "DELETED" {
			delete(current, name)
		}
	}
	return current
}

// objectAt returns the object of a named API group that some events leave at a path, or nil.
func objectAt(events []event, urlPath string) (found *unstructured.Unstructured) {
	for _, e := range events {
		o := e.Object
		if urlPath != fmt.Sprintf("/apis/%s/namespaces/%s/%ss/%s", o.GetAPIVersion(), o.GetNamespace(), strings.ToLower(o.GetKind()), o.GetName()) {
			continue
		}
		found = o
		if e.Type == "DELETED" {
			found = nil
		}
	}
	return found
}

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	kind, resources := servedAt(r.URL.Path)
	a.mu.Lock()
	events := a.events
	refusal := a.refusal
	if slices.ContainsFunc(strings.Split(r.URL.Path, "/"), func(part string) bool { return slices.Contains(a.forbidden, part) }) {
		refusal = http.StatusForbidden
	}
	if slices.ContainsFunc(a.notServed, func(api string) bool { return strings.HasPrefix(r.URL.Path, "/apis/"+api) }) {
		refusal = http.StatusNotFound
	}
	a.mu.Unlock()
	named := objectAt(events, r.URL.Path)
	switch {
	case refusal != 0:
		w.WriteHeader(refusal)
		fmt.Fprint(w, refuseWith(refusal))
	case strings.HasSuffix(r.URL.Path, "/binding"):
		w.WriteHeader(http.StatusCreated)
	case named != nil:
		_ = json.NewEncoder(w).Encode(named)
	case resources != nil:
		listKind := metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{TypeMeta: listKind, APIResources: resources})
	case kind.Empty():
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Query().Has("watch"):
		a.watch(w, r, kind.Kind)
	default:
		items, _ := json.Marshal(slices.Collect(maps.Values(currentObjects(events, kind.Kind))))
		const list = `{"apiVersion": "%s", "kind": "%sList", "metadata": {"resourceVersion": "%d"}, "items": %s}`
		fmt.Fprintf(w, list, kind.GroupVersion(), kind.Kind, len(events), items)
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
