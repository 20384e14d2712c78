package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const slurmYAMLSample = `---
- topology: Rack_Blocks
  block:
    block_sizes: [2, 4]
    blocks:
      - {block: b1, nodes: "n[1-2]"}
      - block: b2
        nodes: >
          n3,
          n4
- topology: ib
  cluster_default: True
  tree:
    switches:
      - {switch: top, children: "s[1-3]"}
      - {switch: s1, nodes: "n[1,3]"}
      - {switch: s2, nodes: n2}
      - {switch: s3}
- {topology: plain, cluster_default: true, flat: true}
- {topology: ranked, flat: {alpha_step_rank: true}}
- {topology: rings, ring: {rings: [{ring: r, nodes: "n[1-4]"}]}}
- {topology: unfilled, tree: {switches: []}}
`

func TestSlurmYAML(t *testing.T) {
	type summary struct {
		Levels    []string
		Paths     map[string][]string
		IsDefault bool
		Notes     int
	}
	flat := []string{"node"}
	want := map[string]summary{
		"rack-blocks": {
			Levels: []string{"block-4", "block", "node"},
			Paths:  map[string][]string{"n1": {"b1..b2", "b1"}, "n2": {"b1..b2", "b1"}, "n3": {"b1..b2", "b2"}, "n4": {"b1..b2", "b2"}},
		},
		"ib": {
			Levels:    []string{"spine", "leaf", "node"},
			Paths:     map[string][]string{"n1": {"top", "s1"}, "n2": {"top", "s2"}, "n3": {"top", "s1"}},
			IsDefault: true,
		},
		"plain":    {Levels: flat},
		"ranked":   {Levels: flat},
		"rings":    {Levels: flat, Notes: 1},
		"unfilled": {Levels: flat, Notes: 1},
	}
	definitions, err := Definitions([]byte(slurmYAMLSample), "f")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]summary{}
	for _, d := range definitions {
		topology := d.Topology
		got[d.Name] = summary{topology.LevelNames(), topology.Paths, topology.ClusterDefault, len(topology.Notes)}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMalformedSlurmYAML(t *testing.T) {
	tree := func(switches string) string { return "- {topology: t, tree: {switches: [" + switches + "]}}" }
	const place = "f: item 1 (topology t): "
	for text, want := range map[string]string{
		"- {topology: t}":                                                               place + "needs exactly one of tree",
		"- {topology: t, flat: true, tree: {}}":                                         place + "needs exactly one of tree",
		"- {topology: t, flat: 3}":                                                      place + "flat: must be true or false",
		"- {topology: t}\n- {flat: true}":                                               "f: item 2: topology: needs a name",
		"- {topology: t}\n- {topology: T}":                                              "f: item 2 (topology T): topology: an earlier entry is called t too",
		`[{"topology": "t", "flat": "no"}]`:                                             place + "needs exactly one of tree",
		tree("{switch: a, node: n}"):                                                    place + "tree.switches[0].node: not a field",
		tree("{switch: a, nodes: [n]}"):                                                 "f: item 1: tree.switches[0].nodes: must be text",
		tree("{nodes: n}"):                                                              place + `tree.switches[0]: "" is not one name`,
		tree("{switch: a, children: b}, {switch: c, nodes: n}"):                         place + "tree.switches[0]: no line defines switch b",
		tree("{switch: a, nodes: n, children: b}"):                                      place + "tree.switches[0]: a needs either",
		tree("{switch: a, nodes: 'n[1-2]'}, {switch: b, nodes: n2}"):                    place + "tree.switches[1]: node n2 is under a on tree.switches[0] too",
		"- {topology: t, block: {block_sizes: [2, 6], blocks: [{block: b, nodes: n}]}}": place + "block.block_sizes: BlockSizes: 6 is not 2 doubled",
	} {
		_, err := Definitions([]byte(text), "f")
		wantBadInput(t, err, want)
	}
}
