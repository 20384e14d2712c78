//go:build bench

package fleet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Kueue sees every query's changes, but is slow enough to answer only one query in so many.
const kueueStride = 4

// kueueFixture is what peers/kueue reads.
type kueueFixture struct {
	Levels []string
	Nodes  []kueueNode
	Pods   []kueuePod
	Gang   struct {
		Count               int32
		Required, Preferred string
	}
	Queries []kueueQuery
}

type kueueNode struct {
	Name                string
	Labels, Allocatable map[string]string
}

type kueuePod struct {
	Name, Node string
	Requests   map[string]string
}

type kueueQuery struct {
	Gone     []string
	Come     []kueuePod
	Requests map[string]string
}

// newKueueFixture has the cluster as it stands, and no queries.
func newKueueFixture(c *cluster, g gang) *kueueFixture {
	f := &kueueFixture{Levels: []string{levelLabels["spine"], levelLabels["block"], levelLabels["rack"], corev1.LabelHostname}}
	f.Gang.Count = g.count
	f.Gang.Required = levelLabels[g.required]
	f.Gang.Preferred = levelLabels[g.preferred]
	for _, h := range c.hosts {
		f.Nodes = append(f.Nodes, kueueNode{h.name, h.labels(), h.allocatable()})
		for _, pod := range h.tenants {
			if pod != nil {
				f.Pods = append(f.Pods, kueuePod{pod.name, h.name, pod.requests()})
			}
		}
	}
	return f
}

// replay gives Kueue the queries that Headroom answered, and returns its times for snapshot plus search.
func (f *kueueFixture) replay(t *testing.T, peer string, queries []gangQuery) (whole timings) {
	t.Helper()
	for i, query := range queries {
		var q kueueQuery
		for _, c := range query.changes {
			if c.gone {
				q.Gone = append(q.Gone, c.tenant.name)
			} else {
				q.Come = append(q.Come, kueuePod{c.tenant.name, c.host.name, c.tenant.requests()})
			}
		}
		if i < warmUpQueries || i%kueueStride == 0 {
			q.Requests = query.podRequests()
		}
		f.Queries = append(f.Queries, q)
	}
	var answers []struct {
		ChangeSeconds, SnapshotSeconds, SearchSeconds float64
		Placed                                        int32
		Units                                         []int
		Failure                                       string
	}
	runPeer(t, peer, f, &answers)
	var changes, search timings
	for i, a := range answers {
		if a.Placed != f.Gang.Count {
			t.Fatalf("answer %d: Kueue placed %d of %d pods: %s", i, a.Placed, f.Gang.Count, a.Failure)
		}
		if i >= warmUpQueries {
			whole = append(whole, a.SnapshotSeconds+a.SearchSeconds)
			search = append(search, a.SearchSeconds)
			changes = append(changes, a.ChangeSeconds)
		}
	}
	t.Logf("Kueue, %d queries: %s; its search alone: %s; its changes, not counted: %s; last in %v spines, blocks, racks and nodes",
		len(whole), summary(whole), summary(search), summary(changes), answers[len(answers)-1].Units)
	return whole
}
