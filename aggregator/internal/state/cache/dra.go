package cache

import (
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// draObjects has the ResourceSlices, ResourceClaims and DeviceTaintRules, and the pools that they bear on.
type draObjects struct {
	slices     map[string]*model.Slice
	claims     btree.Map[string, *model.Claim]
	taintRules map[string]*model.TaintRule

	pools        map[model.PoolName]*pool
	changedPools map[model.PoolName]bool
	// poolsOn lists, in order, the pools with devices on each node. The empty name stands for multi-node devices.
	poolsOn map[string][]model.PoolName
}

type pool struct {
	model.Pool
	// devices is the result of Pool.Devices when the pool was last published.
	devices map[string]class.Inventory
}

func newDRAObjects() draObjects {
	return draObjects{
		slices:       map[string]*model.Slice{},
		taintRules:   map[string]*model.TaintRule{},
		pools:        map[model.PoolName]*pool{},
		changedPools: map[model.PoolName]bool{},
		poolsOn:      map[string][]model.PoolName{},
	}
}

// SetSlice sets a ResourceSlice, or removes it if slice is nil.
func (w Writer) SetSlice(name string, slice *model.Slice) {
	d := &w.begin().dra
	defer w.end()
	if old := d.slices[name]; old != nil {
		delete(d.editPool(old.Pool).Slices, name)
		delete(d.slices, name)
	}
	if slice != nil {
		d.editPool(slice.Pool).Slices[name] = slice
		d.slices[name] = slice
	}
}

// SetClaim sets the ResourceClaim or the template of a model.ClaimKey, or removes it if claim is nil.
func (w Writer) SetClaim(key string, claim *model.Claim) {
	d := &w.begin().dra
	defer w.end()
	old, known := d.claims.Delete(key)
	if known {
		for _, result := range old.Results {
			delete(d.editPool(result.Pool).Claims, key)
		}
	}
	if claim == nil {
		return
	}
	d.claims.Set(key, claim)
	for _, result := range claim.Results {
		d.editPool(result.Pool).Claims[key] = claim
	}
}

// SetTaintRule sets a DeviceTaintRule, or removes it if rule is nil.
func (w Writer) SetTaintRule(name string, rule *model.TaintRule) {
	d := &w.begin().dra
	defer w.end()
	old := d.taintRules[name]
	for poolName := range d.pools {
		if old.SelectsPool(poolName) || rule.SelectsPool(poolName) {
			d.changedPools[poolName] = true
		}
	}
	if rule == nil {
		delete(d.taintRules, name)
	} else {
		d.taintRules[name] = rule
	}
}

// editPool returns a pool that the caller is about to change.
func (d *draObjects) editPool(name model.PoolName) *pool {
	d.changedPools[name] = true
	if d.pools[name] == nil {
		d.pools[name] = &pool{Pool: model.Pool{
			Name:   name,
			Slices: map[string]*model.Slice{},
			Claims: map[string]*model.Claim{},
		}}
	}
	return d.pools[name]
}

func (d *draObjects) knowsPool(name model.PoolName) bool {
	return d.pools[name] != nil && len(d.pools[name].Slices) > 0
}

// taintRulesOf returns the rules that may select a pool's devices, in order of name.
func (d *draObjects) taintRulesOf(poolName model.PoolName) []*model.TaintRule {
	var rules []*model.TaintRule
	for _, name := range slices.Sorted(maps.Keys(d.taintRules)) {
		if d.taintRules[name].SelectsPool(poolName) {
			rules = append(rules, d.taintRules[name])
		}
	}
	return rules
}

// devicesOn returns a new list of the devices that pools have on a node. The empty name stands for multi-node devices.
func (d *draObjects) devicesOn(node string) class.Inventory {
	var devices class.Inventory
	for _, name := range d.poolsOn[node] {
		devices = append(devices, d.pools[name].devices[node]...)
	}
	return devices
}

// applyChangedPools gives the devices of the changed pools to their nodes. It reports whether multi-node devices changed.
func (c *Cache) applyChangedPools() (multiNodeChanged bool) {
	d := &c.dra
	if len(d.changedPools) == 0 {
		return false
	}
	touchedNodes := map[string]bool{}
	for name := range d.changedPools {
		p := d.pools[name]
		wasMultiNode := p.devices[""] != nil
		d.rebuildPool(p, touchedNodes)
		if isMultiNode := p.devices[""] != nil; isMultiNode != wasMultiNode {
			// Any node's report may list this pool's devices as the node's own.
			c.markAllChanged()
		}
	}
	d.changedPools = map[model.PoolName]bool{}
	for node := range touchedNodes {
		slices.SortFunc(d.poolsOn[node], model.PoolName.Compare)
		if len(d.poolsOn[node]) == 0 {
			delete(d.poolsOn, node)
		}
		if node != "" {
			c.editSources(node, func(sources *model.Sources) { sources.SliceDevices = d.devicesOn(node) })
		}
	}
	return touchedNodes[""]
}

// rebuildPool works out a pool's devices again, and adds to touchedNodes each node that had or has any of them.
func (d *draObjects) rebuildPool(p *pool, touchedNodes map[string]bool) {
	for node := range p.devices {
		touchedNodes[node] = true
		d.poolsOn[node] = slices.DeleteFunc(d.poolsOn[node], func(name model.PoolName) bool { return name == p.Name })
	}
	p.devices = p.Devices(d.taintRulesOf(p.Name))
	for node := range p.devices {
		touchedNodes[node] = true
		d.poolsOn[node] = append(d.poolsOn[node], p.Name)
	}
	if len(p.Slices)+len(p.Claims) == 0 {
		delete(d.pools, p.Name)
	}
}

// Claim returns a ResourceClaim or a template by its model.ClaimKey, or nil.
func (s Snapshot) Claim(key string) *model.Claim {
	claim, _ := s.claims.Get(key)
	return claim
}

// Claims yields the ResourceClaims and the templates.
func (s Snapshot) Claims() iter.Seq[*model.Claim] {
	return func(yield func(*model.Claim) bool) {
		s.claims.Scan(func(_ string, claim *model.Claim) bool { return yield(claim) })
	}
}
