package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// underHyperNodes returns six nodes of one CPU. Three leaves have two, two and one of them, and a spine joins the first two leaves.
func underHyperNodes(t *testing.T) *cache.Cache {
	fleet := racks(t, "a11:1 a12:1 b11:1 b12:1 c11:1 d11:1")
	hyperNode := func(name, spec string) string { return scenario.Manifest("HyperNode", name, "spec: {"+spec+"}") }
	scenario.AddObjects(fleet,
		hyperNode("leaf-a", `tier: 1, tierName: tor, members: [{type: Node, selector: {regexMatch: {pattern: "^a"}}}]`),
		hyperNode("leaf-b", `tier: 1, members: [{type: Node, selector: {labelMatch: {matchLabels: {block: b}}}}]`),
		hyperNode("leaf-c", `tier: "1", members: [{type: Node, selector: {exactMatch: {name: c11}}}]`),
		hyperNode("spine", `tier: 3, members: [
			{type: HyperNode, selector: {exactMatch: {name: leaf-a}}}, {type: HyperNode, selector: {exactMatch: {name: leaf-b}}}]`),
	)
	return fleet
}

func TestGangsUnderHyperNodes(t *testing.T) {
	for name, c := range map[string]struct {
		workers int
		fields  string
		want    []string
	}{
		"within a leaf":                      {2, `required_level: "tier-1"`, []string{"a11", "a12"}},
		"too many for a leaf":                {3, `required_level: "tier-1"`, nil},
		"by the tier's name":                 {2, `required_level: "tor"`, []string{"a11", "a12"}},
		"too many by the tier's name":        {3, `required_level: "tor"`, nil},
		"a missing tier means the one below": {3, `required_level: "tier-2"`, nil},
		"within the spine":                   {4, `required_level: "tier-3"`, []string{"a11", "a12", "b11", "b12"}},
		"too many for the spine":             {5, `required_level: "tier-3"`, nil},
		"a tier above the highest": {
			6, `required_level: "tier-4" slices {level: "tier-4" size: 3} constraints {level: "tier-9"}`,
			[]string{"a11", "a12", "b11", "b12", "c11", "d11"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := nodesOf(advise(t, underHyperNodes(t), gangOf(c.workers, c.fields)).GetPlacements()...)
			slices.Sort(got)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTopologyFollowsItsHyperNodes(t *testing.T) {
	fleet := underHyperNodes(t)
	levels := func() string { return fmt.Sprint(fleet.Snapshot().Topologies.List()[1].LevelNames()) }
	if got := levels(); got != "[tier-3 tier-1 node]" {
		t.Errorf("got the levels %s", got)
	}
	fleet.DeleteKubeObject(kubeobject.Key{Kind: kubeobject.HyperNodeKind, Meta: kubeobject.Meta{Name: "spine"}})
	if got := levels(); got != "[tier-1 node]" {
		t.Errorf("got the levels %s without the spine", got)
	}
	applied := fleet.Snapshot().WithApplied([]kubeobject.Object{&kubeobject.HyperNode{Meta: kubeobject.Meta{Name: "new"}, Tier: 2}})
	if got := fmt.Sprint(applied.Topologies.List()[1].LevelNames()); got != "[tier-2 tier-1 node]" {
		t.Errorf("got the levels %s with a request's own HyperNode", got)
	}
}
