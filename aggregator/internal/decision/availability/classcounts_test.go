package availability

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

func TestEachDeviceIsCountedInOneState(t *testing.T) {
	slot := class.Use{Units: 1}
	running := []class.Holding{{Namespace: "ml", Use: slot}}
	held := []class.Holding{{Namespace: "ml", Use: slot, Held: true}}
	for name, c := range map[string]struct {
		slots int64
		item  class.Item
		want  Counts
		// wantUse is what the namespace "ml" has.
		wantUse Counts
	}{
		"free":            {1, class.Item{}, Counts{Free: one}, Counts{}},
		"unhealthy":       {1, class.Item{Status: class.Unhealthy}, Counts{Unhealthy: one}, Counts{}},
		"unknown":         {1, class.Item{Status: class.Unknown}, Counts{Unknown: one}, Counts{}},
		"in use":          {1, class.Item{Used: slot, Holdings: running}, Counts{Exclusive: one}, Counts{Exclusive: one}},
		"held":            {1, class.Item{Used: slot, Holdings: held}, Counts{Held: one}, Counts{}},
		"one slot in use": {4, class.Item{Used: slot, Holdings: running}, Counts{Shared: one, Spare: 750, Slots: 4, FreeSlots: 3}, Counts{Shared: 250}},
		"one slot held":   {4, class.Item{Used: slot, Holdings: held}, Counts{Held: one, Spare: 750, Slots: 4, FreeSlots: 3}, Counts{}},
	} {
		c.item.Device = &class.Device{Resource: driver, Units: c.slots}
		c.item.Membership = &class.Membership{}
		c.want.Total = one
		got := countGroups(class.Inventory{c.item})[0]
		var gotUse Counts
		for _, use := range got.uses {
			if use.namespace == "ml" {
				gotUse.add(Counts{Exclusive: use.exclusive, Shared: use.shared})
			}
		}
		if diff := cmp.Diff(c.want, got.Counts) + cmp.Diff(c.wantUse, gotUse); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
