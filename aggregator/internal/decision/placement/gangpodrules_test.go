package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// webGang returns a gang whose workers have 1 CPU and the label app=web.
func webGang(name string, workers int, podFields, gangFields string) string {
	const text = `gangs {name: %q workers {name: %q count: %d labels {key: "app" value: "web"} %s %s} %s} `
	return fmt.Sprintf(text, name, name, workers, cpus(1), podFields, gangFields)
}

func TestGangsKeepTheirPodsRules(t *testing.T) {
	const (
		onePerNode = `anti_affinity {label_selector: "app=web" topology_key: "kubernetes.io/hostname"}`
		onePerRack = `anti_affinity {label_selector: "app=web" topology_key: "rack"}`
		evenRacks  = `spread {label_selector: "app=web" topology_key: "rack" max_skew: 1}`
		sameRack   = `affinity {label_selector: "app=web" topology_key: "rack"}`
		exclusive  = `exclusive {topology_key: "rack" group_label: "job"}`
	)
	for name, c := range map[string]struct {
		nodes, request string
		objects        []string
		want           reason.Verdict
		// wantNodes has the sorted nodes of the last gang.
		wantNodes   string
		wantOptimal bool
	}{
		"one on each node": {nodes: "a11:4 a21:1 a22:1", request: webGang("w", 2, onePerNode, ""), want: reason.Fits, wantNodes: "a21 a22", wantOptimal: true},
		"too few nodes":    {nodes: "a11:4 a21:4", request: webGang("w", 3, onePerNode, ""), want: reason.NoFit},
		"a place that only the pods' rules force is not called optimal": {
			nodes:     "a11:4 a21:4",
			request:   webGang("w", 4, evenRacks, ""),
			want:      reason.Fits,
			wantNodes: "a11 a11 a21 a21",
		},
		"anti-affinity contradicts the required level":        {nodes: "a11:4 a12:4 a21:4", request: webGang("w", 2, onePerRack, `required_level: "rack"`), want: reason.NoFit},
		"affinity keeps the gang in a rack that is too small": {nodes: "a11:2 a21:2", request: webGang("w", 3, sameRack, ""), want: reason.NoFit},
		"exclusive gangs do not share a rack": {
			nodes:       "a11:4 a21:8",
			request:     webGang("x", 2, "", exclusive) + webGang("y", 2, "", exclusive),
			want:        reason.Fits,
			wantNodes:   "a21 a21",
			wantOptimal: true,
		},
		"an exclusive gang does not span racks": {nodes: "a11:2 a21:2", request: webGang("x", 3, "", exclusive), want: reason.NoFit},
		"a gang that is not exclusive may share the rack": {
			nodes:       "a11:4 a21:8",
			request:     webGang("x", 2, "", exclusive) + webGang("y", 2, "", ""),
			want:        reason.Fits,
			wantNodes:   "a11 a11",
			wantOptimal: true,
		},
		"the quota takes only some of the gang": {nodes: "a11:4", request: webGang("w", 3, "", ""), objects: []string{scenario.Quota("pods: 2")}, want: reason.NoFit},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := racks(t, c.nodes)
			scenario.AddObjects(fleet, c.objects...)
			advice := must(placement.Advise(t.Context(), request(t, placement.Fleet{Snapshot: fleet.Snapshot()}, c.request)))
			var place placement.GangPlace
			if last := advice.Gangs[len(advice.Gangs)-1]; last.Place != nil {
				place = *last.Place
			}
			nodes := strings.Join(slices.Sorted(slices.Values(place.Nodes)), " ")
			if advice.Verdict != c.want || nodes != c.wantNodes || place.Optimal != c.wantOptimal {
				t.Errorf("got %v on %q, optimal %t; want %v on %q, optimal %t", advice.Verdict, nodes, place.Optimal, c.want, c.wantNodes, c.wantOptimal)
			}
		})
	}
}
