package placement_test

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
)

func TestStages(t *testing.T) {
	prepare := podsOf("prepare", 2, 2, "")
	train := podsOf("train", 1, 4, `starts_after: "prepare"`)
	checkSets(t, map[string]setsCase{
		"a stage has the room of the one that it waits for": {nodes: "a11:4", request: prepare + train, want: fits},
		"a later stage must fit too":                        {nodes: "a11:2 a12:2", request: prepare + train, want: noFit},
		"a pod that runs throughout counts in each stage":   {nodes: "a11:4", request: podsOf("prepare", 1, 2, "") + podsOf("monitor", 1, 1, "") + train, want: noFit},
		"two stages after the same one run together": {
			nodes:   "a11:4",
			request: prepare + train + podsOf("export", 1, 1, `starts_after: "prepare"`),
			want:    noFit,
		},
		"a pod that runs throughout leaves room for a later stage": {
			nodes:    "a11:4 a12:3",
			request:  podsOf("prepare", 1, 3, "") + podsOf("monitor", 1, 2, "") + train,
			want:     fits,
			wantText: `pod:"monitor" node:"a12"`,
		},
	})
}

func TestStagesThatWaitForEachOtherAreRefused(t *testing.T) {
	cycle := query(t, podsOf("x", 1, 1, `starts_after: "y"`)+podsOf("y", 1, 1, `starts_after: "x"`))
	_, err := placement.NewRequest(placement.Fleet{Snapshot: racks(t, "a11:4").Snapshot()}, cycle)
	if err == nil || !strings.Contains(err.Error(), "waits for its own completion") {
		t.Errorf("got %v", err)
	}
}
