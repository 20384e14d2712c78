package admission

import (
	"encoding/binary"
	"slices"
	"strings"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/admission/cpu"
	"github.com/headroom/headroom/aggregator/internal/admission/device"
	"github.com/headroom/headroom/aggregator/internal/admission/topology"
	"github.com/headroom/headroom/aggregator/internal/amount"
)

// Outline is a node whose verdict on a pod of one container rests only on which
// NUMA nodes have enough. Far more nodes agree in that than in their Signature.
// It is zero for any other node.
type Outline struct {
	frame unique.Handle[frame]
	// few has, for each of the frame's resources, the free amount on each NUMA node, unless many does.
	few  [8]int64
	many []int64
}

// frame is all but the free amounts.
type frame struct {
	signature, resources string
	numaNodes            int
}

// Outline returns the node's. n may be nil.
func (n *Node) Outline(setting Setting) (o Outline) {
	if n == nil || n.layout == nil || n.topology.Policy != topology.SingleNUMA || n.flux != nil || setting.NoKubelet ||
		len(n.gaps)+len(n.hidden)+len(setting.Unsettled) > 0 || n.cpu != nil && n.cpu.Options != (cpu.Options{}) {
		return o
	}
	s, resources, amounts := &signature{make([]byte, 0, 1024)}, []string(nil), make([]int64, 0, len(o.few))
	add := func(resource string) []int64 {
		resources, amounts = append(resources, resource), append(amounts, make([]int64, len(n.ids))...)
		return amounts[len(amounts)-len(n.ids):]
	}
	s.text(setting.KubeletVersion)
	if n.signMachine(s); n.cpu != nil {
		for i, free := 0, add(amount.CPU); i < len(free); i++ {
			free[i] = int64(n.cpuStart.Free.Overlap(n.layout.NUMA[i]))
		}
	}
	if n.memory != nil {
		numbers(s, n.memoryStart.Groups)
		for i, resource := range n.memory.Resources {
			numbers(s, n.memory.Allocatable[i])
			copy(add(resource), n.memoryStart.Free[i])
		}
	}
	for i, pool := range n.pools {
		free, apart := add(pool.Resource), !slices.ContainsFunc(pool.Kinds, func(k device.Kind) bool { return k.Nodes.Width() != 1 })
		s.flags(slices.ContainsFunc(n.slots[i], func(slot device.Slot) bool { return slot.Healthy }))
		for _, kind := range pool.Kinds {
			if numbers(s, []int64{int64(kind.Nodes), int64(kind.Total)}); !apart {
				numbers(s, []int{len(kind.Free)})
				continue
			}
			for at := range kind.Nodes.All() {
				free[at] = int64(len(kind.Free))
			}
		}
	}
	if copy(o.few[:], amounts) < len(amounts) {
		o.many = amounts
	}
	o.frame = unique.Make(frame{string(s.bytes), strings.Join(resources, "\x00"), len(n.ids)})
	return o
}

// Sieve keeps one answer for all outlines that a pod cannot tell apart. It is not safe for concurrent use.
type Sieve[T any] struct {
	pod    *Pod
	frames map[unique.Handle[frame]]*mesh[T]
	key    []byte
}

// mesh is a Sieve's for one frame.
type mesh[T any] struct {
	numaNodes int
	needs     []int64
	// exact is set for memory, whose refusals tell apart sets of NUMA nodes.
	exact   []bool
	answers map[string]T
}

// NewSieve returns one for a pod.
func NewSieve[T any](p *Pod) *Sieve[T] {
	return &Sieve[T]{pod: p, frames: map[unique.Handle[frame]]*mesh[T]{}}
}

// Answer returns what ask does, or did for a node that gives the pod the same
// verdict, spans and wording of refusals.
func (s *Sieve[T]) Answer(o *Outline, ask func() T) T {
	if o.frame == (unique.Handle[frame]{}) || len(s.pod.containers) != 1 {
		return ask()
	}
	m := s.frames[o.frame]
	if m == nil {
		m = s.meshFor(o.frame.Value())
		s.frames[o.frame] = m
	}
	s.key = s.key[:0]
	amounts := o.many
	if amounts == nil {
		amounts = o.few[:]
	}
	for i, need := range m.needs {
		var sum int64
		for _, free := range amounts[i*m.numaNodes:][:m.numaNodes] {
			if sum += min(free, need); m.exact[i] {
				s.key = binary.AppendVarint(s.key, min(free, need)-need)
			} else {
				s.key = append(s.key, byte(min(1, max(0, need-free))))
			}
		}
		s.key = append(s.key, byte(min(1, max(0, need-sum))))
	}
	answer, known := m.answers[string(s.key)]
	if !known {
		answer = ask()
		m.answers[string(s.key)] = answer
	}
	return answer
}

func (s *Sieve[T]) meshFor(f frame) *mesh[T] {
	c, m := s.pod.containers[0], &mesh[T]{numaNodes: f.numaNodes, answers: map[string]T{}}
	needs := amount.Map{amount.CPU: int64(c.CPUs)}
	for _, r := range c.Memory {
		needs[r.Resource] = r.Bytes
	}
	for _, ask := range c.Extended {
		needs[ask.Resource] = ask.Amount
	}
	for resource := range strings.FieldsFuncSeq(f.resources, func(r rune) bool { return r == 0 }) {
		m.needs, m.exact = append(m.needs, needs[resource]), append(m.exact, amount.IsMemory(resource))
	}
	return m
}
