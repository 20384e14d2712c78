package availability

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Export says how a class would differ if it were written as a DeviceClass.
type Export struct {
	Class *class.Class
	// Invalid says why Kubernetes would refuse the DeviceClass. If it is set, no device has been counted.
	Invalid error
	// WithoutDRA counts the class's devices that no DRA driver offers, which a DeviceClass cannot select.
	WithoutDRA int
	// Differing counts the DRA devices on which the class and the DeviceClass disagree.
	Differing int
}

// TryExport writes a class's selector as that of a DeviceClass, and tries it on the fleet's devices.
func TryExport(snapshot cache.Snapshot, c *class.Class) Export {
	expressions := c.Expressions()
	exported, err := class.NewSelector("", nil, expressions)
	if err != nil {
		return Export{Class: c, Invalid: err}
	}
	if len(expressions) > resourcev1.DeviceSelectorsMaxSize {
		return Export{Class: c, Invalid: fmt.Errorf("it has more than %d selectors", resourcev1.DeviceSelectorsMaxSize)}
	}
	export := Export{Class: c}
	for _, item := range snapshot.Items() {
		switch {
		case item.Origin != class.DRA && item.In(c) == class.Yes:
			export.WithoutDRA++
		case item.Origin == class.DRA && !item.Opaque:
			match, _ := exported.Match(item.Device) // A failure is a Match of its own.
			if match != item.In(c) {
				export.Differing++
			}
		}
	}
	return export
}
