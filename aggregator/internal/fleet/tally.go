package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/fragment"
)

// tally counts the wishes of the view whose mix was last asked for.
type tally struct {
	mu                 sync.Mutex
	ofNodes, ofWaiting counted
	counts             *btree.BTreeG[*wishCount]
	reaches            *reaches
	// rooms is followed only while some pods select nodes.
	rooms Rooms
}

type wishCount struct {
	wish
	pods int64
}

// counted is the wishes under each key, as of a place in a journal.
type counted struct {
	at     int64
	wishes map[string][]wish
}

func (t *tally) mix(v View, unplaced waiting) *Mix {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = btree.NewBTreeG(func(a, b *wishCount) bool { return compareWishes(a.wish, b.wish) < 0 })
		t.ofNodes.wishes, t.ofWaiting.wishes = map[string][]wish{}, map[string][]wish{}
	}
	follow(t, &t.ofNodes, v.journal, v.nodes, func(row Row) []wish { return row.Node.wishes() })
	follow(t, &t.ofWaiting, unplaced.journal, unplaced.pods, waitingWishes)
	counts := t.counts.Items()
	rules := t.chooseRules(counts)
	demands := make([]fragment.Demand, len(counts))
	for i, c := range counts {
		demands[i] = fragment.Demand{Shape: c.Shape, Pods: c.pods}
		if at := slices.Index(rules, c.rules); at >= 0 {
			demands[i].Selector = 1 << at
		}
	}
	if t.reaches != nil {
		t.rooms.follow(v, t.reaches)
	}
	return &Mix{fragment.NewGauge(demands, t.rooms.supply), t.reaches}
}

// follow counts again what a journal says has changed, or all if it no longer says.
func follow[T any](t *tally, c *counted, j journal, all *btree.Map[string, T], wishesOf func(T) []wish) {
	changed, known := j.since(c.at)
	if !known {
		changed = slices.AppendSeq(all.Keys(), maps.Keys(c.wishes))
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		before := c.wishes[key]
		delete(c.wishes, key)
		if value, known := all.Get(key); known {
			c.wishes[key] = wishesOf(value)
		}
		t.add(c.wishes[key], 1)
		t.add(before, -1)
	}
	c.at = j.end()
}

func (t *tally) add(wishes []wish, pods int64) {
	for _, w := range wishes {
		own := &wishCount{w, pods}
		if known, counted := t.counts.Get(own); !counted {
			t.counts.Set(own)
		} else if known.pods += pods; known.pods == 0 {
			t.counts.Delete(own)
		}
	}
}

// chooseRules keeps the same reaches while it can, since nodes remember what they matched of them.
func (t *tally) chooseRules(counts []*wishCount) []labelRules {
	pods := map[labelRules]int64{}
	for _, c := range counts {
		if c.rules != (labelRules{}) {
			pods[c.rules] += c.pods
		}
	}
	byText := func(a, b labelRules) int { return cmp.Compare(a.String(), b.String()) }
	rules := slices.SortedFunc(maps.Keys(pods), func(a, b labelRules) int { return cmp.Or(cmp.Compare(pods[b], pods[a]), byText(a, b)) })
	rules = rules[:min(len(rules), fragment.MaxSelectors)]
	switch slices.SortFunc(rules, byText); {
	case len(rules) == 0:
		t.reaches, t.rooms = nil, Rooms{}
	case t.reaches == nil || !slices.Equal(rules, t.reaches.rules):
		t.reaches = &reaches{rules: rules}
		for _, r := range rules {
			t.reaches.selectors = append(t.reaches.selectors, r.selector())
		}
	}
	return rules
}
