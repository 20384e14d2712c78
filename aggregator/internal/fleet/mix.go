package fleet

import (
	"sync"

	"github.com/tidwall/btree"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/fragment"
)

// Mix is the pods that have come to a fleet and not left: those on its nodes,
// the held ones and those that wait. It depends on the view alone, and is immutable.
type Mix struct {
	*fragment.Gauge
	// reaches is nil when no pod selects nodes by their labels.
	reaches *reaches
}

// reaches is the label rules that most pods have, each standing for one bit of a fragment.Reach.
type reaches struct {
	rules     []labelRules
	selectors []nodeaffinity.RequiredNodeAffinity
}

// Mix is worked out when it is first asked for, from what has changed since the last one.
// A view that was derived from another keeps the other's.
func (v View) Mix() *Mix { return v.mix() }

// Reach returns which of the mix's node selectors admit a node.
func (m *Mix) Reach(f *Facts) fragment.Reach { return m.reaches.of(f) }

// waiting is the pods without a node.
type waiting struct {
	pods    *btree.Map[string, *Pod]
	journal journal
}

// SetWaiting notes, under a key of the caller's, a pod that has come and has no
// node. It then counts in the mix, until nil takes its place.
func (f *Fleet) SetWaiting(key string, pod *Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if pod != nil {
		f.waiting.Set(key, pod)
	} else if _, was := f.waiting.Delete(key); !was {
		return
	}
	f.waitingJournal.add(key)
	f.view.Store(nil)
}

// lazyMix keeps only the view's nodes, so that no view holds on to an earlier one.
func (f *Fleet) lazyMix(nodes *btree.Map[string, Row]) func() *Mix {
	own, unplaced := f.journal, waiting{f.waiting.Copy(), f.waitingJournal}
	return sync.OnceValue(func() *Mix { return f.tally.mix(View{nodes: nodes, journal: own}, unplaced) })
}
