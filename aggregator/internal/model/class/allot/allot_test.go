package allot

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/seeded"
)

const one = class.One

var counter = class.Counter{Set: "card", Name: "slices"}

func item(id int, form class.Form, units int64) class.Item {
	return class.Item{Device: &class.Device{ID: fmt.Sprint(id), Form: form, Units: units}, Membership: &class.Membership{}}
}

func drawProblem(t *rapid.T, plain bool) Problem {
	p := Problem{DeviceCounts: &class.DeviceCounts{}}
	counters := &class.Counters{Totals: map[class.Counter]int64{counter: rapid.Int64Range(1, 6).Draw(t, "counter")}}
	for id := range rapid.IntRange(1, 6).Draw(t, "devices") {
		device := item(id, class.Whole, rapid.Int64Range(1, 2).Draw(t, "slots"))
		device.MemoryBytes = rapid.Int64Range(1, 9).Draw(t, "memory")
		device.Root = rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "root")
		switch sort := rapid.IntRange(0, 4).Draw(t, "sort"); {
		case plain:
			device.Units = 1
		case sort == 1:
			device.Form = class.Amount
			device.Units = rapid.Int64Range(1, 5).Draw(t, "amount") * 500
		case sort == 2:
			device.Form = class.Consumable
			device.Capacities = []class.Capacity{{Name: "memory", Total: 10 * one}}
			device.Rules = "consumable"
			if used := rapid.Int64Range(0, 7).Draw(t, "used"); used > 0 {
				device.Used = class.Use{Units: 1, Capacity: []int64{used * one}}
			}
		case sort == 3:
			device.Units = 1
			device.Counters = counters
			device.Draws = []class.Draw{{Counter: counter, Amount: rapid.Int64Range(1, 3).Draw(t, "draw")}}
			device.Rules = fmt.Sprint(device.Draws)
		}
		p.Inventory = append(p.Inventory, device)
	}
	root := func(d *class.Device) []class.Value { return []class.Value{{Text: d.Root}}[:len(d.Root)] }
	constraints := []*Constraint{nil, nil, nil, {Values: root}, {Values: root, Distinct: true}}
	for range rapid.IntRange(1, 4).Draw(t, "wants") {
		members := rapid.IntRange(1, 63).Draw(t, "members") | rapid.IntRange(0, 63).Draw(t, "more")
		request := DeviceRequest{Amount: rapid.Int64Range(1, 2).Draw(t, "count") * one, Only: func(device *class.Item) bool { return members>>(device.ID[0]-'0')&1 == 1 }}
		if !plain {
			request.Amount = rapid.SampledFrom([]int64{300, 600, one, one, 1500, 2 * one}).Draw(t, "amount")
			if constraint := rapid.SampledFrom(constraints).Draw(t, "tie"); constraint != nil {
				request.Constraints = []*Constraint{constraint}
			}
		}
		p.Requests = append(p.Requests, request)
	}
	return p
}

// ways lists every set of picks that gives one want its amount, whatever room there is.
func ways(p Problem, r, from int, missing int64) (all [][]Pick) {
	if missing == 0 {
		return [][]Pick{nil}
	}
	for i := from; i < len(p.Inventory); i++ {
		device := &p.Inventory[i]
		request := &p.Requests[r]
		smallestUse, ok := request.smallestUseOf(device.Device, request.Amount)
		for times := int64(1); ok && request.Only(device) && times*smallestUse.serves <= missing && (times == 1 || device.Form == class.Whole); times++ {
			for _, rest := range ways(p, r, i+1, missing-times*smallestUse.serves) {
				all = append(all, append([]Pick{{r, i, class.Use{}.Plus(smallestUse.Use, times)}}, rest...))
			}
		}
	}
	return all
}

func valid(p Problem, picks []Pick) bool {
	after := slices.Clone(p.Inventory)
	roots := map[*Constraint][]string{}
	for _, pick := range picks {
		device := &after[pick.Item]
		request := p.Requests[pick.Request]
		if !device.Fits(device.Used, pick.Use) {
			return false
		}
		device.Take(pick.Use)
		for _, constraint := range request.Constraints {
			roots[constraint] = append(roots[constraint], device.Root)
			if device.Form == class.Whole && request.Amount >= one && pick.Units > 1 {
				roots[constraint] = append(roots[constraint], device.Root)
			}
		}
	}
	for constraint, list := range roots {
		values := len(slices.Compact(slices.Sorted(slices.Values(list))))
		if slices.Contains(list, "") || constraint.Distinct && values < len(list) || !constraint.Distinct && values > 1 {
			return false
		}
	}
	ledger := class.NewLedger(after)
	return !slices.ContainsFunc(after, func(device class.Item) bool { return device.Draws != nil && ledger.Left(&device, counter) < 0 })
}

func solutions(p Problem) [][]Pick {
	all := [][]Pick{nil}
	for r, request := range p.Requests {
		var longer [][]Pick
		for _, way := range ways(p, r, 0, request.Amount) {
			for _, picks := range all {
				picks = slices.Concat(picks, way)
				if valid(p, picks) {
					longer = append(longer, picks)
				}
			}
		}
		all = longer
	}
	return all
}

func TestSolveAgreesWithBruteForce(t *testing.T) {
	solved := 0
	seeded.Check(t, func(t *rapid.T) {
		for range 30 {
			plain := rapid.Bool().Draw(t, "plain")
			p := drawProblem(t, plain)
			steps := budget.Of(1e6)
			got := Solve(p, steps)
			all := solutions(p)
			if (got.Shortage == nil) != (len(all) > 0) || steps.Exhausted() {
				t.Fatalf("got %+v, and brute force has %d solutions", got, len(all))
			}
			if got.Shortage != nil {
				continue
			}
			solved++
			if !slices.ContainsFunc(all, func(picks []Pick) bool { return fmt.Sprint(picks) == fmt.Sprint(got.Picks) }) {
				t.Fatalf("%v is none of the solutions", got.Picks)
			}
			if plain && slices.ContainsFunc(all, func(picks []Pick) bool { return p.Cost(picks).Compare(p.Cost(got.Picks)) < 0 }) {
				t.Fatalf("%v is not the cheapest", got.Picks)
			}
		}
	})
	if solved < 300 {
		t.Errorf("only %d problems had a solution", solved)
	}
}

// The budget would not last through a search of these.
func TestOverlappingClassesNeedNoSearch(t *testing.T) {
	const devices, requests = 4096, 128
	p := Problem{DeviceCounts: &class.DeviceCounts{}}
	for id := range devices {
		p.Inventory = append(p.Inventory, item(id, class.Whole, 1))
		p.Inventory[id].MemoryBytes = int64(devices - id)
	}
	for r := range requests {
		// Each class lies within the one before it, and the last has only the devices that are offered first.
		p.Requests = append(p.Requests, DeviceRequest{Amount: devices / requests * one, Only: func(device *class.Item) bool { return device.MemoryBytes <= int64(devices-r*devices/requests) }})
	}
	if got := Solve(p, budget.Of(0)); got.Shortage != nil || len(got.Picks) != devices {
		t.Errorf("got %d picks and %+v", len(got.Picks), got.Shortage)
	}
	p.Requests[0].Amount += one
	if got := Solve(p, budget.Of(0)).Shortage; got == nil || got.Request < 0 || got.Need-got.Have != one {
		t.Errorf("with one too many: got %+v", got)
	}
}
