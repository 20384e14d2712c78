package fleet

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/class"
)

// TaintRule is a DeviceTaintRule. It taints the DRA devices that match all of Driver, Pool and Device that are not empty.
type TaintRule struct {
	Driver, Pool, Device string
	Taint                resourcev1.DeviceTaint
	// SelectsByClassOrCEL is set when the rule also selects by class or by CEL, which is not modelled.
	SelectsByClassOrCEL bool
}

func (r *TaintRule) selectsPool(name PoolName) bool {
	return (r.Driver == "" || r.Driver == name.Driver) && (r.Pool == "" || r.Pool == name.Name)
}

// SetTaintRule sets or, with nil, removes a DeviceTaintRule.
func (f *Fleet) SetTaintRule(name string, rule *TaintRule) {
	f.edit(func() {
		d := &f.dra
		old := d.taintRules[name]
		for pool := range d.pools {
			wasSelected := old != nil && old.selectsPool(pool)
			isSelected := rule != nil && rule.selectsPool(pool)
			if wasSelected || isSelected {
				d.edit(pool)
			}
		}
		if rule == nil {
			delete(d.taintRules, name)
			return
		}
		if d.taintRules == nil {
			d.taintRules = map[string]*TaintRule{}
		}
		d.taintRules[name] = rule
	})
}

// taintRulesOf returns the rules that may select a pool's devices, in order of name.
func (d *dra) taintRulesOf(pool PoolName) []*TaintRule {
	var rules []*TaintRule
	for _, name := range slices.Sorted(maps.Keys(d.taintRules)) {
		if d.taintRules[name].selectsPool(pool) {
			rules = append(rules, d.taintRules[name])
		}
	}
	return rules
}

// withTaints returns a device with the taints of its pool's rules, as if its driver had published them.
func withTaints(device *class.Device, rules []*TaintRule) *class.Device {
	for _, rule := range rules {
		if rule.Device != "" && rule.Device != device.ID {
			continue
		}
		device = device.Clone()
		device.Rules += fmt.Sprintf(" %q", []any{rule.Taint.Key, rule.Taint.Value, rule.Taint.Effect, fmt.Sprint(rule.SelectsByClassOrCEL)})
		if rule.SelectsByClassOrCEL {
			device.Unmodelled = "a DeviceTaintRule that selects by class or by CEL among the devices"
			continue
		}
		spec := *device.Spec
		spec.Taints = append(slices.Clip(spec.Taints), rule.Taint)
		device.Spec = &spec
	}
	return device
}
