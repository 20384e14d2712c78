package store

import (
	"errors"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/sample"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestHoldAdvisedBeforeARestoreLosesItsRace(t *testing.T) {
	url := pgtest.URL(t)
	s := openStore(t, url)
	read := func() fleet.Changes {
		return must[fleet.Changes](t)(s.Changes(t.Context(), fleet.Cursor{}, fleet.NodeTaker{}))
	}
	take := func(seen fleet.Changes) error {
		plan := fleet.NewPlan("held", false, []fleet.Member{{Node: "n", Name: "next", Pod: workload.Resident("", sample.Pod{CPUs: 2, MemoryGiB: 1}.Spec())}})
		terms := fleet.HoldRecord{Hold: &headroomv1.Hold{Owner: "me"}}
		_, err := s.TakeHold(t.Context(), plan, terms, func(scope string) int64 { return seen.Generations[scope] })
		return err
	}
	before := read()
	// A restore leaves the generations as they were here, so only the identity can tell.
	execute(t, url, `TRUNCATE nodes`)
	if err := take(before); !errors.Is(err, fleet.ErrRaced) {
		t.Errorf("with advice from before the restore: got %v", err)
	}
	if err := take(read()); err != nil {
		t.Errorf("with advice from after the restore: got %v", err)
	}
}
