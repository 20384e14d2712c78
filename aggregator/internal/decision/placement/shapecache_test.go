package placement

import (
	"fmt"
	"testing"
)

func TestShapeCacheIsBounded(t *testing.T) {
	c := NewShapeCache()
	for i := range 2 * maxCachedShapes {
		c.giveBack(&shapeDecisions{key: shapeKey{spec: fmt.Sprint(i)}, distinctDecisions: 1})
	}
	if c.shapes.Len() != maxCachedShapes || c.decisionCount != maxCachedShapes {
		t.Errorf("%d shapes with %d decisions are kept, want %d of each", c.shapes.Len(), c.decisionCount, maxCachedShapes)
	}
	c.giveBack(&shapeDecisions{key: shapeKey{spec: "large"}, distinctDecisions: maxCachedDecisions})
	if c.shapes.Len() != 1 {
		t.Errorf("%d shapes are kept beside one that fills the cache", c.shapes.Len()-1)
	}
}
