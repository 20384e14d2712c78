package nodes

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

func clock() time.Time { return scenario.Now }

func clusterOf(now func() time.Time, members ...scenario.NodeBuilder) *cluster.Cluster {
	c := cluster.New(now, time.Minute)
	for _, node := range members {
		node.AddTo(c.Fleet.Writer)
	}
	return c
}

func TestListPagesThroughTheMatchingNodes(t *testing.T) {
	inPool := func(name string) scenario.NodeBuilder { return scenario.Node(name).Label("pool", "gpu") }
	s := New(clusterOf(clock, inPool("a"), scenario.Node("b"), inPool("c"), scenario.Node("d"), inPool("e")))
	query := Query{Selector: labels.SelectorFromSet(labels.Set{"pool": "gpu"}), Limit: 2}
	for _, want := range []struct {
		names []string
		next  string
	}{{[]string{"a", "c"}, "e"}, {[]string{"e"}, ""}} {
		page := s.List(query)
		var names []string
		for _, node := range page.Nodes {
			names = append(names, node.Name)
		}
		if diff := cmp.Diff(want.names, names) + cmp.Diff(want.next, page.Next) + cmp.Diff(scenario.StaleBefore, page.StaleBefore); diff != "" {
			t.Error(diff)
		}
		query.From = page.Next
	}
}

func TestGet(t *testing.T) {
	c := clusterOf(clock, scenario.Node("fresh").OnlyReported(), scenario.Node("old").Stale())
	for name, want := range map[string]bool{"fresh": false, "old": true} {
		node, stale, err := New(c).Get(name)
		if err != nil || node.Name != name || stale != want {
			t.Errorf("%s: stale is %v, %v", name, stale, err)
		}
	}
	if _, _, err := New(c).Get("other"); !errors.Is(err, service.ErrNotFound) {
		t.Errorf("an unknown node: got %v", err)
	}
	c.SetWatchState(cluster.WatchState{Kind: "Nodes"})
	if _, _, err := New(c).Get("other"); !errors.Is(err, service.ErrUnavailable) {
		t.Errorf("an unknown node before the watch has synced: got %v", err)
	}
}
