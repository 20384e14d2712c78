package placement

import (
	"fmt"
	"testing"
)

func TestShapeCacheIsBounded(t *testing.T) {
	c := NewShapeCache()
	for i := range 2 * maxCachedShapes {
		c.giveBack(&shapeTable{key: shapeKey{shape: fmt.Sprint(i)}, decisionCount: 1})
	}
	if c.tables.Len() != maxCachedShapes || c.size != maxCachedShapes {
		t.Errorf("%d shapes with %d decisions are kept, want %d of each", c.tables.Len(), c.size, maxCachedShapes)
	}
	c.giveBack(&shapeTable{key: shapeKey{shape: "large"}, decisionCount: maxCachedDecisions})
	if c.tables.Len() != 1 {
		t.Errorf("%d shapes are kept beside one that fills the cache", c.tables.Len()-1)
	}
}
