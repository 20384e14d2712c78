package store

import (
	"errors"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
)

func TestHoldAdvisedBeforeARestoreLosesItsRace(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	read := func() model.Changes {
		return must[model.Changes](t)(s.Changes(t.Context(), model.Cursor{}, model.NodeTaker{}))
	}
	take := func(seen model.Changes) error {
		plan := model.NewPlan("held", false, []model.Member{{Node: "n", Name: "next", Pod: workload.NewPod("", podspec.Parse(sample.Pod{CPUs: 2, MemoryGiB: 1}.Spec()))}})
		proposal := holds.Proposal{Plan: plan, Terms: holds.Terms{Owner: "me"}}
		_, err := s.TakeHold(t.Context(), proposal, func(scope string) int64 { return seen.Generations[scope] })
		return err
	}
	before := read()
	// A restore leaves the generations as they were here, so only the identity can tell.
	execute(t, url, `TRUNCATE nodes`)
	if err := take(before); !errors.Is(err, model.ErrRaced) {
		t.Errorf("with advice from before the restore: got %v", err)
	}
	if err := take(read()); err != nil {
		t.Errorf("with advice from after the restore: got %v", err)
	}
}
