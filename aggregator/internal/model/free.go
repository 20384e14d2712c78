package model

import (
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model/fragment"
)

// fragmentationInputs keeps what the least-fragmentation strategy reads of a node. Each part is computed when it is first read.
type fragmentationInputs struct {
	free    atomic.Pointer[fragment.NodeFree]
	matched atomic.Pointer[matchedSelectors]
}

type matchedSelectors struct {
	selectors *Selectors
	set       fragment.SelectorSet
}

// Free returns what the node has free.
func (f *Facts) Free() *fragment.NodeFree {
	free := f.fragmentation.free.Load()
	if free == nil {
		free = fragment.NewNodeFree(f.Setting.Totals, f.Devices)
		f.fragmentation.free.Store(free)
	}
	return free
}

// Selectors is a short list of node selectors. Each stands for one bit of a fragment.SelectorSet. It is immutable.
type Selectors struct {
	rules    []LabelRules
	compiled []nodeaffinity.RequiredNodeAffinity
}

// NewSelectors compiles at most fragment.MaxSelectors rules.
func NewSelectors(rules []LabelRules) *Selectors {
	s := &Selectors{rules: rules}
	for _, rule := range rules {
		s.compiled = append(s.compiled, rule.selector())
	}
	return s
}

// Equal reports whether the selectors were made from these rules. s may be nil.
func (s *Selectors) Equal(rules []LabelRules) bool {
	return s != nil && slices.Equal(s.rules, rules)
}

// Matching returns the selectors that match a node. s may be nil.
func (s *Selectors) Matching(f *Facts) fragment.SelectorSet {
	if s == nil {
		return 0
	}
	matched := f.fragmentation.matched.Load()
	if matched != nil && matched.selectors == s {
		return matched.set
	}
	matched = &matchedSelectors{selectors: s}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: f.Labels}}
	for i, selector := range s.compiled {
		matches, _ := selector.Match(node) // NodeSelector has refused every selector that could fail.
		if matches {
			matched.set |= 1 << i
		}
	}
	f.fragmentation.matched.Store(matched)
	return matched.set
}
