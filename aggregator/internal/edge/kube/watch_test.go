package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// steps receives what a reflector does, in order: each change to the store, and each line that it logs.
type steps chan string

func (s steps) Enabled(context.Context, slog.Level) bool { return true }
func (s steps) WithAttrs([]slog.Attr) slog.Handler       { return s }
func (s steps) WithGroup(string) slog.Handler            { return s }

func (s steps) Handle(_ context.Context, record slog.Record) error {
	step := record.Message
	record.Attrs(func(a slog.Attr) bool {
		if a.Key == "fix" {
			step = "fix: " + a.Value.String()
		}
		return true
	})
	s <- step
	return nil
}

func (s steps) apply(object metav1.Object) (func(), error) {
	id := object.GetName() + "/" + string(object.GetUID())
	s <- "apply " + id
	return func() { s <- "remove " + id }, nil
}

func (s steps) expect(t *testing.T, want ...string) {
	t.Helper()
	for _, step := range want {
		select {
		case got := <-s:
			if got != step {
				t.Fatalf("got %q, want %q", got, step)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%q did not happen", step)
		}
	}
}

// reflectNodes runs the reflector for Nodes against an API server with the given handlers.
func reflectNodes(t *testing.T, list, watch http.HandlerFunc) steps {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			watch(w, r)
		} else {
			list(w, r)
		}
	}))
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	const format = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n"
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, format, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := Connect(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	seen := make(steps, 100)
	nodes := client.listWatchers(cluster.New(time.Now, time.Minute), slog.New(seen))[0]
	nodes.store.apply = seen.apply
	var running sync.WaitGroup
	running.Go(func() { runReflector(t.Context(), nodes) })
	t.Cleanup(running.Wait)
	return seen
}

func node(name, uid string) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(uid), ResourceVersion: "1"}}
}

func writePage(w http.ResponseWriter, next string, nodes ...corev1.Node) {
	_ = json.NewEncoder(w).Encode(corev1.NodeList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"},
		ListMeta: metav1.ListMeta{ResourceVersion: "1", Continue: next},
		Items:    nodes,
	})
}

func keepOpen(w http.ResponseWriter, r *http.Request) {
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestPageIsAppliedBeforeTheListEnds(t *testing.T) {
	sendSecondPage := make(chan struct{})
	list := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("limit") == "" {
			t.Errorf("%s asks for every object at once", r.URL)
		}
		if r.URL.Query().Get("continue") == "" {
			writePage(w, "more", node("a", "1"))
			return
		}
		select {
		case <-sendSecondPage:
			writePage(w, "", node("b", "2"))
		case <-r.Context().Done():
		}
	}
	seen := reflectNodes(t, list, keepOpen)
	seen.expect(t, "apply a/1")
	close(sendSecondPage)
	seen.expect(t, "apply b/2", "following the cluster")
}

func TestBrokenWatchIsReportedAndFollowedByAList(t *testing.T) {
	const status = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d}`
	errorEvent := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"type": "ERROR", "object": `+status+`}`, code)
		}
	}
	refusal := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprintf(w, status, code)
		}
	}
	const opened = "following the cluster"
	for name, c := range map[string]struct {
		firstWatch http.HandlerFunc
		want       []string
	}{
		"forbidden":           {refusal(403), []string{"fix: " + permissionTo(corev1.Resource("nodes"), "list", "watch").fix()}},
		"throttled":           {refusal(429), []string{"fix: see the API server's log"}},
		"throttled once open": {errorEvent(429), []string{opened, "fix: see the API server's log"}},
		"expired":             {errorEvent(410), []string{opened, "fix: wait while all are listed again"}},
	} {
		t.Run(name, func(t *testing.T) {
			var broke atomic.Bool
			list := func(w http.ResponseWriter, _ *http.Request) {
				if broke.Load() {
					writePage(w, "", node("kept", "1"), node("replaced", "4"))
				} else {
					writePage(w, "", node("kept", "1"), node("replaced", "2"), node("deleted", "3"))
				}
			}
			watch := func(w http.ResponseWriter, r *http.Request) {
				if broke.Swap(true) {
					keepOpen(w, r)
				} else {
					c.firstWatch(w, r)
				}
			}
			seen := reflectNodes(t, list, watch)
			seen.expect(t, "apply kept/1", "apply replaced/2", "apply deleted/3")
			seen.expect(t, c.want...)
			seen.expect(t, "remove replaced/2", "apply replaced/4", "remove deleted/3", opened)
		})
	}
}
