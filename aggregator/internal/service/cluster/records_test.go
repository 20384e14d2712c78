package cluster

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestHistoryIsGivenEachChangedNodeOnce(t *testing.T) {
	c := New(time.Now, time.Minute)
	// wantParts takes the number of parts by node.
	wantParts := func(all bool, want map[string]int) {
		t.Helper()
		got := map[string]int{}
		for name, node := range c.TakeChangedNodes(all) {
			got[name] = len(node.Objects)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	c.Record("slice", "a", []byte("body"), nil)
	wantParts(false, map[string]int{"a": 1})
	wantParts(false, map[string]int{})
	wantParts(true, map[string]int{"a": 1})
	c.Record("slice", "b", []byte("body"), nil)
	wantParts(false, map[string]int{"a": 0, "b": 1})
	c.Record("slice", "b", nil, nil)
	c.DeleteNode("c")
	wantParts(false, map[string]int{"b": 0, "c": 0})
}
