package topologyinfo

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

func annotated(name, switches string) network.Member {
	m := member(name, "b1", "r1")
	m.Switches = switches
	return m
}

func TestLint(t *testing.T) {
	const us = time.Microsecond
	slowRack := rackLevel
	slowRack.Latency = 5 * us
	inverted := &network.Topology{Cluster: network.Link{Latency: 2 * us}, Levels: []network.Level{blockLevel, slowRack, nodeLevel}}
	imported := &network.Topology{Levels: fabric.Levels, Notes: []string{"a note"}}
	for name, c := range map[string]struct {
		topology *network.Topology
		members  []network.Member
		want     []FindingGroup
	}{
		"a sound topology": {fabric, []network.Member{member("a", "b1", "r1"), member("b", "b1", "r2")}, nil},
		"a level that is slower than the cluster": {inverted, nil, []FindingGroup{{inverted, []Finding{
			{Cause: LevelLatencyFalls{Lower: Tier{Level: "rack", Latency: 5 * us}, Upper: Tier{Latency: 2 * us}}},
		}}}},
		"a switch that is slower than the one above": {
			fabric,
			[]network.Member{annotated("a", `{"b1": {"latency": "1us"}, "r1": {"latency": "3us"}}`)},
			[]FindingGroup{{fabric, []Finding{
				{SwitchLatencyFalls{Lower: Tier{"rack", "r1", 3 * us}, Upper: Tier{"block", "b1", us}}, []string{"a"}},
			}}},
		},
		"an unreadable annotation": {
			fabric,
			[]network.Member{annotated("a", `{"r1": {"distance": -1}}`)},
			[]FindingGroup{{nil, []Finding{{UnreadableAnnotation{"r1.hops: -1 is negative"}, []string{"a"}}}}},
		},
		"a rack in two blocks": {
			fabric,
			[]network.Member{member("a", "b1", "r1"), member("b", "b1", "r1"), member("c", "b2", "r1")},
			[]FindingGroup{{fabric, []Finding{{SeveralParents{"rack", "r1", []string{"b2", "b1"}}, []string{"c", "a", "b"}}}}},
		},
		"nodes that lack labels": {
			fabric,
			[]network.Member{member("a", "b1", ""), member("b", "", "")},
			[]FindingGroup{{fabric, []Finding{
				{MissingLabel{"rack", rackLevel.Label}, []string{"a", "b"}},
				{MissingLabel{"block", blockLevel.Label}, []string{"b"}},
			}}},
		},
		"an imported topology": {imported, nil, []FindingGroup{{imported, []Finding{{Cause: ImportNote{"a note"}}}}}},
		"a list that differs from the fleet": {
			listed,
			[]network.Member{{Name: "a"}, {Name: "new"}},
			[]FindingGroup{
				{listed, []Finding{{NotInFleet{}, []string{"b", "gone"}}}},
				{listed, []Finding{{NotInTree{}, []string{"new"}}}},
			},
		},
	} {
		got := Lint([]*network.Tree{network.NewTree(c.topology, c.members)}, c.members)
		if diff := cmp.Diff(LintResult{Topologies: []string{c.topology.Name}, Groups: c.want}, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
