package kubelet

import (
	"encoding/binary"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// AnswerCache keeps one answer for all nodes whose NUMAFree a pod cannot tell apart. It is not safe for concurrent use.
type AnswerCache[T any] struct {
	reader  *FreeReader
	answers map[*numaNeeds]map[string]T
	key     []byte
}

// NewAnswerCache returns an empty cache for a pod.
func NewAnswerCache[T any](p *Pod) *AnswerCache[T] {
	return &AnswerCache[T]{reader: NewFreeReader(p), answers: map[*numaNeeds]map[string]T{}}
}

// Answer returns the result of compute. It reuses the result for an earlier node that gives the pod the same verdict,
// spans and wording of refusals.
func (cache *AnswerCache[T]) Answer(node *NUMAFree, compute func() T) T {
	return cache.AnswerAlikeIn("", node, compute)
}

// AnswerAlikeIn is like Answer, but reuses a result only between nodes that also have the same free amounts of one
// resource. Those nodes have the same numbers in a refusal for that resource.
func (cache *AnswerCache[T]) AnswerAlikeIn(resource string, node *NUMAFree, compute func() T) T {
	needs := cache.reader.load(node)
	if needs == nil || !needs.aligned {
		return compute()
	}
	return cache.answer(needs, slices.Index(needs.resources, resource), compute)
}

// Verdict is like Answer, but the earlier node may give the pod other spans. Nodes that do not align can then share a result too.
func (cache *AnswerCache[T]) Verdict(node *NUMAFree, compute func() T) T {
	needs := cache.reader.load(node)
	if needs == nil {
		return compute()
	}
	if !needs.countable || needs.countCopies(cache.reader.free, 1) == 0 {
		// Counting has changed the reader's amounts.
		return cache.answer(cache.reader.load(node), -1, compute)
	}
	// All nodes of one layout that admit the pod share the empty key.
	cache.key = cache.key[:0]
	return cache.lookUp(needs, compute)
}

// answer looks up the node that the reader has loaded. exactResource is the index of a resource whose amounts must be equal, or -1.
func (cache *AnswerCache[T]) answer(needs *numaNeeds, exactResource int, compute func() T) T {
	cache.key = binary.AppendVarint(cache.key[:0], int64(exactResource))
	for _, group := range needs.groups {
		for _, one := range group.needs {
			cache.addToKey(needs, one, one.resource == exactResource)
		}
		if !needs.take(cache.reader.free, group) {
			break
		}
	}

	return cache.lookUp(needs, compute)
}

// lookUp returns the answer for cache.key among the nodes of one layout.
func (cache *AnswerCache[T]) lookUp(needs *numaNeeds, compute func() T) T {
	answers := cache.answers[needs]
	if answers == nil {
		answers = map[string]T{}
		cache.answers[needs] = answers
	}
	answer, known := answers[string(cache.key)]
	if !known {
		answer = compute()
		answers[string(cache.key)] = answer
	}
	return answer
}

// addToKey adds only what an answer can depend on. For most resources, that is whether each NUMA node has
// enough, and whether all NUMA nodes together have. A refusal for memory depends on how much is missing.
func (cache *AnswerCache[T]) addToKey(needs *numaNeeds, one need, exact bool) {
	amounts := needs.freeOf(cache.reader.free, one)
	cache.key = append(cache.key, shortageFlag(total(amounts), one.amount))
	if !one.local && !exact {
		return
	}
	for _, free := range amounts {
		switch {
		case exact:
			cache.key = binary.AppendVarint(cache.key, free)
		case free < one.amount && amount.IsMemory(needs.resources[one.resource]):
			cache.key = binary.AppendVarint(cache.key, free-one.amount)
		default:
			cache.key = append(cache.key, shortageFlag(free, one.amount))
		}
	}
}

// shortageFlag returns 1 if free is less than need, and 0 otherwise.
func shortageFlag(free, need int64) byte {
	if free < need {
		return 1
	}
	return 0
}
