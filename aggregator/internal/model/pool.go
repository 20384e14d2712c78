package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Pool is one DRA pool's ResourceSlices, and the claims that have any of its devices.
type Pool struct {
	Name PoolName
	// Slices is keyed by name, and Claims is keyed by ClaimKey.
	Slices map[string]*Slice
	Claims map[string]*Claim
}

// Devices returns the pool's devices by node. The devices that several nodes reach are under the empty name.
func (p *Pool) Devices(taintRules []*TaintRule) map[string]class.Inventory {
	latest, complete := p.latestSlices()
	devices, distinct := devicesOf(latest)
	counters := countersOf(latest)
	valid := complete && distinct && usesOnlyCounters(counters, devices)

	// A counter cannot be tracked on two nodes, so all devices of a pool that shares one among nodes count as multi-node.
	onSeveralNodes := slices.ContainsFunc(devices, func(d SliceDevice) bool { return d.Node != devices[0].Node })
	sharesCounters := len(counters.Totals) > 0 && onSeveralNodes
	items := make(class.Inventory, len(devices))
	for i, d := range devices {
		items[i] = class.Item{
			Device:    withTaints(d.Device, taintRules),
			Counters:  counters,
			MultiNode: d.Node == "" || sharesCounters,
		}
	}
	p.addAllocations(items)

	byNode := map[string]class.Inventory{}
	for i, item := range items {
		node := devices[i].Node
		if item.MultiNode {
			node = ""
		}
		if !valid {
			item.Status = class.Unknown // The scheduler waits for the driver to correct the pool.
		}
		byNode[node] = append(byNode[node], item)
	}
	return byNode
}

// latestSlices returns the slices of the pool's latest generation, and whether all of that generation's slices are known.
func (p *Pool) latestSlices() (latest []*Slice, complete bool) {
	for _, name := range slices.Sorted(maps.Keys(p.Slices)) {
		slice := p.Slices[name]
		switch {
		case len(latest) == 0 || slice.Generation > latest[0].Generation:
			latest = []*Slice{slice}
		case slice.Generation == latest[0].Generation:
			latest = append(latest, slice)
		}
	}
	if len(latest) == 0 {
		return nil, false
	}
	return latest, latest[0].Count == 0 || latest[0].Count == int64(len(latest))
}

// devicesOf returns each device once, and whether the slices listed each only once.
func devicesOf(list []*Slice) (devices []SliceDevice, distinct bool) {
	distinct = true
	seen := map[string]bool{}
	for _, slice := range list {
		for _, device := range slice.Devices {
			if seen[device.ID] {
				distinct = false
				continue
			}
			seen[device.ID] = true
			devices = append(devices, device)
		}
	}
	return devices, distinct
}

func countersOf(list []*Slice) *class.Counters {
	counters := &class.Counters{Totals: map[class.Counter]int64{}}
	for _, slice := range list {
		maps.Copy(counters.Totals, slice.Counters)
	}
	counters.Key = fmt.Sprint(counters.Totals)
	return counters
}

// usesOnlyCounters reports whether every counter that a device draws on is one of the pool's.
func usesOnlyCounters(counters *class.Counters, devices []SliceDevice) bool {
	for _, device := range devices {
		for _, draw := range device.Draws {
			if _, known := counters.Totals[draw.Counter]; !known {
				return false
			}
		}
	}
	return true
}

// addAllocations marks what the pool's claims have of its devices.
func (p *Pool) addAllocations(items class.Inventory) {
	byID := make(map[string]*class.Item, len(items))
	for i := range items {
		byID[items[i].ID] = &items[i]
	}
	for _, key := range slices.Sorted(maps.Keys(p.Claims)) {
		claim := p.Claims[key]
		for _, result := range claim.Results {
			item := byID[result.Device]
			if item == nil || result.Pool != p.Name {
				continue
			}
			addHolding(item, class.Holding{
				Namespace: cmp.Or(claim.Spec.Namespace, "default"),
				Pods:      claim.Pods,
				Use:       result.use(item.Device),
			})
		}
	}
}

func addHolding(item *class.Item, holding class.Holding) {
	item.Used = item.Used.Plus(holding.Use, 1)
	item.Holdings = append(slices.Clip(item.Holdings), holding)
}

// use returns how much of a device the allocation takes.
func (a Allocation) use(device *class.Device) class.Use {
	use := class.Use{Units: 1}
	if device.Form != class.Consumable {
		return use
	}
	for _, capacity := range device.Capacities {
		taken := capacity.Total
		if a.Shared {
			taken = a.Capacity[capacity.Name]
		}
		use.Capacity = append(use.Capacity, taken)
	}
	return use
}
