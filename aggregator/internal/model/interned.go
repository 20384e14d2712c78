package model

import (
	"hash/maphash"
	"maps"
	"sync"
)

// internTable keeps what was made of the maps that many pods or devices have alike, which spares the work and the memory.
type internTable[T any] struct {
	mu      sync.Mutex
	entries map[uint64]internEntry[T]
}

type internEntry[T any] struct {
	texts map[string]string
	made  T
}

const maxCommonEntries, maxCommonBytes = 4096, 1024

var commonSeed = maphash.MakeSeed()

// of returns what build makes, or made of an equal map. Neither may be changed afterwards.
func (c *internTable[T]) of(texts map[string]string, build func(map[string]string) (T, error)) (T, error) {
	var digest uint64
	bytes := 0
	for key, value := range texts {
		digest = digest + maphash.Comparable(commonSeed, [2]string{key, value})
		bytes = bytes + len(key) + len(value)
	}
	if bytes > maxCommonBytes {
		return build(texts)
	}
	c.mu.Lock()
	entry, known := c.entries[digest]
	c.mu.Unlock()
	if known && maps.Equal(entry.texts, texts) {
		return entry.made, nil
	}
	texts = maps.Clone(texts)
	made, err := build(texts)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries == nil || len(c.entries) >= maxCommonEntries {
			c.entries = map[uint64]internEntry[T]{}
		}
		c.entries[digest] = internEntry[T]{texts, made}
	}
	return made, err
}
