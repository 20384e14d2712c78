//go:build kubelet

package scheduler

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom/headroom/e2e/lab"
)

// maxOpenPercent keeps the test from passing on answers that say nothing.
const maxOpenPercent = 5

type judgement int

const (
	right judgement = iota
	// open is an answer that allows what happened, and something else too.
	open
	wrong
)

// decision is one workload, with what Kubernetes did and how Headroom's answer compares.
type decision struct {
	feature, manifest string
	// outcome is the kind of thing that Kubernetes did, and detail has both sides' answers.
	outcome, detail string
	judgement       judgement
	// before has the cluster's objects as Headroom was asked about them.
	before []*unstructured.Unstructured
}

type tally struct {
	decisions, wrong, open int
	// outcomes counts each feature's decisions by outcome, to show that the cases are not all alike.
	outcomes map[string]map[string]int
}

func (c *testCluster) record(d decision) {
	c.t.Helper()
	c.results.decisions++
	if c.results.outcomes[d.feature] == nil {
		c.results.outcomes[d.feature] = map[string]int{}
	}
	c.results.outcomes[d.feature][d.outcome]++
	switch d.judgement {
	case right:
	case open:
		c.results.open++
		c.t.Logf("left open (%s): %s\n%s", d.feature, d.detail, d.manifest)
	case wrong:
		c.results.wrong++
		c.t.Errorf("wrong (%s): %s\nthe files for --from and -f are in %s", d.feature, d.detail, c.saveEvidence(d))
	}
}

// snapshot reads the subtest's objects back from the API server, with the pods that controllers made.
func (c *testCluster) snapshot() []*unstructured.Unstructured {
	c.t.Helper()
	kinds := map[string]*unstructured.Unstructured{"Namespace": c.parse("{apiVersion: v1, kind: Namespace}")}
	kinds["Pod"] = c.parse("{apiVersion: v1, kind: Pod}")
	for _, object := range c.created {
		kind := &unstructured.Unstructured{}
		kind.SetGroupVersionKind(object.GroupVersionKind())
		kinds[object.GetKind()] = kind
	}
	var objects []*unstructured.Unstructured
	for _, kind := range kinds {
		list, err := c.resourceOf(kind).List(c.t.Context(), metav1.ListOptions{})
		check(c.t, err)
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects
}

// saveEvidence returns the folder in which it wrote the files that repeat a decision.
func (c *testCluster) saveEvidence(d decision) string {
	c.t.Helper()
	dir := filepath.Join(lab.LogDir(), c.uniqueName(d.feature))
	check(c.t, os.Mkdir(dir, 0o755))
	objects, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": d.before})
	check(c.t, err)
	check(c.t, os.WriteFile(filepath.Join(dir, "cluster.json"), objects, 0o644))
	check(c.t, os.WriteFile(filepath.Join(dir, "workload.yaml"), []byte(d.manifest), 0o644))
	return dir
}

func (r *tally) report(t *testing.T) {
	for _, feature := range slices.Sorted(maps.Keys(r.outcomes)) {
		t.Logf("%-18s %v", feature, r.outcomes[feature])
	}
	t.Logf("%d decisions of a live scheduler: %d wrong, %d left open", r.decisions, r.wrong, r.open)
	if r.open*100 > r.decisions*maxOpenPercent {
		t.Errorf("more than %d%% of the decisions were left open", maxOpenPercent)
	}
}
