package model_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestUpdateInPods(t *testing.T) {
	for name, c := range map[string]struct{ surge, unavailable, replicas, wantSurge, wantUnavailable int }{
		"the surge is rounded up, and the other limit down":   {25, 25, 10, 3, 2},
		"three replicas all stay available":                   {25, 25, 3, 1, 0},
		"limits that round to zero replace one pod at a time": {0, 10, 3, 0, 1},
	} {
		update := model.Update{Strategy: model.RollingUpdate, MaxSurge: c.surge, MaxUnavailable: c.unavailable, SurgeIsPercent: true, UnavailableIsPercent: true}
		if got := update.InPods(c.replicas); got.MaxSurge != c.wantSurge || got.MaxUnavailable != c.wantUnavailable {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
