package model

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// TaintRule is a DeviceTaintRule. It taints the DRA devices that match all of Driver, Pool and Device that are not empty.
type TaintRule struct {
	Driver, Pool, Device string
	Taint                resourcev1.DeviceTaint
	// SelectsByClassOrCEL is set when the rule also selects by class or by CEL, which is not modelled.
	SelectsByClassOrCEL bool
}

// SelectsPool reports whether the rule may select devices of a pool. r may be nil.
func (r *TaintRule) SelectsPool(name PoolName) bool {
	if r == nil {
		return false
	}
	return (r.Driver == "" || r.Driver == name.Driver) && (r.Pool == "" || r.Pool == name.Name)
}

// withTaints returns a device with the taints of its pool's rules, as if its driver had published them.
func withTaints(device *class.Device, rules []*TaintRule) *class.Device {
	for _, rule := range rules {
		if rule.Device != "" && rule.Device != device.ID {
			continue
		}
		device = device.Clone()
		taint := rule.Taint
		device.Rules += fmt.Sprintf(" %q", []any{taint.Key, taint.Value, taint.Effect, fmt.Sprint(rule.SelectsByClassOrCEL)})
		if rule.SelectsByClassOrCEL {
			device.MayBeTainted = true
			continue
		}
		spec := *device.Spec
		spec.Taints = append(slices.Clip(spec.Taints), taint)
		device.Spec = &spec
		if rule.Pool == "" && rule.Device == "" {
			device.DriverWideTaints = append(slices.Clip(device.DriverWideTaints), taint)
		}
	}
	return device
}
