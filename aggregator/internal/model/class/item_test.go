package class_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestUseOfEachFormOfDevice(t *testing.T) {
	for name, test := range map[string]struct {
		device      *class.Device
		use         class.Use
		size, share int64
		fitsTwice   bool
	}{
		"one of four slots":    {&class.Device{Form: class.Whole, Units: 4}, class.Use{Units: 1}, 1000, 250, true},
		"three of five things": {&class.Device{Form: class.Many, Units: 5}, class.Use{Units: 3}, 5000, 3000, false},
		"half of an amount":    {&class.Device{Form: class.Amount, Units: 3000}, class.Use{Units: 1500}, 3000, 1500, true},
		"the fullest capacity decides": {
			&class.Device{Form: class.Consumable, Capacities: []class.Capacity{{Total: 100}, {Total: 10}}},
			class.Use{Units: 1, Capacity: []int64{10, 6}}, 1000, 600, false,
		},
	} {
		expect(t, name+": size", test.device.Size(), test.size)
		expect(t, name+": share", test.device.Share(test.use), test.share)
		expect(t, name+": fits once", test.device.Fits(class.Use{}, test.use), true)
		expect(t, name+": fits twice", test.device.Fits(test.use, test.use), test.fitsTwice)
	}
}

func TestNumbersAreTakenFromARangeLowestFirst(t *testing.T) {
	item := class.Item{Device: &class.Device{Form: class.Many, Units: 5}, Numbers: []class.Span{{First: 10, Last: 14}}}
	item.TakeNumbers(class.Use{Units: 1}, []class.Span{{First: 11, Last: 11}})
	_, taken := item.Take(class.Use{Units: 2})
	expect(t, "taken", taken, []class.Span{{First: 10, Last: 10}, {First: 12, Last: 12}})
	expect(t, "left", item.Numbers, []class.Span{{First: 13, Last: 14}})
	expect(t, "used", item.Used.Units, 3)
}

func TestSharedDeviceIsFreeOnlyOnceAllOfItsPodsAreGone(t *testing.T) {
	use := class.Use{Units: 1}
	inventory := class.Inventory{{Device: &class.Device{Units: 1}, Used: use, Holdings: []class.Holding{{Pods: []string{"a", "b"}, Use: use}}}}
	expect(t, "free without both pods", inventory.Without(func(string) bool { return true })[0].HasFreeUnits(), true)
	expect(t, "free without one pod", inventory.Without(func(pod string) bool { return pod == "a" })[0].HasFreeUnits(), false)
}

func TestDeviceInUseBlocksItsRelatives(t *testing.T) {
	memory := class.Counter{Set: "gpu", Name: "memory"}
	counters := &class.Counters{Totals: map[class.Counter]int64{memory: 80}}
	partition := func(id string, size int64) class.Item {
		return class.Item{Device: &class.Device{ID: id, Draws: []class.Draw{{Counter: memory, Amount: size}}}, Counters: counters}
	}
	card := &class.Device{ID: "card"}
	all := class.Inventory{
		{Device: card},
		{Device: &class.Device{ID: "port-0", Parent: card}},
		{Device: &class.Device{ID: "port-1", Parent: card}},
		partition("whole", 80),
		partition("half-0", 40),
		partition("half-1", 40),
	}
	for inUse, want := range map[string][]string{
		"card":   {"port-0", "port-1"},
		"port-0": {"card"},
		"whole":  {"half-0", "half-1"},
		"half-0": {"whole"},
	} {
		inventory := slices.Clone(all)
		at := slices.IndexFunc(inventory, func(item class.Item) bool { return item.ID == inUse })
		inventory[at].Take(class.Use{Units: 1})
		ledger := class.NewLedger(inventory)
		var blocked []string
		for _, item := range inventory {
			if ledger.Blocks(&item, item.Used) {
				blocked = append(blocked, item.ID)
			}
		}
		expect(t, "blocked by "+inUse, blocked, want)
	}
}

func TestDeviceTaints(t *testing.T) {
	tainted := func(effect resourcev1.DeviceTaintEffect) *class.Device {
		return &class.Device{Spec: &resourcev1.Device{Taints: []resourcev1.DeviceTaint{{Key: "broken", Effect: effect}}}}
	}
	toleration := []resourcev1.DeviceToleration{{Key: "broken", Operator: resourcev1.DeviceTolerationOpExists}}
	expect(t, "NoSchedule", tainted(resourcev1.DeviceTaintEffectNoSchedule).Tainted(nil), true)
	expect(t, "tolerated", tainted(resourcev1.DeviceTaintEffectNoExecute).Tainted(toleration), false)
	expect(t, "an effect that only informs", tainted(resourcev1.DeviceTaintEffectNone).Tainted(nil), false)
}

func TestAmountsAreWrittenAsQuantities(t *testing.T) {
	for _, text := range []string{"500m", "3", "40G", "80Gi"} {
		expect(t, text, class.Quantity(class.Thousandths(resource.MustParse(text))).String(), text)
	}
}
