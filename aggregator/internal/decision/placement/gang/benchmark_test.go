package gang

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
)

// BenchmarkSolve places a gang of 256 pods on 4,096 unevenly used nodes, in 16 blocks of 16 racks each.
func BenchmarkSolve(b *testing.B) {
	var paths [][]string
	var capacities []int32
	for node := range 4096 {
		paths = append(paths, []string{fmt.Sprint("block", node/256), fmt.Sprint("rack", node/16)})
		capacities = append(capacities, int32(node*7%9))
	}
	for _, c := range []struct {
		name  string
		rules []Rule
	}{
		{"pack", []Rule{{}, {}, {}}},
		{"spread-over-racks", []Rule{{One: true}, {Spread: true}, {}}},
		{"slices-of-32", []Rule{{One: true}, {Slice: 32}, {}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := problem(2, paths, capacities, 256, c.rules...)
			b.ReportAllocs()
			for b.Loop() {
				if got := Solve(p, budget.Of(1e9)); got.Shares == nil || !got.Proved {
					b.Fatalf("got %+v, want a placement that is proved best", got)
				}
			}
		})
	}
}
