package api

import (
	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

var byUnitDesc = classDesc("unit_devices",
	"A topology unit's total, free, usable and unknown devices of a class. Each level counts every device again.",
	"topology", "level", "unit", "state")

const seriesPerUnit = 4

// unitKey is a unit above the nodes.
type unitKey struct {
	tree  *network.Tree
	depth int
	index int32
}

type unitDevices struct{ total, free, usable, unknown float64 }

func treesOf(all *cache.Topologies) (trees []*network.Tree) {
	for _, topology := range all.List() {
		trees = append(trees, all.Tree(topology))
	}
	return trees
}

// sumByUnit leaves out devices that several nodes reach, and nodes at the levels whose label they lack.
func sumByUnit(nodes []availability.NodeCounts, trees []*network.Tree) map[unitKey]unitDevices {
	sums := map[unitKey]unitDevices{}
	for _, tree := range trees {
		for _, n := range nodes {
			index, placed := tree.Leaf(n.Node)
			for depth := len(tree.Levels) - 1; placed && depth > 0; depth-- {
				index = tree.Units[depth+1][index].Parent
				if tree.Units[depth][index].Unknown {
					continue
				}
				key := unitKey{tree, depth, index}
				sum := sums[key]
				sum.total += n.Counts.Total / class.One
				sum.free += n.Counts.Free / class.One
				sum.usable += n.Counts.Usable / class.One
				sum.unknown += n.Counts.Unknown / class.One
				sums[key] = sum
			}
		}
	}
	return sums
}

func collectUnits(sums map[unitKey]unitDevices, gauge gaugeFunc) {
	// A name may hold a slash, so two units can have one path, and a repeated series would fail the scrape.
	byLabels := map[[4]string]float64{}
	for key, sum := range sums {
		path := key.tree.PathOf(key.depth, key.index)
		for state, count := range map[string]float64{"total": sum.total, "free": sum.free, "usable": sum.usable, "unknown": sum.unknown} {
			byLabels[[4]string{key.tree.Name, key.tree.Levels[key.depth-1].Name, path, state}] += count
		}
	}
	for labels, count := range byLabels {
		gauge(byUnitDesc, count, labels[:]...)
	}
}
