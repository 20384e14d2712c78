package network

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

func TestHyperNodesThatAreNoTree(t *testing.T) {
	hyperNodes := []*kubeobject.HyperNode{
		{Meta: kubeobject.Meta{Name: "a"}, Tier: 1, NodeNames: []string{"n1"}, Children: []string{"top"}},
		{Meta: kubeobject.Meta{Name: "b"}, Tier: 1, NodeNames: []string{"n1", "n2"}},
		{Meta: kubeobject.Meta{Name: "top"}, Tier: 2, NodeNames: []string{"n3"}, Children: []string{"a", "gone"}},
		{Meta: kubeobject.Meta{Name: "twin"}, Tier: 2, Children: []string{"a"}},
	}
	got := FromHyperNodes(hyperNodes, []Member{{Name: "n1"}, {Name: "n2"}, {Name: "n3"}, {Name: "n4"}})

	wantPaths := map[string][]string{"n1": {"top", "a"}, "n2": {"b", "b"}, "n3": {"top", ""}, "n4": {"", ""}}
	if diff := cmp.Diff(wantPaths, got.Paths); diff != "" {
		t.Error(diff)
	}
	wantNotes := []string{
		"HyperNode a has the member top, whose tier is not lower; that member is left out",
		"HyperNode top has the member gone, which does not exist",
		"HyperNode a is in both top and twin; it is taken to be in top",
		"node n1 is in both a and b; it is taken to be in a",
	}
	if diff := cmp.Diff(wantNotes, got.Notes); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyHyperNodesHaveTiers(t *testing.T) {
	racks := &Topology{Levels: []Level{{Name: "rack"}, {Name: NodeLevel}}}
	if racks.HasLevel("tier-5") {
		t.Error("a topology of racks has the level tier-5")
	}
}
