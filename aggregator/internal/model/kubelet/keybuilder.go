package kubelet

import (
	"encoding/binary"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

// keyBuilder encodes values into a key for a map. It marks each part with its type and length, so that different
// values never give the same key.
type keyBuilder struct{ bytes []byte }

func (key *keyBuilder) begin(mark byte, length int) {
	key.bytes = append(key.bytes, mark)
	key.bytes = binary.AppendUvarint(key.bytes, uint64(length))
}

func (key *keyBuilder) text(text string) {
	key.begin('t', len(text))
	key.bytes = append(key.bytes, text...)
}

// doubt adds a doubt's type and all of its fields.
func (key *keyBuilder) doubt(doubt reason.Doubt) { key.text(fmt.Sprintf("%#v", doubt)) }

func (key *keyBuilder) flags(flags ...bool) {
	bits := 0
	for _, flag := range flags {
		bits <<= 1
		if flag {
			bits++
		}
	}
	key.begin('f', bits)
}

func (key *keyBuilder) sets(sets ...cpuset.Set) {
	key.begin('s', len(sets))
	for _, set := range sets {
		key.bytes = set.AppendKey(key.bytes)
	}
}

func (key *keyBuilder) blocks(blocks []memory.Block) {
	key.begin('b', len(blocks))
	for _, b := range blocks {
		numbers(key, []int64{int64(b.Nodes), int64(b.Resource), b.Bytes})
	}
}

func numbers[T ~int | ~int32 | ~int64 | ~uint64](key *keyBuilder, list []T) {
	key.begin('n', len(list))
	for _, n := range list {
		key.bytes = binary.AppendVarint(key.bytes, int64(n))
	}
}
