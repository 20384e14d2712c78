package whatif_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestBuy(t *testing.T) {
	// The node "cpu" has 64 CPUs, of which 2 are reserved, and no GPU. The node "gpu" has 16 CPUs, of which 2 are
	// reserved, and 4 GPUs. Each has two NUMA nodes, and a pod must fit in one NUMA node.
	fleet := viewOf(scenario.Fleet(
		scenario.Node("cpu").Watched().Exporter(sample.Machine{Cores: 16, MemoryGiB: 64}),
		scenario.Node("gpu").Watched().Exporter(sample.Machine{Cores: 4, MemoryGiB: 32, GPUs: 2, GPUModel: "H100"}),
	))
	// Ten of these pods fit on "cpu", and two on "gpu". Twelve therefore have no place.
	small := scenario.Pod("small").CPUs(6).With("count: 24")
	for name, c := range map[string]struct {
		pods        []scenario.PodBuilder
		like        []string
		want        []string
		wantWarning bool
	}{
		"nothing is bought for pods that fit": {
			pods: []scenario.PodBuilder{scenario.Pod("p")},
		},
		"each type that is enough alone is listed, the fewest nodes first": {
			pods: []scenario.PodBuilder{small},
			want: []string{"2 like cpu", "6 like gpu"},
		},
		"only the named types are tried": {
			pods: []scenario.PodBuilder{small},
			like: []string{"gpu"},
			want: []string{"6 like gpu"},
		},
		"types are mixed when no type is enough alone": {
			// Two of the wide pods fit on "cpu", and two of the trainers on "gpu".
			pods: []scenario.PodBuilder{scenario.Pod("wide").CPUs(30).With("count: 3"), scenario.Pod("trainer").GPUs(2).With("count: 5")},
			want: []string{"1 like cpu and 2 like gpu"},
		},
		"no type has three GPUs on one NUMA node": {
			pods:        []scenario.PodBuilder{scenario.Pod("p").GPUs(3)},
			wantWarning: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcome, err := whatif.Apply(t.Context(), fleet, whatif.Scenario{Query: queryFor(c.pods...), Buy: true, BuyLike: c.like})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, purchase := range outcome.Purchases {
				var parts []string
				for _, nodes := range purchase.Nodes {
					parts = append(parts, fmt.Sprintf("%d like %s", nodes.Count, nodes.Like))
				}
				got = append(got, strings.Join(parts, " and "))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			warned := slices.Contains(outcome.Warnings, reason.Warning(reason.NoPurchaseHelps{}))
			if warned != c.wantWarning {
				t.Errorf("the warning that no purchase helps is there: %t, want %t", warned, c.wantWarning)
			}
		})
	}
}
