package placement

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// These are the bounds of a ShapeCache. One decision takes about a kilobyte.
const (
	maxCachedShapes    = 64
	maxCachedDecisions = 1 << 16
	maxShapeKeyBytes   = 1 << 14
)

// ShapeCache keeps the tables of recent pod shapes. No entry goes out of date, because a table notices which
// nodes have changed. It is safe for concurrent use. A nil cache keeps nothing.
type ShapeCache struct {
	mu     sync.Mutex
	tables *simplelru.LRU[shapeKey, *shapeTable]
	// size is the sum of the sizes of the cached tables.
	size int
}

// NewShapeCache returns an empty cache.
func NewShapeCache() *ShapeCache {
	c := &ShapeCache{}
	onRemoval := func(_ shapeKey, removed *shapeTable) { c.size -= removed.size() }
	c.tables, _ = simplelru.NewLRU(maxCachedShapes, onRemoval) // It fails only for a size below 1.
	return c
}

// borrow takes the table of a pod's shape out of the cache, so that the caller can use it without a lock.
func (c *ShapeCache) borrow(pod *workload.PodSet, alignment kubelet.Alignment, clusterResources *nodefit.ClusterResources) *shapeTable {
	key := shapeKey{shape: cacheableShapeOf(pod), alignment: alignment}
	table := c.take(key)
	if table == nil {
		table = newShapeTable(key)
	}
	if table.byNUMAFree == nil {
		table.byNUMAFree = kubelet.NewAnswerCache[*sharedDecision](pod.Shape)
		table.freeReader = kubelet.NewFreeReader(pod.Shape)
	}
	table.pod = pod
	table.clusterResources = clusterResources
	return table
}

func (c *ShapeCache) take(key shapeKey) *shapeTable {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	table, _ := c.tables.Peek(key)
	c.tables.Remove(key)
	return table
}

// giveBack puts a borrowed table into the cache. table may be nil.
func (c *ShapeCache) giveBack(table *shapeTable) {
	if c == nil || table == nil || table.key.shape == "" {
		return
	}
	// The pod refers to the snapshot that it was checked against, which the cache must not keep in memory.
	table.pod = nil
	table.clusterResources = nil
	table.dropOldSignatures()
	if table.size() > maxCachedDecisions {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables.Remove(table.key) // Another caller may have given back a table of the same shape.
	c.tables.Add(table.key, table)
	c.size += table.size()
	for c.size > maxCachedDecisions {
		c.tables.RemoveOldest()
	}
}

// shapeKey identifies all that a node's decision reads of a pod.
type shapeKey struct {
	// shape is empty for a pod whose decisions cannot be cached.
	shape     string
	alignment kubelet.Alignment
}

func cacheableShapeOf(pod *workload.PodSet) string {
	// What a class or a claim means can change between two requests.
	if len(pod.Requests)+len(pod.Spec.Claims)+len(pod.Unknowns) > 0 {
		return ""
	}
	key := pod.Shape.Key()
	if len(key) > maxShapeKeyBytes {
		return ""
	}
	return key
}
