package placement_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/seeded"
)

func defineFabric(f *cache.Cache) {
	fabric := &network.Topology{Name: "fabric", Levels: []network.Level{
		{Name: "block", Label: "block", Link: network.Link{Latency: 5 * time.Microsecond}},
		{Name: "rack", Label: "rack", Link: network.Link{Latency: 2 * time.Microsecond, Bandwidth: 400e9}},
		{Name: network.NodeLevel, Label: "kubernetes.io/hostname"},
	}}
	f.Define(&model.Definition{Ref: model.Ref{Kind: "Topology", Name: "fabric"}, Manifest: []byte("{}"), Topology: fabric})
}

// racks takes nodes such as "a12:3": in block a and rack 1, with 3 CPUs. "?" is a missing label.
func racks(t failer, nodes string) *cache.Cache {
	f := cache.New()
	defineFabric(f)
	for node := range strings.FieldsSeq(nodes) {
		labels := map[string]string{"block": node[:1], hostname: node[:3]}
		if node[1] != '?' {
			labels["rack"] = node[1:2]
		}
		allocatable := amount.Map{"pods": 99, "cpu": int64(node[4]-'0') * amount.PerCPU}
		if err := f.SetObject(node[:3], &model.Object{Labels: labels, Allocatable: allocatable}); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func cpus(n int) string { return fmt.Sprintf(`containers {requests {key: "cpu" value: "%d"}}`, n) }

func gangOf(workers int, fields string) string {
	return fmt.Sprintf(`gangs {workers {name: "w" count: %d %s} %s} `, workers, cpus(1), fields)
}

func running(ranks ...any) (fields string) {
	for pair := range slices.Chunk(ranks, 2) {
		fields += fmt.Sprintf(" running {rank: %d node: %q}", pair...)
	}
	return fields
}

func TestGangPlaces(t *testing.T) {
	const oneRack = `required_level: "rack" `
	for name, c := range map[string]struct{ nodes, request, want, says string }{
		"small jobs fill used racks": {"a11:4 a12:4 a21:4 a22:1", gangOf(1, ""), "a22", "1 pod in node a/2/a22"},
		"a rack is its whole path":   {"a11:2 b11:2 b21:2 b22:1", gangOf(3, oneRack), "b21 b21 b22", "in rack b/2"},
		"preferred":                  {"a11:2 a21:2 b11:3", gangOf(4, `preferred_level: "rack"`), "a11 a11 a21 a21", "one rack was preferred, but the gang spans 2"},
		"spread":                     {"a11:4 a21:4", gangOf(4, `constraints {level: "rack" type: DISTRIBUTION_SPREAD}`), "a11 a11 a21 a21", ""},
		"slices":                     {"a11:3 a21:3 a31:2", gangOf(6, `slices {level: "rack" size: 2}`), "a11 a11 a21 a21 a31 a31", ""},
		"latency":                    {"a11:2 a21:2 b11:3 c11:3", gangOf(4, `max_latency: "5us"`), "a11 a11 a21 a21", ""},
		"a leader comes first":       {"a11:2 a12:3", gangOf(2, "leader {"+cpus(3)+"}"), "a12 a11 a11", ""},
		"a leader like the workers":  {"a11:2 a21:3", gangOf(2, "leader {"+cpus(1)+"}"), "a21 a21 a21", ""},
		"the leader is of no slice":  {"a11:2 a21:3", gangOf(4, `slices {level: "rack" size: 2} leader {`+cpus(1)+"}"), "a21 a21 a21 a11 a11", ""},
		"a rack that fails the leader gives way": {
			"a11:2 a12:2 a13:2 a21:3 a22:2 a23:2 a24:1", gangOf(4, oneRack+"leader {"+cpus(3)+"}"), "a21 a22 a22 a23 a23", "",
		},
		"a leader's gang goes to the tightest": {"a11:5 a12:9 a21:6", gangOf(2, "leader {"+cpus(4)+"}"), "a21 a21 a21", ""},
		"replaced near survivors":              {"a11:0 a12:1 a21:1 b11:0 b12:1", gangOf(4, running(0, "b11", 2, "a11")), "b11 b12 a11 a12", ""},
		"a begun slice is finished where it lies": {
			"a11:1 a21:4", gangOf(4, `slices {level: "rack" size: 2}`+running(0, "a21", 3, "a11")), "a21 a21 a11 a11", "",
		},
		"gangs see those before": {"a11:2 a21:3", gangOf(2, `name: "x"`) + gangOf(2, oneRack), "a21 a21", ""},
	} {
		t.Run(name, func(t *testing.T) {
			advice := advise(t, racks(t, c.nodes), c.request)
			g := advice.GetGangs()[len(advice.GetGangs())-1]
			if advice.GetVerdict() != fits || !g.GetOptimal() || strings.Join(g.GetNodes(), " ") != c.want || !strings.Contains(g.GetMessage(), c.says) {
				t.Fatalf("got %v, want an optimal fit on %s that says %q", g, c.want, c.says)
			}
			if want := len(g.GetNodes()) - strings.Count(c.request, "running"); len(advice.GetGangs()) == 1 && len(advice.GetPlacements()) != want {
				t.Errorf("got %d placements, want %d", len(advice.GetPlacements()), want)
			}
		})
	}
}

func TestGangRefusals(t *testing.T) {
	for name, c := range map[string]struct{ nodes, request, want string }{
		"room": {"a11:2 b11:1", gangOf(4, ""), "3 of its 4 pods fit, in topology fabric; the nodes have room for 3 in all"},
		"one of two binds": {
			"a11:2 a12:1 a21:2", gangOf(4, `required_level: "rack" constraints {level: "node" max: 2}`),
			"3 of its 4 pods fit, in rack a/1; the limiting constraint is all in one rack",
		},
		"unlabelled nodes are not one rack": {
			"a?1:2 a?2:2", gangOf(3, `required_level: "rack"`), "2 of its 3 pods fit, in node a/?/a?1; the limiting constraint is all in one rack; " +
				"a topology label is missing on 2 nodes with room",
		},
		"latency":   {"a11:2 a21:2", gangOf(3, `max_latency: "3us"`), "2 of its 3 pods fit, in node a/1/a11; the limiting constraint is a latency of at most 3us"},
		"no leader": {"a11:2", gangOf(1, "leader {"+cpus(3)+"}"), "1 of its 2 pods fit, in node a/1/a11; the limiting constraint is the leader, which no node takes"},
		"leader in the way": {
			"a11:3", gangOf(2, "leader {"+cpus(2)+"}"), "2 of its 3 pods fit, in node a/1/a11; the limiting constraint is the leader, which takes room that the workers need",
		},
		"two begun slices do not make one": {
			"a11:0 a21:4", gangOf(4, `slices {level: "rack" size: 2}`+running(0, "a11", 2, "a11")),
			"0 of its 4 pods fit; the limiting constraint is slices of 2 within one rack each",
		},
	} {
		t.Run(name, func(t *testing.T) {
			advice := advise(t, racks(t, c.nodes), c.request)
			if got := advice.GetGangs()[0].GetMessage(); advice.GetVerdict() != noFit || got != c.want || len(advice.GetPlacements()) > 0 {
				t.Errorf("got %v with %d placements and %q, want %q", advice.GetVerdict(), len(advice.GetPlacements()), got, c.want)
			}
		})
	}
}

func TestGangDoubts(t *testing.T) {
	for name, c := range map[string]struct{ nodes, request, want string }{
		"unknown latency":   {"a11:1 b11:1", gangOf(2, `max_latency: "1s"`), "between a11 and b11 is not known to be within the limit"},
		"unknown bandwidth": {"a11:1 a21:1", gangOf(2, `min_bandwidth: "1Gbps"`), "between a11 and a21 is not known to be within the limit"},
		"unknown rack":      {"a11:1 a?1:1", gangOf(2, `constraints {level: "rack" type: DISTRIBUTION_SPREAD hard: true}`), "a?1 lacks a label"},
		"unknown parent":    {"a11:1 a?1:1", gangOf(2, `constraints {level: "node" hard: true}`), "a?1 lacks a label"},
	} {
		advice := advise(t, racks(t, c.nodes), c.request)
		if g := advice.GetGangs()[len(advice.GetGangs())-1]; advice.GetVerdict() != mayFail || !strings.Contains(g.GetMessage(), c.want) {
			t.Errorf("%s: got %v and %v, want a doubt that says %q", name, advice.GetVerdict(), g, c.want)
		}
	}
}

func TestGangsGoByNodesOwnFigures(t *testing.T) {
	const slow, quick, narrow = `{"1": {"latency": "50us"}}`, `{"1": {"latency": "1us"}}`, `{"1": {"bandwidth": "10Gbps"}}`
	for name, c := range map[string]struct {
		switches      []string
		request, want string
	}{
		"a slow node is passed over":  {[]string{slow, quick, quick}, gangOf(2, `max_latency: "5us"`), "VERDICT_FITS [a11 a12]"},
		"and never offered":           {[]string{slow, quick, quick}, gangOf(3, `max_latency: "5us"`), "VERDICT_MAY_FAIL []"},
		"survivors that are near":     {[]string{slow, quick, quick}, gangOf(2, `max_latency: "5us"`+running(0, "a11", 1, "a12")), "VERDICT_FITS [a11 a12]"},
		"survivors that are far":      {[]string{slow, quick, quick}, gangOf(2, `max_latency: "5us"`+running(0, "a10", 1, "a12")), "VERDICT_NO_FIT []"},
		"no two are near":             {[]string{narrow, narrow, ""}, gangOf(2, `min_bandwidth: "100Gbps"`), "VERDICT_NO_FIT []"},
		"one node's figure is enough": {[]string{narrow, "", ""}, gangOf(2, `min_bandwidth: "100Gbps"`), "VERDICT_FITS [a11 a12]"},
	} {
		f := racks(t, "")
		for i, switches := range c.switches {
			object := &model.Object{Labels: map[string]string{"block": "a", "rack": "1"}, Allocatable: amount.Map{"pods": 9, "cpu": amount.PerCPU}, Switches: switches}
			if err := f.SetObject(fmt.Sprint("a1", i), object); err != nil {
				t.Fatal(err)
			}
		}
		if g := advise(t, f, c.request).GetGangs()[0]; fmt.Sprint(g.GetVerdict(), " ", g.GetNodes()) != c.want {
			t.Errorf("%s: got %v, want %s", name, g, c.want)
		}
	}
}

func TestGangErrors(t *testing.T) {
	view := racks(t, "a11:1").Snapshot()
	for fields, want := range map[string]string{
		`required_level: "row"`: `gangs[0].requiredLevel: there is no level "row"; the levels are block, rack, node in topology fabric`,
		`topology: "ib"`:        `gangs[0].topology: there is none named "ib"`,
		running(0, "z"):         `gangs[0].running[0].node: the fleet has no node "z"`,
		`slices {level: "block" size: 3} slices {level: "rack" size: 2}`: "gangs[0].slices[1]: slices of 2 in a rack do not nest in slices of 3 in a block",
	} {
		if _, err := placement.NewRequest(placement.Fleet{Snapshot: view}, query(t, gangOf(6, fields))); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, err, want)
		}
	}
}

func TestGangRoomIsWhatTheKubeletAdmits(t *testing.T) {
	// Each node's totals hold three, but its NUMA nodes one each.
	f := fleetOf(t, node("a", ""), node("b", ""))
	advice := advise(t, f, "gangs {workers {count: 5 "+prototext.Format(sample.Pod{CPUs: 10, MemoryGiB: 1}.Spec())+"}}")
	if refusal := advice.GetGangs()[0].GetRefusal(); advice.GetVerdict() != noFit || refusal.GetRoom() != 4 {
		t.Errorf("got %v, want room for 4", advice)
	}
}

func TestGangStopsWithItsCaller(t *testing.T) {
	f := racks(t, "a11:4")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := placement.Advise(ctx, request(t, placement.Fleet{Snapshot: f.Snapshot()}, gangOf(2, ""))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCachedGangAnswersEqualFreshOnes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		f := cache.New()
		shapes := placement.NewShapeCache()
		defineFabric(f)
		change := func(i int) {
			s := node(fmt.Sprint("n", i), rapid.SampledFrom([]string{"", "", "none", "restricted"}).Draw(t, "policy"))
			s.Labels = map[string]string{"block": "a", "rack": fmt.Sprint(rapid.IntRange(0, 1).Draw(t, "rack"))}
			for _, d := range s.GetDevices() {
				for _, slot := range d.GetSlots() {
					slot.Id += s.GetName()
				}
			}
			for k := range rapid.IntRange(0, 2).Draw(t, "residents") {
				sample.Start(s, sample.Pod{Name: fmt.Sprint(k), CPUs: 4, MemoryGiB: rapid.SampledFrom([]int{1, 14}).Draw(t, "memory"), GPUs: k})
			}
			s.Kubelet.Allocatable["pods"] = rapid.SampledFrom([]string{"3", "110"}).Draw(t, "pods")
			s.Kubelet.Allocatable["nvidia.com/gpu"] = rapid.SampledFrom([]string{"4", "4", "2"}).Draw(t, "gpus")
			seen := now.Add(-time.Duration(rapid.SampledFrom([]int{0, 0, 0, 9}).Draw(t, "silence")) * time.Minute)
			if err := f.SetReport(must(nodereport.New(s)), 1, seen); err != nil {
				t.Fatal(err)
			}
		}
		for i := range 4 {
			change(i)
		}
		spec := func() string {
			return prototext.Format(rapid.SampledFrom([]sample.Pod{{CPUs: 6, MemoryGiB: 2, GPUs: 1}, {CPUs: 6, MemoryGiB: 20, GPUs: 1}, {CPUs: 4, MemoryGiB: 2}}).Draw(t, "shape").Spec())
		}
		for range 4 {
			change(rapid.IntRange(0, 4).Draw(t, "changed"))
			text := fmt.Sprintf("gangs {workers {count: %d %s} %s}", rapid.IntRange(1, 9).Draw(t, "count"), spec(),
				rapid.SampledFrom([]string{"", `required_level: "rack"`, "leader {" + spec() + "}"}).Draw(t, "terms"))
			at := placement.Fleet{Snapshot: f.Snapshot(), StaleBefore: now.Add(-time.Minute)}
			slow := request(t, at, text)
			slow.AskEveryNode()
			want := answer(slow)
			at.Shapes = shapes
			if diff := cmp.Diff(want, answer(request(t, at, text)), protocmp.Transform()); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}
