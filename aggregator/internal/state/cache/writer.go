package cache

// Writer changes a cache. It is safe for concurrent use.
type Writer struct {
	cache *Cache
	// publishes is false for the writer of a batch.
	publishes bool
}

// Batch returns a writer that does not publish its changes, so that many changes to one node cost one merge.
// The caller must call Publish after its last change. Any other writer's change publishes them sooner.
func (c *Cache) Batch() Writer { return Writer{cache: c} }

// Publish publishes the changes of every batch, and returns the resulting snapshot.
func (w Writer) Publish() Snapshot {
	c := w.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unpublished {
		c.publish()
	}
	return c.Snapshot()
}

// begin makes the caller the one writer, until it calls end.
func (w Writer) begin() *Cache {
	w.cache.mu.Lock()
	return w.cache
}

func (w Writer) end() {
	c := w.cache
	defer c.mu.Unlock()
	c.unpublished = true
	if w.publishes {
		c.publish()
	}
}
