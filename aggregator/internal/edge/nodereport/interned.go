package nodereport

import (
	"hash/maphash"
	"maps"
	"unique"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxInternEntries = 4096
	// maxInternBytes is the size of the largest map that a table keeps, counting its keys and values.
	maxInternBytes = 1024
	// maxCoreListBytes is the length of the longest list of cores that is kept.
	maxCoreListBytes = 16 << 10
)

var internSeed = maphash.MakeSeed()

// internTable caches the result of parsing a map of strings. Many pods have equal requests and many devices have
// equal attributes, so sharing one result saves both time and memory. It is safe for concurrent use.
type internTable[T any] struct {
	parse   func(map[string]string) (T, error)
	entries *lru.Cache[uint64, internEntry[T]]
}

type internEntry[T any] struct {
	// input tells apart two maps that have the same hash.
	input  map[string]string
	parsed T
}

func newInternTable[T any](parse func(map[string]string) (T, error)) *internTable[T] {
	entries, _ := lru.New[uint64, internEntry[T]](maxInternEntries) // Only a size below 1 could fail.
	return &internTable[T]{parse: parse, entries: entries}
}

// get returns the result of parsing input, or of parsing an equal map earlier. The caller must not change the result.
func (t *internTable[T]) get(input map[string]string) (T, error) {
	// A sum of hashes does not depend on the order of the map's entries.
	var hash uint64
	size := 0
	for key, value := range input {
		hash += maphash.Comparable(internSeed, [2]string{key, value})
		size += len(key) + len(value)
	}
	if size > maxInternBytes {
		return t.parse(input)
	}
	entry, found := t.entries.Get(hash)
	if found && maps.Equal(entry.input, input) {
		return entry.parsed, nil
	}
	input = maps.Clone(input)
	parsed, err := t.parse(input)
	if err != nil {
		return parsed, err
	}
	t.entries.Add(hash, internEntry[T]{input: input, parsed: parsed})
	return parsed, nil
}

// intern returns a copy of a string that many nodes or pods have, which all of them share.
func intern(text string) string { return unique.Make(text).Value() }
