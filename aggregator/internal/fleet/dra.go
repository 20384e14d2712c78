package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PoolName identifies a DRA pool.
type PoolName struct{ Driver, Name string }

// Slice is a ResourceSlice.
type Slice struct {
	Pool PoolName
	// Count is how many slices the pool has in this Generation.
	Generation, Count int64
	Devices           []SliceDevice
	Counters          map[class.Counter]int64
}

// SliceDevice is a device and its node, which is empty if several reach it.
type SliceDevice struct {
	*class.Device
	Node string
}

// Claim is a ResourceClaim or a template.
type Claim struct {
	Spec *headroomv1.ResourceClaim
	// Allocated confines its pods to the nodes that Reach selects, or to none if that is nil.
	Allocated bool
	Reach     *nodeaffinity.NodeSelector
	Results   []Allocation
	// Pods is those that it is reserved for, as NAMESPACE/NAME.
	Pods []string
}

// Allocation is one device of a claim.
type Allocation struct {
	Request string
	Pool    PoolName
	Device  string
	// Shared says that it has only Capacity of the device.
	Shared   bool
	Capacity map[string]int64
}

// ClaimKey names a claim or a template.
func ClaimKey(namespace, name string, template bool) string {
	if template {
		name += " template"
	}
	return cmp.Or(namespace, "default") + "/" + name
}

// dra is the slices and claims, by the pools that they bear on.
type dra struct {
	slices     map[string]*Slice
	claims     btree.Map[string, *Claim]
	pools      map[PoolName]*pool
	changed    map[PoolName]bool
	taintRules map[string]*TaintRule
	// ofNode lists the pools with devices on a node, and farPools those with devices on several.
	ofNode   map[string][]PoolName
	farPools map[PoolName]bool
}

type pool struct {
	slices map[string]*Slice
	claims map[string]*Claim
	// stock is by node, with the devices of several nodes under no name.
	stock map[string]class.Stock
}

func (d *dra) edit(name PoolName) *pool {
	if d.pools == nil {
		d.slices, d.pools, d.ofNode, d.farPools = map[string]*Slice{}, map[PoolName]*pool{}, map[string][]PoolName{}, map[PoolName]bool{}
	}
	if d.changed == nil {
		d.changed = map[PoolName]bool{}
	}
	if d.changed[name] = true; d.pools[name] == nil {
		d.pools[name] = &pool{slices: map[string]*Slice{}, claims: map[string]*Claim{}}
	}
	return d.pools[name]
}

func (d *dra) knows(name PoolName) bool { return d.pools[name] != nil && len(d.pools[name].slices) > 0 }

// SetSlice sets or, with nil, removes a ResourceSlice.
func (f *Fleet) SetSlice(name string, slice *Slice) {
	f.edit(func() {
		if old := f.dra.slices[name]; old != nil {
			delete(f.dra.edit(old.Pool).slices, name)
			delete(f.dra.slices, name)
		}
		if slice != nil {
			f.dra.edit(slice.Pool).slices[name] = slice
			f.dra.slices[name] = slice
		}
	})
}

// SetClaim sets or, with nil, removes the claim or template of a ClaimKey.
func (f *Fleet) SetClaim(key string, claim *Claim) {
	f.edit(func() {
		if old, known := f.dra.claims.Delete(key); known {
			for _, result := range old.Results {
				delete(f.dra.edit(result.Pool).claims, key)
			}
		}
		if claim != nil {
			f.dra.claims.Set(key, claim)
			for _, result := range claim.Results {
				f.dra.edit(result.Pool).claims[key] = claim
			}
		}
	})
}

func comparePools(a, b PoolName) int {
	return cmp.Or(cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Name, b.Name))
}

// settlePools hands the changed pools' devices to their nodes.
func (f *Fleet) settlePools() (farChanged bool) {
	d, touched := &f.dra, map[string]bool{}
	for name := range d.changed {
		p := d.pools[name]
		for node := range p.stock {
			touched[node], d.ofNode[node] = true, slices.DeleteFunc(d.ofNode[node], func(other PoolName) bool { return other == name })
		}
		p.stock = p.build(name, d.taintRulesOf(name))
		for node := range p.stock {
			touched[node], d.ofNode[node] = true, append(d.ofNode[node], name)
		}
		if far := p.stock[""] != nil; far != d.farPools[name] {
			// Reports may show the pool's devices as their own.
			f.markAllChanged()
			if d.farPools[name] = true; !far {
				delete(d.farPools, name)
			}
		}
		if len(p.slices)+len(p.claims) == 0 {
			delete(d.pools, name)
		}
	}
	d.changed = nil
	for node := range touched {
		if slices.SortFunc(d.ofNode[node], comparePools); len(d.ofNode[node]) == 0 {
			delete(d.ofNode, node)
		}
		if node != "" {
			s := f.sources[node]
			s.pooled = d.stockOf(node)
			_ = f.put(node, s, true) // It adds no node, so it cannot fail.
		}
	}
	return touched[""]
}

func (d *dra) far() class.Stock { return d.stockOf("") }

func (d *dra) stockOf(node string) (stock class.Stock) {
	for _, name := range d.ofNode[node] {
		stock = append(stock, d.pools[name].stock[node]...)
	}
	return stock
}

// current returns the slices of the pool's latest generation, and whether that is all of them.
func (p *pool) current() (current []*Slice, whole bool) {
	for _, name := range slices.Sorted(maps.Keys(p.slices)) {
		switch s := p.slices[name]; {
		case len(current) == 0 || s.Generation > current[0].Generation:
			current = []*Slice{s}
		case s.Generation == current[0].Generation:
			current = append(current, s)
		}
	}
	return current, len(current) > 0 && (current[0].Count == 0 || current[0].Count == int64(len(current)))
}

func (p *pool) build(name PoolName, taintRules []*TaintRule) map[string]class.Stock {
	current, sound := p.current()
	counters := &class.Counters{Totals: map[class.Counter]int64{}}
	var devices []SliceDevice
	places := map[string]int{}
	for _, s := range current {
		maps.Copy(counters.Totals, s.Counters)
		for _, d := range s.Devices {
			if _, repeated := places[d.ID]; repeated {
				sound = false
				continue
			}
			places[d.ID], devices = len(devices), append(devices, d)
		}
	}
	counters.Key = fmt.Sprint(counters.Totals)
	items := make(class.Stock, len(devices))
	// A counter cannot be tracked on two nodes, so a pool that shares any among nodes is all far.
	scattered := len(counters.Totals) > 0 && slices.ContainsFunc(devices, func(d SliceDevice) bool { return d.Node != devices[0].Node })
	for i, d := range devices {
		items[i] = class.Item{Device: withTaints(d.Device, taintRules), Counters: counters, Far: d.Node == "" || scattered}
		sound = sound && !slices.ContainsFunc(d.Draws, func(draw class.Draw) bool { _, known := counters.Totals[draw.Counter]; return !known })
	}
	for _, key := range slices.Sorted(maps.Keys(p.claims)) {
		claim := p.claims[key]
		for _, result := range claim.Results {
			if i, known := places[result.Device]; known && result.Pool == name {
				hold(&items[i], class.Holding{Namespace: cmp.Or(claim.Spec.GetNamespace(), "default"), Pods: claim.Pods, Use: result.use(items[i].Device)})
			}
		}
	}
	stock := map[string]class.Stock{}
	for i, it := range items {
		node := devices[i].Node
		if it.Far {
			node = ""
		}
		if !sound {
			it.Status = class.Unknown // The scheduler waits for the driver to mend it.
		}
		stock[node] = append(stock[node], it)
	}
	return stock
}

func hold(it *class.Item, h class.Holding) {
	it.Used, it.Holdings = it.Used.Plus(h.Use, 1), append(slices.Clip(it.Holdings), h)
}

func (a Allocation) use(d *class.Device) class.Use {
	use := class.Use{Units: 1}
	if d.Form == class.Consumable {
		for _, c := range d.Capacities {
			amount := c.Total
			if a.Shared {
				amount = a.Capacity[c.Name]
			}
			use.Capacity = append(use.Capacity, amount)
		}
	}
	return use
}
