package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func configMap(label string, data ...string) string {
	values := map[string]string{}
	for i := 0; i < len(data); i += 2 {
		values[data[i]] = data[i+1]
	}
	text, _ := json.Marshal(values)
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: w, labels: {" + label + ": ''}}\ndata: " + string(text) + "\n---\n"
}

func racks(tree string) string {
	return configMap("sakkara.topology", "level-names", `["rack", "node"]`, "tree", tree)
}

func kueueLevels(labels ...string) string {
	return object("kueue.x-k8s.io/v1beta2", "Topology", "levels: [{nodeLabel: "+strings.Join(labels, "}, {nodeLabel: ")+"}]")
}

// switchChain is so many switches above one leaf, the highest first.
func switchChain(count int) (text string) {
	for i := count; i > 0; i-- {
		text += fmt.Sprintf("SwitchName=s%d Switches=s%d\n", i, i-1)
	}
	return text + "SwitchName=s0 Nodes=n"
}

func TestTopologies(t *testing.T) {
	const (
		twoLeaves = "SwitchName=a Nodes=n[01-04]\nSwitchName=b Nodes=n[05-08],login\n"
		a, b      = `{name: "a" nodes: "n[01-04]"}`, `{name: "b" nodes: "n[05-08],login"}`
		twoTiers  = `levels [{name: "spine"}, {name: "leaf"}] `
		underTop  = twoTiers + `tree {name: "top" units [` + a + `,` + b + `]}`
	)
	for name, c := range map[string]struct{ text, name, want string }{
		"own": {
			object("headroom.dev/v1", "Topology", "levels: [{nodeLabel: a.io/rack, hops: 2, latency: 2us, bandwidth: 400Gbps}], cluster: {hops: 4}"), "w",
			`levels {node_label: "a.io/rack" hops: 2 latency: "2us" bandwidth: "400Gbps"} cluster {hops: 4}`,
		},
		"Kueue": {
			kueueLevels("a.io/block", "a.io/rack", "kubernetes.io/hostname") + "status: {}", "w",
			`levels [{node_label: "a.io/block"}, {node_label: "a.io/rack"}]`,
		},
		"Kueue, labels that end alike": {
			kueueLevels("a.io/id", "b.io/id", "rack", "b.io/node"), "w",
			`levels [{name: "level-4" node_label: "a.io/id"}, {name: "level-3" node_label: "b.io/id"}, {node_label: "rack"}, {name: "level-1" node_label: "b.io/node"}]`,
		},
		"Sakkara": {
			configMap("sakkara.topology", "name", " My_Tree..1 ", "resource-names", `["cpu"]`, "level-names", `["room", "rack", "server"]`,
				"tree", `{"z": {"r": {"n1": {}, "n0": {}}}, "a": {"r": {"n2": {}}}}`), "my-tree.1",
			`levels [{name: "room"}, {name: "rack"}] node_level: "server"
			tree [{name: "z" units {name: "r" nodes: ["n1", "n0"]}}, {name: "a" units {name: "r" nodes: "n2"}}]`,
		},
		"Sakkara, flat": {configMap("sakkara.topology", "name", "?", "level-names", `["node"]`, "tree", `{"n": {}}`), "w", `node_level: "node" nodes: "n"`},
		"Slurm":         {twoLeaves + "SwitchName=top Switches=a,b LinkSpeed=100", "slurm", underTop},
		"Slurm, as typed": {
			"\n# Fabric: IB\n  switchname = top\tSWITCHES=b,\\\na # both\n\nSwitchName=a \\\n  Nodes=\"n[01-04]\"\nSwitchName=b Nodes=n[05-08],login \\", "slurm", underTop,
		},
		"Slurm, from Windows": {
			utf16(t, unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(twoLeaves, "\n", "\r\n")+"SwitchName=top Switches=a,b"), "slurm", underTop,
		},
		"Slurm, unconnected": {twoLeaves, "slurm", `levels {name: "leaf"} disconnected: true tree [` + a + `,` + b + `]`},
		"Slurm, fat tree": {
			twoLeaves + "SwitchName=a2 Nodes=n04,n[01-03]\nSwitchName=top Switches=a,b\nSwitchName=top2 Switches=b,a2", "slurm", underTop,
		},
		"Slurm, uneven": {
			twoLeaves + "SwitchName=c Nodes=c\nSwitchName=mid Switches=a\nSwitchName=top Switches=mid,b,c\nSwitchName=far Nodes=f", "slurm",
			`levels {name: "core"}` + twoTiers + `disconnected: true tree [
				{name: "top" units [{name: "b" units ` + b + `}, {name: "c" units {name: "c" nodes: "c"}}, {name: "mid" units ` + a + `}]},
				{name: "far" units {name: "far" units {name: "far" nodes: "f"}}}]`,
		},
		"Slurm, two parents": {
			twoLeaves + "SwitchName=top Switches=a,b\nSwitchName=spare Switches=b", "slurm",
			underTop + `notes: "line 4: switch b is under both top and spare; it is taken to be under top"`,
		},
		"Slurm, tall": {
			switchChain(3), "slurm", `levels [{name: "level-4"}, {name: "core"}]` + twoTiers + `tree {name: "s3" units {name: "s2" units {name: "s1" units {name: "s0" nodes: "n"}}}}`,
		},
		"Slurm, blocks alone": {"BlockName=a Nodes=n[01-04]", "slurm", `levels {name: "block"} tree ` + a},
		"Slurm, blocks": {
			"BlockSizes=4,8,32\n" + strings.ReplaceAll(twoLeaves, "Switch", "Block") + "BlockName=c\nBlockName=d Nodes=d\nBlockName=e Nodes=e", "slurm",
			`levels [{name: "block-32"}, {name: "block-8"}, {name: "block"}] tree {name: "a..e" units [
				{name: "a..b" units [` + a + `,` + b + `]}, {name: "c..d" units [{name: "c"}, {name: "d" nodes: "d"}]}, {name: "e" units {name: "e" nodes: "e"}}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			list, err := Definitions([]byte(c.text), "f")
			if err != nil || len(list) != 1 {
				t.Fatal(list, err)
			}
			got := &headroomv1.TopologySpec{}
			want := &headroomv1.TopologySpec{}
			if err := prototext.Unmarshal([]byte(c.want), want); err != nil {
				t.Fatal(err)
			}
			if err := (Object{APIVersion: headroomAPIVersion, JSON: list[0].Manifest}).IntoHeadroomKind("spec", got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(model.Ref{Kind: "Topology", Name: c.name}, list[0].Ref) + cmp.Diff(want, got, protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
			stored, err := Definitions(list[0].Manifest, "the database")
			if diff := cmp.Diff(list, stored); err != nil || diff != "" || list[0].Topology.Name != c.name {
				t.Error(list[0].Topology.Name, err, diff)
			}
		})
	}
}

func TestTopologiesRefused(t *testing.T) {
	const leaf = "SwitchName=a Nodes=n[1-4]\n"
	levels := func(names string) string { return configMap("sakkara.topology", "level-names", names) }
	var padded, repetitive strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&padded, "SwitchName=%0200d Nodes=n%[1]d\n", i)
	}
	for i := range 21 {
		fmt.Fprintf(&repetitive, "SwitchName=s%d Nodes=n[1-100000]\n", i)
	}
	for name, c := range map[string]struct{ text, want string }{
		"own: unknown field":   {object("headroom.dev/v1", "Topology", "levels: [{label: a}]"), "(Topology w): spec.levels[0].label: unknown field"},
		"own: latency":         {object("headroom.dev/v1", "Topology", "levels: [{nodeLabel: a, latency: 2}]"), `spec.levels[0].latency: "2" is not a time`},
		"own: version":         {object("v1", "Topology", ""), "apiVersion: must be headroom.dev/v1"},
		"another's Topology":   {object("kai.scheduler/v1", "Topology", ""), "cannot be applied"},
		"another ConfigMap":    {configMap("app"), "cannot be applied"},
		"Kueue: no levels":     {object("kueue.x-k8s.io/v1alpha1", "Topology", ""), "spec.levels: missing"},
		"Kueue: hostname":      {kueueLevels("kubernetes.io/hostname", "rack"), "spec.levels[0].nodeLabel: kubernetes.io/hostname can only be the last"},
		"Kueue: label":         {kueueLevels("a b"), `spec.levels[0].nodeLabel: "a b" is not the key`},
		"Kueue: label twice":   {kueueLevels("rack", "rack"), "spec.levels[1].name: an earlier level"},
		"Sakkara: node twice":  {racks(`{"a": {"n": {}}, "b": {"n": {}}}`), "(ConfigMap w): data.tree.b.n: this node is under data.tree.a too"},
		"Sakkara: key twice":   {racks(`{"a": {"n": {}}, "a": {"m": {}}}`), "data.tree.a: this key is repeated"},
		"Sakkara: shallow":     {racks(`{"a": {"n": {}}, "m": {}}`), "data.tree.m: has no node under it"},
		"Sakkara: deep":        {racks(`{"a": {"n": {"x": {}}}}`), `data.tree.a.n: has "x" under it`},
		"Sakkara: a list":      {racks(`{"a": ["n"]}`), "data.tree.a: must be a JSON object"},
		"Sakkara: cut short":   {racks(`{"a": {`), "data.tree: is not JSON"},
		"Sakkara: no tree":     {racks(""), "data.tree: missing"},
		"Sakkara: empty key":   {racks(`{"": {}}`), "data.tree: has an empty key"},
		"Sakkara: hostlist":    {racks(`{"a": {"n,m": {}}}`), "data.tree.a.n,m: is not the name of a node"},
		"Sakkara: levels":      {levels("rack, node"), "data.level-names: must be a JSON list"},
		"Sakkara: level twice": {levels(`["a", "a"]`), `data.level-names[1]: "a" is empty or repeated`},
		"Sakkara: node above":  {levels(`["node", "a"]`), "data.level-names[0]: only the last level"},
		"Sakkara: many levels": {levels("[" + strings.Repeat(`"a",`, 17) + `"b"]`), "17 levels above the nodes are past the limit of 16"},
		"Slurm: cycle":         {leaf + "SwitchName=x Switches=a,y\nSwitchName=y Switches=x", "f: line 2: switches form a cycle: x > y > x"},
		"Slurm: own child":     {"SwitchName=x Switches=x", "f: line 1: switches form a cycle: x > x"},
		"Slurm: two leaves":    {leaf + "#\nSwitchName=b Nodes=n[4-5]", "f: line 3: node n4 is under a on line 1 too"},
		"Slurm: listed twice":  {"SwitchName=b Nodes=n[1-2],n1", "f: line 1: n1 is listed twice"},
		"Slurm: no such":       {leaf + "SwitchName=x \\\nSwitches=a,b", "f: line 2: no line defines switch b"},
		"Slurm: defined twice": {leaf + leaf, "f: line 2: line 1 defines a too"},
		"Slurm: first key":     {"SwichName=a", "f: line 1: unknown key SwichName"},
		"Slurm: later key":     {leaf + "SwitchName=b Node=m", "f: line 2: unknown key Node"},
		"Slurm: key twice":     {"SwitchName=b Nodes=m Nodes=n", "f: line 1: Nodes is repeated"},
		"Slurm: hostlist":      {leaf + "SwitchName=b Nodes=m[1-", `f: line 2: "m[1-" is not a hostlist`},
		"Slurm: space":         {"SwitchName=b Nodes=m, n", `f: line 1: "n" is not of the form Key=value`},
		"Slurm: no value":      {"SwitchName=b Nodes= LinkSpeed=1", `f: line 1: "LinkSpeed=1" is not a name`},
		"Slurm: no name":       {"SwitchName= Nodes=n", `f: line 1: "Nodes=n" is not one name`},
		"Slurm: neither":       {"SwitchName=b", "f: line 1: b needs either Nodes or Switches"},
		"Slurm: both":          {leaf + "SwitchName=b Nodes=m Switches=a", "f: line 2: b needs either"},
		"Slurm: too tall":      {switchChain(16), "f: line 1: s16 is past the limit of 16 levels"},
		"Slurm: far too tall":  {switchChain(2000), "f: line 1: s2000 is past the limit of 16 levels"},
		"Slurm: many nodes":    {leaf + "SwitchName=b Nodes=m[1-99999]", "f: line 2: past the limit of 100,000 nodes"},
		"Slurm: many names":    {repetitive.String(), "f: line 21: past the limit of two million names"},
		"Slurm: grows":         {padded.String() + switchChain(15), "f, as it would be stored: larger than the limit of 8 MiB"},
		"Slurm: mixed":         {leaf + "BlockName=b Nodes=m", "f: line 2: a file describes switches or blocks"},
		"Slurm: two blocks":    {"BlockName=a Nodes=n\nBlockName=b Nodes=n", "f: line 2: node n is under a on line 1 too"},
		"Slurm: no blocks":     {"BlockSizes=4", "f: line 1: no block has nodes"},
		"Slurm: sizes twice":   {"BlockSizes=4\nBlockSizes=8", "f: line 2: line 1 defines BlockSizes too"},
		"Slurm: size":          {"BlockSizes=0", `f: line 1: BlockSizes: "0" is not a whole number`},
		"Slurm: tripled":       {"BlockSizes=4,12", "f: line 1: BlockSizes: 12 is not 4 doubled"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Definitions([]byte(c.text), "f")
			wantBadInput(t, err, c.want)
		})
	}
}
