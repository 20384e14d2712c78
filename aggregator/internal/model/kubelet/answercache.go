package kubelet

import (
	"encoding/binary"
	"slices"
	"strings"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// AnswerCache keeps one answer for all nodes whose NUMAFree a pod cannot tell apart. It is not safe for concurrent
// use.
type AnswerCache[T any] struct {
	pod     *Pod
	layouts map[unique.Handle[numaLayout]]*layoutAnswers[T]
	key     []byte
}

// layoutAnswers holds the cached answers for the nodes of one numaLayout.
type layoutAnswers[T any] struct {
	numaNodes int
	resources []string
	needs     []int64
	// exact is set for each resource that is memory, because refusals for memory depend on the exact amounts.
	exact   []bool
	answers map[string]T
}

// NewAnswerCache returns an empty cache for a pod.
func NewAnswerCache[T any](p *Pod) *AnswerCache[T] {
	return &AnswerCache[T]{pod: p, layouts: map[unique.Handle[numaLayout]]*layoutAnswers[T]{}}
}

// Answer returns the result of compute. It reuses the result for an earlier node that gives the pod the same verdict,
// spans and wording of refusals.
func (cache *AnswerCache[T]) Answer(node *NUMAFree, compute func() T) T {
	return cache.AnswerAlikeIn("", node, compute)
}

// AnswerAlikeIn is like Answer, but reuses a result only between nodes that also have the same free amounts of one
// resource. Those nodes have the same numbers in a refusal for that resource.
func (cache *AnswerCache[T]) AnswerAlikeIn(resource string, node *NUMAFree, compute func() T) T {
	layout := cache.answersFor(node)
	if layout == nil {
		return compute()
	}
	// The key holds only what the answer can depend on. For most resources, that is whether each NUMA node has enough,
	// and whether all NUMA nodes together have.
	exactIndex := slices.Index(layout.resources, resource)
	cache.key = append(cache.key[:0], 'a')
	cache.key = binary.AppendVarint(cache.key, int64(exactIndex))
	for i, need := range layout.needs {
		var sum int64
		for _, free := range node.free(i, layout.numaNodes) {
			sum += min(free, need)
			switch {
			case i == exactIndex:
				cache.key = binary.AppendVarint(cache.key, free)
			case layout.exact[i]:
				cache.key = binary.AppendVarint(cache.key, min(free, need)-need)
			default:
				cache.key = append(cache.key, shortageFlag(free, need))
			}
		}
		cache.key = append(cache.key, shortageFlag(sum, need))
	}
	return layout.answer(cache.key, compute)
}

// AnswerOnCopies returns the result of compute. It reuses the result for an earlier node whose resource managers admit
// as many copies of the pod.
func (cache *AnswerCache[T]) AnswerOnCopies(node *NUMAFree, compute func() T) T {
	layout := cache.answersFor(node)
	if layout == nil {
		return compute()
	}
	cache.key = append(cache.key[:0], 'c')
	for numaNode := range layout.numaNodes {
		copies := int64(amount.Max)
		for i, need := range layout.needs {
			if need > 0 {
				copies = min(copies, node.free(i, layout.numaNodes)[numaNode]/need)
			}
		}
		cache.key = binary.AppendVarint(cache.key, copies)
	}
	return layout.answer(cache.key, compute)
}

// shortageFlag returns 1 if free is less than need, and 0 otherwise.
func shortageFlag(free, need int64) byte {
	if free < need {
		return 1
	}
	return 0
}

func (layout *layoutAnswers[T]) answer(key []byte, compute func() T) T {
	answer, known := layout.answers[string(key)]
	if !known {
		answer = compute()
		layout.answers[string(key)] = answer
	}
	return answer
}

// answersFor returns the cached answers for a node's layout, or nil if the node's answer cannot be shared.
func (cache *AnswerCache[T]) answersFor(node *NUMAFree) *layoutAnswers[T] {
	if node.layout == (unique.Handle[numaLayout]{}) || len(cache.pod.containers) != 1 {
		return nil
	}
	if layout := cache.layouts[node.layout]; layout != nil {
		return layout
	}
	c := cache.pod.containers[0]
	description := node.layout.Value()
	layout := &layoutAnswers[T]{
		numaNodes: description.numaNodes,
		resources: strings.FieldsFunc(description.resources, func(r rune) bool { return r == 0 }),
		answers:   map[string]T{},
	}
	needs := amount.Map{amount.CPU: int64(c.CPUs)}
	for _, r := range c.Memory {
		needs[r.Resource] = r.Bytes
	}
	for _, request := range c.Extended {
		needs[request.Resource] = request.Amount
	}
	for _, resource := range layout.resources {
		layout.needs = append(layout.needs, needs[resource])
		layout.exact = append(layout.exact, amount.IsMemory(resource))
	}
	cache.layouts[node.layout] = layout
	return layout
}
