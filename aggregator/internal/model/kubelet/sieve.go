package kubelet

import (
	"encoding/binary"
	"slices"
	"strings"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// AnswerCache keeps one answer for all outlines that a pod cannot tell apart. It is not safe for concurrent use.
type AnswerCache[T any] struct {
	pod    *Pod
	frames map[unique.Handle[frame]]*layoutAnswers[T]
	key    []byte
}

// layoutAnswers is a Sieve's for one frame.
type layoutAnswers[T any] struct {
	numaNodes int
	resources []string
	needs     []int64
	// exact is set for memory, whose refusals tell apart sets of NUMA nodes.
	exact   []bool
	answers map[string]T
}

// NewAnswerCache returns one for a pod.
func NewAnswerCache[T any](p *Pod) *AnswerCache[T] {
	return &AnswerCache[T]{pod: p, frames: map[unique.Handle[frame]]*layoutAnswers[T]{}}
}

// Answer returns what ask does, or did for a node that gives the pod the same
// verdict, spans and wording of refusals.
func (s *AnswerCache[T]) Answer(o *NUMAFree, ask func() T) T {
	return s.AnswerAlikeIn("", o, ask)
}

// AnswerAlikeIn is Answer among the nodes that also have as much of one resource, and so the same numbers in a refusal for it.
func (s *AnswerCache[T]) AnswerAlikeIn(resource string, o *NUMAFree, ask func() T) T {
	m := s.answersFor(o)
	if m == nil {
		return ask()
	}
	at := slices.Index(m.resources, resource)
	s.key = binary.AppendVarint(append(s.key[:0], 'a'), int64(at))
	for i, need := range m.needs {
		var sum int64
		for _, free := range o.free(i, m.numaNodes) {
			sum += min(free, need)
			switch {
			case i == at:
				s.key = binary.AppendVarint(s.key, free)
			case m.exact[i]:
				s.key = binary.AppendVarint(s.key, min(free, need)-need)
			default:
				s.key = append(s.key, byte(min(1, max(0, need-free))))
			}
		}
		s.key = append(s.key, byte(min(1, max(0, need-sum))))
	}
	return m.answer(s.key, ask)
}

// AnswerOnCopies returns what ask does, or did for a node whose resource managers admit as many copies of the pod.
func (s *AnswerCache[T]) AnswerOnCopies(o *NUMAFree, ask func() T) T {
	m := s.answersFor(o)
	if m == nil {
		return ask()
	}
	s.key = append(s.key[:0], 'c')
	for node := range m.numaNodes {
		copies := int64(amount.Max)
		for i, need := range m.needs {
			if need > 0 {
				copies = min(copies, o.free(i, m.numaNodes)[node]/need)
			}
		}
		s.key = binary.AppendVarint(s.key, copies)
	}
	return m.answer(s.key, ask)
}

func (m *layoutAnswers[T]) answer(key []byte, ask func() T) T {
	answer, known := m.answers[string(key)]
	if !known {
		answer = ask()
		m.answers[string(key)] = answer
	}
	return answer
}

// answersFor returns nil where the node must be asked itself.
func (s *AnswerCache[T]) answersFor(o *NUMAFree) *layoutAnswers[T] {
	if o.frame == (unique.Handle[frame]{}) || len(s.pod.containers) != 1 {
		return nil
	}
	if m := s.frames[o.frame]; m != nil {
		return m
	}
	c := s.pod.containers[0]
	f := o.frame.Value()
	m := &layoutAnswers[T]{numaNodes: f.numaNodes, resources: strings.FieldsFunc(f.resources, func(r rune) bool { return r == 0 }), answers: map[string]T{}}
	needs := amount.Map{amount.CPU: int64(c.CPUs)}
	for _, r := range c.Memory {
		needs[r.Resource] = r.Bytes
	}
	for _, ask := range c.Extended {
		needs[ask.Resource] = ask.Amount
	}
	for _, resource := range m.resources {
		m.needs = append(m.needs, needs[resource])
		m.exact = append(m.exact, amount.IsMemory(resource))
	}
	s.frames[o.frame] = m
	return m
}
