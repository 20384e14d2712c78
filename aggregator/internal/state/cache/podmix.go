package cache

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// PodMix is the shapes of the pods that a fleet has: those on its nodes, the held ones and those that wait.
// The least-fragmentation strategy keeps room for pods like these. A mix depends on its snapshot alone, and is immutable.
type PodMix struct {
	*fragment.Gauge
	// Selectors is the node selectors that most pods have. It is nil when no pod selects nodes by label.
	Selectors *model.Selectors
}

// Mix returns the snapshot's pod mix. The first call works it out from the pods that have changed
// since any snapshot's mix was last asked for. An overlay has the mix of the snapshot under it.
func (s Snapshot) Mix() *PodMix { return s.mix() }

// mixCounter counts the pod shapes of the snapshot whose mix was last asked for.
type mixCounter struct {
	mu        sync.Mutex
	onNodes   countedShapes
	waiting   countedShapes
	counts    *btree.BTreeG[*shapeCount]
	selectors *model.Selectors
	// free is kept up to date only while selectors is not nil.
	free index.FreeTable
}

type shapeCount struct {
	model.PodShape
	pods int64
}

// countedShapes has the shapes that were counted for each node, or for each waiting pod.
type countedShapes struct {
	// seen is the number of the last change in the journal that byKey has.
	seen  int64
	byKey map[string][]model.PodShape
}

func (m *mixCounter) lazyMix(nodes *index.Index, waiting *btree.Map[string, *model.Pod], waitingJournal index.Journal) func() *PodMix {
	return sync.OnceValue(func() *PodMix {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.counts == nil {
			m.counts = btree.NewBTreeG(func(a, b *shapeCount) bool { return a.Compare(b.PodShape) < 0 })
			m.onNodes.byKey = map[string][]model.PodShape{}
			m.waiting.byKey = map[string][]model.PodShape{}
		}
		m.countNodes(nodes)
		m.countWaiting(waiting, waitingJournal)
		return m.mix(nodes)
	})
}

func (m *mixCounter) countNodes(nodes *index.Index) {
	allNames := func() (names []string) {
		for row := range nodes.Rows() {
			names = append(names, row.Name)
		}
		return names
	}
	for _, name := range m.onNodes.changedKeys(nodes.Journal(), allNames) {
		var shapes []model.PodShape
		if node := nodes.Get(name); node != nil {
			shapes = node.PodShapes()
		}
		m.recount(&m.onNodes, name, shapes)
	}
}

func (m *mixCounter) countWaiting(waiting *btree.Map[string, *model.Pod], journal index.Journal) {
	for _, key := range m.waiting.changedKeys(journal, waiting.Keys) {
		var shapes []model.PodShape
		if pod, found := waiting.Get(key); found {
			shapes = model.WaitingShapes(pod)
		}
		m.recount(&m.waiting, key, shapes)
	}
}

// changedKeys returns each key that must be counted again, and moves on to the end of the journal.
func (c *countedShapes) changedKeys(journal index.Journal, allKeys func() []string) []string {
	changed, complete := journal.Since(c.seen)
	if !complete {
		changed = slices.AppendSeq(allKeys(), maps.Keys(c.byKey))
	}
	c.seen = journal.End()
	return slices.Compact(slices.Sorted(slices.Values(changed)))
}

func (m *mixCounter) recount(counted *countedShapes, key string, shapes []model.PodShape) {
	m.add(shapes, 1)
	m.add(counted.byKey[key], -1)
	if shapes == nil {
		delete(counted.byKey, key)
	} else {
		counted.byKey[key] = shapes
	}
}

func (m *mixCounter) add(shapes []model.PodShape, pods int64) {
	for _, shape := range shapes {
		added := &shapeCount{PodShape: shape, pods: pods}
		count, found := m.counts.Get(added)
		if !found {
			m.counts.Set(added)
			continue
		}
		count.pods += pods
		if count.pods == 0 {
			m.counts.Delete(added)
		}
	}
}

func (m *mixCounter) mix(nodes *index.Index) *PodMix {
	counts := m.counts.Items()
	rules := commonestRules(counts)
	// The selectors are kept while their rules stay the same, because each node remembers which of them it matched.
	switch {
	case len(rules) == 0:
		m.selectors = nil
		m.free = index.FreeTable{}
	case !m.selectors.Equal(rules):
		m.selectors = model.NewSelectors(rules)
	}
	if m.selectors != nil {
		m.free.Update(nodes, m.selectors)
	}
	demands := make([]fragment.Demand, len(counts))
	for i, count := range counts {
		demands[i] = fragment.Demand{Shape: count.Shape, Pods: count.pods}
		if bit := slices.Index(rules, count.Rules); bit >= 0 {
			demands[i].Selector = 1 << bit
		}
	}
	return &PodMix{Gauge: fragment.NewGauge(demands, m.free.Supply()), Selectors: m.selectors}
}

// commonestRules returns the label rules that the most pods have, in a fixed order.
func commonestRules(counts []*shapeCount) []model.LabelRules {
	pods := map[model.LabelRules]int64{}
	for _, count := range counts {
		if count.Rules != (model.LabelRules{}) {
			pods[count.Rules] += count.pods
		}
	}
	mostPodsFirst := func(a, b model.LabelRules) int { return cmp.Or(cmp.Compare(pods[b], pods[a]), a.Compare(b)) }
	rules := slices.SortedFunc(maps.Keys(pods), mostPodsFirst)
	rules = rules[:min(len(rules), fragment.MaxSelectors)]
	slices.SortFunc(rules, model.LabelRules.Compare)
	return rules
}
