package topology

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/seeded"
)

// exhaustive settles demands by looking at every set, which the Manager must not do.
func exhaustive(t Manager, demands []numa.Demand) (Affinity, bool) {
	var sets []numa.Mask
	for m := numa.Mask(1); m <= t.Nodes; m++ {
		sets = append(sets, m)
	}
	distance := func(m numa.Mask) int64 {
		if t.Closest == nil || t.Policy == SingleNUMA {
			return 0
		}
		return t.Closest.Sum(m)
	}
	slices.SortFunc(sets, func(a, b numa.Mask) int {
		return cmp.Or(a.Width()-b.Width(), cmp.Compare(distance(a), distance(b)), cmp.Compare(a, b))
	})
	for _, m := range sets {
		if (t.Policy != SingleNUMA || m.Width() == 1) && !slices.ContainsFunc(demands, func(d numa.Demand) bool { return !d.Prefers(m) }) {
			return Affinity{Nodes: m, Preferred: true}, true
		}
	}
	if t.Policy != BestEffort {
		return Affinity{}, false
	}
	overlaps := map[numa.Mask]bool{t.Nodes: true}
	targetWidth := 0
	for _, d := range demands {
		serving := slices.DeleteFunc(slices.Clone(sets), func(m numa.Mask) bool { return !d.IsSatisfiedBy(m) })
		if len(serving) == 0 {
			continue
		}
		targetWidth = max(targetWidth, serving[0].Width())
		next := map[numa.Mask]bool{}
		for common := range overlaps {
			for _, m := range serving {
				next[common&m] = true
			}
		}
		overlaps = next
	}
	rank := func(m numa.Mask) int {
		if m.Width() > targetWidth {
			return m.Width()
		}
		return targetWidth - m.Width()
	}
	slices.SortStableFunc(sets, func(a, b numa.Mask) int { return rank(a) - rank(b) })
	if i := slices.IndexFunc(sets, func(m numa.Mask) bool { return overlaps[m] }); i >= 0 {
		return Affinity{Nodes: sets[i]}, true
	}
	return Affinity{Nodes: t.Nodes}, true
}

func drawDemand(t *rapid.T, nodes numa.Mask) numa.Demand {
	mask := rapid.Map(rapid.Uint64Range(1, uint64(nodes)), func(bits uint64) numa.Mask { return numa.Mask(bits) })
	d := numa.Demand{Candidates: nodes, PreferredWidth: rapid.IntRange(1, 3).Draw(t, "ideal")}
	need := numa.Need{Amount: rapid.Int64Range(1, 8).Draw(t, "amount")}
	for node := range nodes.All() {
		need.Available = append(need.Available, numa.LocalAmount{Nodes: numa.One(node), Amount: rapid.Int64Range(0, 4).Draw(t, "free")})
	}
	if rapid.Bool().Draw(t, "shared lot") {
		need.Available = append(need.Available, numa.LocalAmount{Nodes: mask.Draw(t, "shared by"), Amount: 2})
	}
	d.Needs = []numa.Need{need}
	if group := mask.Draw(t, "group"); rapid.Bool().Draw(t, "grouped") {
		d.Candidates &^= group
		if d.HasEnoughIn(group) {
			d.OtherSets = []numa.Mask{group}
		}
	}
	return d
}

func TestMergeAgreesWithLookingAtEverySet(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for range 20 {
			count := rapid.IntRange(2, 6).Draw(t, "nodes")
			m := Manager{Policy: rapid.SampledFrom([]Policy{BestEffort, Restricted, SingleNUMA}).Draw(t, "policy"), Nodes: numa.First(count)}
			if rapid.Bool().Draw(t, "closest") {
				m.Closest = rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range(10, 13), count, count), count, count).Draw(t, "distances")
			}
			var demands []numa.Demand
			for range rapid.IntRange(1, 3).Draw(t, "demands") {
				demands = append(demands, drawDemand(t, m.Nodes))
			}
			got, gotAdmits := m.Merge(demands, budget.Of(1e6))
			if want, admits := exhaustive(m, demands); got != want || gotAdmits != admits {
				t.Fatalf("%+v on %+v: got %+v %v, want %+v %v", demands, m, got, gotAdmits, want, admits)
			}
		}
	})
}
