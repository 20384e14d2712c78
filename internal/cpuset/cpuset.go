// Package cpuset is an immutable bit set of CPU or NUMA node ids, in Linux's
// list and mask syntaxes.
//
// It stands in for k8s.io/utils/cpuset, whose sets are maps: advice intersects
// sets for every node of the fleet, and a list from a file must be bounded
// before it is expanded.
package cpuset

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MaxID is the highest id that parses. Linux numbers at most 8,192 CPUs.
const MaxID = 8191

// Set is a set of ids. The zero value is empty.
type Set struct {
	// words never ends in a zero word, so equal sets have equal slices.
	words []uint64
}

// Of returns the set of ids, which must not be negative.
func Of(ids ...int) Set {
	if len(ids) == 0 {
		return Set{}
	}
	words := make([]uint64, slices.Max(ids)/64+1)
	for _, id := range ids {
		words[id/64] |= 1 << (id % 64)
	}
	return Set{words}
}

// Parse reads a list such as "0-3,8".
func Parse(list string) (Set, error) {
	list = strings.TrimSpace(list)
	if list == "" {
		return Set{}, nil
	}
	// This slice stays on the stack, so that a usual list allocates only once.
	words := make([]uint64, 0, 8)
	for more := true; more; {
		var span string
		span, list, more = strings.Cut(list, ",")
		first, last, isRange := strings.Cut(span, "-")
		low, errLow := strconv.Atoi(strings.TrimSpace(first))
		high := low
		errHigh := errLow
		if isRange {
			high, errHigh = strconv.Atoi(strings.TrimSpace(last))
		}
		if errLow != nil || errHigh != nil || low > high {
			return Set{}, fmt.Errorf("%.40q is not an id or a rising range of ids", span)
		}
		if high > MaxID {
			return Set{}, fmt.Errorf("id %d is above the limit of %d", high, MaxID)
		}
		for len(words) <= high/64 {
			words = append(words, 0)
		}
		for id := low; id <= high; id += 64 - id%64 {
			words[id/64] |= ^uint64(0) >> (63 - min(high-id, 63)) << (id % 64)
		}
	}
	own := make([]uint64, len(words))
	copy(own, words)
	return Set{own}, nil
}

// MustParse is Parse for a list that this program wrote or has validated.
func MustParse(list string) Set {
	s, err := Parse(list)
	if err != nil {
		panic(err)
	}
	return s
}

// ParseMask reads a mask such as "00000001,000000ff".
func ParseMask(mask string) (Set, error) {
	groups := strings.Split(strings.TrimSpace(mask), ",")
	if len(groups)*32 > MaxID+1 {
		return Set{}, fmt.Errorf("mask is wider than the limit of %d ids", MaxID+1)
	}
	slices.Reverse(groups)
	words := make([]uint64, (len(groups)+1)/2)
	for i, group := range groups {
		value, err := strconv.ParseUint(group, 16, 32)
		if err != nil {
			return Set{}, fmt.Errorf("%.40q is not 32 bits in hexadecimal", group)
		}
		words[i/2] |= value << (i % 2 * 32)
	}
	return trimmed(words), nil
}

func trimmed(words []uint64) Set {
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	return Set{words}
}

// String returns the set as a list.
func (s Set) String() string {
	var list []byte
	for id := range s.All() {
		continues := s.Has(id - 1)
		ends := !s.Has(id + 1)
		switch {
		case !continues && len(list) > 0:
			list = append(list, ',')
		case continues && ends:
			list = append(list, '-')
		case continues:
			continue
		}
		list = strconv.AppendInt(list, int64(id), 10)
	}
	return string(list)
}

// All yields the ids in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// First returns the lowest id, or -1 for the empty set.
func (s Set) First() int {
	for id := range s.All() {
		return id
	}
	return -1
}

// Lowest returns the n lowest ids, or all of them if there are fewer.
func (s Set) Lowest(n int) Set {
	words := slices.Clone(s.words)
	for i, word := range words {
		for ; word != 0 && n > 0; n-- {
			word &= word - 1
		}
		words[i] &^= word
	}
	return trimmed(words)
}

// Has reports whether id is in the set.
func (s Set) Has(id int) bool {
	return id >= 0 && id/64 < len(s.words) && s.words[id/64]&(1<<(id%64)) != 0
}

// Len returns the number of ids.
func (s Set) Len() int { return s.Overlap(s) }

// IsEmpty reports whether the set has no ids.
func (s Set) IsEmpty() bool { return len(s.words) == 0 }

// Equal reports whether both sets have the same ids.
func (s Set) Equal(other Set) bool { return slices.Equal(s.words, other.words) }

// Overlap returns how many ids are in both sets.
func (s Set) Overlap(other Set) int {
	n := 0
	for i := range min(len(s.words), len(other.words)) {
		n += bits.OnesCount64(s.words[i] & other.words[i])
	}
	return n
}

// Within reports whether every id of s is in other.
func (s Set) Within(other Set) bool { return s.Overlap(other) == s.Len() }

// Union returns the ids in either set.
func (s Set) Union(other Set) Set {
	if len(s.words) < len(other.words) {
		s, other = other, s
	}
	if other.IsEmpty() {
		return s
	}
	words := slices.Clone(s.words)
	for i, word := range other.words {
		words[i] |= word
	}
	return Set{words}
}

// Intersect returns the ids in both sets.
func (s Set) Intersect(other Set) Set {
	words := make([]uint64, min(len(s.words), len(other.words)))
	for i := range words {
		words[i] = s.words[i] & other.words[i]
	}
	return trimmed(words)
}

// Minus returns the ids of s that are not in other.
func (s Set) Minus(other Set) Set {
	if other.IsEmpty() {
		return s
	}
	words := slices.Clone(s.words)
	for i := range min(len(words), len(other.words)) {
		words[i] &^= other.words[i]
	}
	return trimmed(words)
}

// AppendKey appends bytes that tell the set from any other.
func (s Set) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(s.words)))
	for _, word := range s.words {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	return key
}
