package manifest

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func topologyFromText(t *testing.T, text string) (*network.Topology, error) {
	t.Helper()
	spec := &headroomv1.TopologySpec{}
	if err := prototext.Unmarshal([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	return topologyFromSpec("t", spec)
}

func TestSpecsBecomeTopologies(t *testing.T) {
	nodes := network.Level{Name: "node", Label: "kubernetes.io/hostname"}
	rackLink := network.Link{Hops: 2, Latency: 2 * time.Microsecond, Bandwidth: 200e9}
	for spec, want := range map[string]*network.Topology{
		`cluster {hops: 6} levels {node_label: "x.io/rack" hops: 2 latency: "2us" bandwidth: "200Gbps"}`: {
			Name:    "t",
			Cluster: network.Link{Hops: 6},
			Levels:  []network.Level{{Name: "rack", Label: "x.io/rack", Link: rackLink}, nodes},
		},
		`disconnected: true levels {name: "switch"} tree {name: "s1" nodes: "n[1-2]"} tree {name: "s2" nodes: "n3"}`: {
			Name:         "t",
			Disconnected: true,
			Levels:       []network.Level{{Name: "switch"}, nodes},
			Paths:        map[string][]string{"n1": {"s1"}, "n2": {"s1"}, "n3": {"s2"}},
		},
	} {
		got, err := topologyFromText(t, spec)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", spec, err, diff)
		}
	}
}

func TestBadTopologiesNameTheirField(t *testing.T) {
	const one = `levels {name: "s"} `
	for spec, want := range map[string]string{
		``: "levels: missing",
		strings.Repeat(`levels {node_label: "a"}`, 17):            "levels: 17 are past the limit of 16",
		`levels {node_label: "a b"}`:                              "levels[0].nodeLabel",
		`levels {node_label: "x.io/a"} levels {node_label: "a"}`:  "levels[1].name: an earlier level",
		`levels {name: "node" node_label: "a"}`:                   "levels[0].name: the nodes are",
		`levels {node_label: "a" latency: "soon"}`:                "levels[0].latency",
		`cluster {hops: -1} levels {node_label: "a"}`:             "cluster.hops",
		`levels {node_label: "a"} tree {name: "a"}`:               "levels[0].name: with a tree",
		one + `tree {name: "a" units {name: "b"}}`:                "tree[0].units: deeper",
		one + `nodes: "n"`:                                        "nodes: only units of the lowest level, s,",
		one + `tree {name: "a"} tree {name: "a"}`:                 "tree[1].name",
		one + `tree {name: "a" nodes: "n["}`:                      "tree[0].nodes[0]:",
		one + `tree {name: "a" nodes: ["n[1-2]", "n[2-3]"]}`:      `tree[0].nodes[1]: node "n2" is under "a" too`,
		one + `tree {name: "a" nodes: ["n[1-99999]", "m[1-2]"] }`: "tree[0].nodes[1]: hostlist",
	} {
		if _, err := topologyFromText(t, spec); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", spec, err, want)
		}
	}
}
