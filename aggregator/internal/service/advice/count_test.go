package advice_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
)

func TestHeldRoomCountsOnlyForPodsThatNameTheHold(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("a"))
	servicetest.AddHold(c, servicetest.Hold("h", scenario.Pod("held").CPUs(8), "a"))
	for hold, want := range map[string]int{"": 2, "other": 2, "h": 4} {
		spec := scenario.Pod("p").CPUs(4).Spec()
		spec.Hold = hold
		fits, err := advice.New(c).CountFits(t.Context(), placement.QueryFor(spec))
		if err != nil {
			t.Fatal(err)
		}
		if got := fits.Pods[0].Possible; got != want {
			t.Errorf("hold %q: got %d pods, want %d", hold, got, want)
		}
	}
}

func TestBadQueryIsInvalid(t *testing.T) {
	unknownNode := servicetest.Query(1)
	unknownNode.Explain = "missing"
	badToleration := placement.QueryFor(scenario.Pod("p").With(`tolerations {operator: "Near"}`).Spec())
	for want, query := range map[string]placement.Query{`no node "missing"`: unknownNode, "tolerations[0].operator": badToleration} {
		_, err := advice.New(servicetest.ClusterOf(scenario.Node("a"))).CountFits(t.Context(), query)
		if !errors.Is(err, service.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an invalid request with %q", err, want)
		}
	}
}
