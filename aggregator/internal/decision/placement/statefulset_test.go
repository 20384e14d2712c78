package placement_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestStatefulSet(t *testing.T) {
	const workload = "StatefulSet/db"
	const rolling = `strategy: "RollingUpdate" `
	old := func(ordinal, cpus int) scenario.PodBuilder {
		return scenario.Pod(fmt.Sprint("db-", ordinal)).CPUs(cpus).OwnedBy(workload, oldTemplate)
	}
	template := func(replicas, cpus int, fields string) []scenario.PodBuilder {
		return podList(updating(dbPod.Count(replicas).CPUs(cpus), workload, fields))
	}
	const claimTemplate = `volumes {name: "data" kept_by_ordinal: true template {storage_class: "local" access_modes: "ReadWriteOnce" bytes: 1}}`
	withClaims := podList(template(2, 8, rolling)[0].With(claimTemplate))
	boundOnB := []string{
		scenario.LocalClass,
		scenario.BoundClaim("data-db-0", "disk"),
		strings.Replace(scenario.LocalVolume("disk", "b", "1Gi"), "spec: {", "spec: {claimRef: {name: data-db-0}, ", 1),
		scenario.LocalVolume("free", "a", "1Gi"),
	}
	full := nodeList(nodeA.Running(old(0, 8), old(1, 8)))
	checkAdvice(t, map[string]adviceCase{
		"each pod stops before its replacement starts, from the highest ordinal down": {
			nodes:      full,
			pods:       template(2, 8, rolling),
			want:       reason.Fits,
			wantPlaces: []string{"db-1 on a", "db-0 on a"},
			wantUpdate: "0 kept, 2 replaced, 2 started, 0 waiting",
		},
		"larger pods stall at the lower ordinal": {
			nodes:      nodeList(nodeA.Running(old(0, 4), old(1, 4))),
			pods:       template(2, 10, rolling),
			want:       reason.NoFit,
			wantPlaces: []string{"db-1 on a"},
			wantUpdate: "0 kept, 2 replaced, 1 started, 1 waiting",
		},
		"a partition keeps the lower ordinals": {
			nodes:      full,
			pods:       template(2, 8, rolling+"partition: 1"),
			want:       reason.Fits,
			wantPlaces: []string{"db-1 on a"},
			wantUpdate: "1 kept, 1 replaced, 1 started, 0 waiting",
		},
		"OnDelete replaces nothing": {nodes: full, pods: template(2, 16, `strategy: "OnDelete"`), want: reason.Fits, wantUpdate: "2 kept, 0 replaced, 0 started, 0 waiting"},
		"scaling down comes before the update": {
			nodes:      full,
			pods:       template(1, 16, rolling),
			want:       reason.Fits,
			wantPlaces: []string{"db-0 on a"},
			wantUpdate: "0 kept, 1 replaced, 1 started, 0 waiting",
		},
		"the pods are named from the first ordinal": {
			nodes:      nodeList(nodeA),
			pods:       template(2, 1, rolling+"first_ordinal: 5"),
			want:       reason.Fits,
			wantPlaces: []string{"db-5 on a", "db-6 on a"},
		},
		"an ordinal goes to the volume that it had": {
			nodes:      nodeList(nodeA, nodeB),
			objects:    boundOnB,
			pods:       withClaims,
			want:       reason.Fits,
			wantPlaces: []string{"db-0 on b", "db-1 on a"},
		},
		"the node of that volume is full": {nodes: nodeList(nodeA, nodeB.Running(webPod.CPUs(16))), objects: boundOnB, pods: withClaims, want: reason.NoFit},
	})
}
