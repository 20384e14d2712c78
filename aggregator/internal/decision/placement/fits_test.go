package placement_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestFitsTotalsAndRows(t *testing.T) {
	// Each empty node has room for four of these pods.
	pod := webPod.CPUs(4)
	for name, c := range map[string]struct {
		pod     scenario.PodBuilder
		objects []string
		// want has the sure and the possible copies in all, and then those of each node.
		want string
	}{
		"without rules the total is the sum":               {pod: pod, want: "12-12: a 4-4, b 4-4, c 4-4"},
		"one on each node":                                 {pod: pod.Avoids("app=web", hostname), want: "3-3: a 1-1, b 1-1, c 1-1"},
		"one in each zone":                                 {pod: pod.Avoids("app=web", "zone"), want: "2-2: a 1-1, b 1-1, c 1-1"},
		"the small zone takes 4, so the large one takes 5": {pod: pod.Spreads("app=web", "zone"), want: "9-9: a 1-1, b 1-1, c 1-1"},
		"the first pod chooses the zone of all":            {pod: pod.Joins("app=web", "zone"), want: "4-8: a 4-4, b 4-4, c 4-4"},
		"a quota above each row":                           {pod: pod, objects: []string{scenario.Quota("pods: 5")}, want: "5-5: a 4-4, b 4-4, c 4-4"},
		"a quota below each row":                           {pod: pod, objects: []string{scenario.Quota("cpu: 9")}, want: "2-2: a 2-2, b 2-2, c 2-2"},
		"local volumes": {
			pod:     pod.Ephemeral("data", "local", 1),
			objects: []string{scenario.LocalClass, scenario.LocalVolume("x", "b", "1Gi"), scenario.LocalVolume("y", "b", "1Gi")},
			want:    "2-2: b 2-2",
		},
		"every Immediate volume may be made in the small zone": {
			pod:     pod.Ephemeral("data", "zonal", 1),
			objects: []string{zonalImmediateClass},
			want:    "4-12: a 0-4, b 0-4, c 0-4",
		},
		"the volumes of a group may all be made in the large zone": {
			pod:     pod.Ephemeral("data", "zonal", 1).Joins("app=web", "zone"),
			objects: []string{zonalImmediateClass},
			want:    "0-8: a 0-4, b 0-4, c 0-4",
		},
		"a class that does not exist": {pod: pod.With(`runtime_class: "gone"`), want: "0-0: "},
	} {
		t.Run(name, func(t *testing.T) {
			r := adviceCase{nodes: threeNodes, objects: c.objects, pods: podList(c.pod)}.request()
			counted := must(placement.CountFits(t.Context(), r)).Pods[0]
			var rows []string
			for _, row := range counted.Nodes {
				rows = append(rows, fmt.Sprintf("%s %d-%d", row.Node.Name, row.Sure, row.Possible))
			}
			got := fmt.Sprintf("%d-%d: %s", counted.Sure, counted.Possible, strings.Join(rows, ", "))
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
