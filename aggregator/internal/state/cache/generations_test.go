package cache_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func TestOnlyTheLatestGenerationCanBeDropped(t *testing.T) {
	fleet := cache.New()
	setReport(t, fleet, snapshot(), 5)
	fleet.DropReport("n", 4)
	expect(t, "nodes after an earlier generation is dropped", fleet.Snapshot().Len(), 1)
	fleet.DropReport("n", 5)
	expect(t, "names after the latest is dropped", fleet.Names(), nil)
	expect(t, "room", fleet.NodesUntilFull(), cache.MaxNodes)
}

func TestRestoredDatabaseReplacesALaterGeneration(t *testing.T) {
	fleet := cache.New()
	setReport(t, fleet, snapshot("a"), 5)
	fleet.RewindGenerations()
	setReport(t, fleet, snapshot(), 2)
	expect(t, "pods", len(fleet.Snapshot().Get("n").Pods), 0)
}

func TestOnlyTimesInTheFutureAreReset(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("future").OnlyReported(), scenario.Node("past").Stale())
	limit := scenario.Now.Add(-time.Minute)
	reset := limit.Add(-time.Second)
	fleet.ResetLastSeen(limit, reset)
	expect(t, "future", fleet.Snapshot().Get("future").LastSeen, reset)
	expect(t, "past", fleet.Snapshot().Get("past").LastSeen, scenario.Now.Add(-time.Hour))
}
