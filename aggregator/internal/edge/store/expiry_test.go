package store

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func TestHoldsExpireOnASlowPostgresAndNotInOutages(t *testing.T) {
	for name, c := range map[string]struct {
		gap        string
		wantActive int
	}{
		"every check takes 2 s":        {gap: "2s", wantActive: 0},
		"every check is 30 s too late": {gap: "30s", wantActive: 1},
	} {
		t.Run(name, func(t *testing.T) {
			url := pgtest.URL(t)
			s := openStore(t, url)
			replica := cache.New()
			replica.SetHolds(must[model.Changes](t)(s.Changes(t.Context(), model.Cursor{}, model.NodeTaker{})))
			member := model.Member{Node: "n", Name: "p", Pod: workload.NewPod("", podspec.Parse(sample.Pod{CPUs: 1, MemoryGiB: 1}.Spec()))}
			plan := model.NewPlan("h", false, []model.Member{member})
			proposal := holds.Proposal{Plan: plan, Terms: holds.Terms{TTL: 5 * time.Second}}
			must[*holds.Record](t)(s.TakeHold(t.Context(), proposal, replica.Snapshot().Generation))
			for range 10 {
				// Moving the stored times back is the same as letting that much time pass.
				execute(t, url, `UPDATE hold_clock SET checked_at = checked_at - interval '`+c.gap+`';
					UPDATE holds SET expires_at = expires_at - interval '`+c.gap+`'`)
				if err := s.ExpireHolds(t.Context(), nil); err != nil {
					t.Fatal(err)
				}
			}
			var active int
			err := s.pool.QueryRow(t.Context(), `SELECT count(*) FROM holds WHERE ended_at IS NULL`).Scan(&active)
			if err != nil || active != c.wantActive {
				t.Errorf("got %d active holds and error %v, want %d", active, err, c.wantActive)
			}
		})
	}
}
