package rules

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestPreferences(t *testing.T) {
	a := scenario.Node("a").Label("zone", "a")
	b := scenario.Node("b").Label("zone", "b")
	prefersZone := func(zone string, weight int) string {
		const term = `preferred_node_affinity {weight: %d preference {match_expressions {key: "zone" operator: "In" values: %q}}}`
		return fmt.Sprintf(term, weight, zone)
	}
	const nearDB = `affinity {label_selector: "app=db" topology_key: "zone" weight: 10}`
	const awayFromWeb = `anti_affinity {label_selector: "app=web" topology_key: "zone" weight: 10}`
	const softSpread = `spread {label_selector: "app=web" topology_key: "zone" max_skew: 1 schedule_anyway: true}`
	discouraged := a.Taint("spot", corev1.TaintEffectPreferNoSchedule)
	for name, c := range map[string]struct {
		a, b scenario.NodeBuilder
		pod  scenario.PodBuilder
		// earlierOnA says that one replica has been placed on the node "a".
		earlierOnA bool
		// want has the scores of the two nodes, and is nil if no soft rule applies.
		want []float64
	}{
		"no soft rule":               {a: a, b: b, pod: plainPod},
		"the heavier node term wins": {a: a, b: b, pod: plainPod.With(prefersZone("a", 10) + prefersZone("b", 20)), want: []float64{0, 100}},
		"a node term names a node": {
			a:    a,
			b:    b,
			pod:  plainPod.With(`preferred_node_affinity {weight: 1 preference {match_fields {key: "metadata.name" operator: "In" values: "b"}}}`),
			want: []float64{0, 100},
		},
		"PreferNoSchedule":                        {a: discouraged, b: b, pod: plainPod, want: []float64{0, 100}},
		"PreferNoSchedule is tolerated":           {a: discouraged, b: b, pod: plainPod.With(`tolerations {key: "spot" operator: "Exists"}`)},
		"a taint weighs 3 and node affinity 2":    {a: discouraged, b: b, pod: plainPod.With(prefersZone("a", 100)), want: []float64{40, 60}},
		"preferred pod affinity":                  {a: a, b: b.Running(dbPod), pod: plainPod.With(nearDB), want: []float64{0, 100}},
		"preferred pod anti-affinity":             {a: a.Running(webPod), b: b, pod: plainPod.With(awayFromWeb), want: []float64{0, 100}},
		"a running pod's preferred anti-affinity": {a: a.Running(dbPod.With(awayFromWeb)), b: b, pod: webPod, want: []float64{0, 100}},
		"a running pod's required affinity":       {a: a, b: b.Running(dbPod.Joins("app=web", "zone")), pod: webPod, want: []float64{0, 100}},
		"anti-affinity to an earlier replica":     {a: a, b: b, pod: webPod.With(awayFromWeb), earlierOnA: true, want: []float64{0, 100}},
		"ScheduleAnyway":                          {a: a.Running(webPod), b: b, pod: webPod.With(softSpread), want: []float64{0, 100}},
		"ScheduleAnyway sees an earlier replica":  {a: a, b: b, pod: webPod.With(softSpread), earlierOnA: true, want: []float64{0, 100}},
		"ScheduleAnyway puts a node without the key last": {
			a:    a.Running(webPod),
			b:    scenario.Node("b"),
			pod:  webPod.With(softSpread),
			want: []float64{100, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			filters := PreFilter(&Cluster{Snapshot: scenario.Fleet(c.a, c.b).Snapshot()}, c.pod.PodSet())
			if c.earlierOnA {
				filters.Count(filters.Place(0), 1)
			}
			var got []float64
			if filters.HasPreferences() {
				got = filters.Preferences([]int{0, 1})
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
