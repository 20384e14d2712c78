package workload

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
)

// RootKey is the attribute that names a device's PCIe root.
var RootKey = class.Key{Name: "pcieRoot"}

// SameRoot returns a constraint that keeps devices on one PCIe root.
func SameRoot() *allot.Constraint {
	return &allot.Constraint{
		Name:   "PCIe root",
		Key:    RootKey,
		Values: func(d *class.Device) []class.Value { return textValue(d.Root) },
	}
}

func newConstraint(c model.DeviceConstraint) *allot.Constraint {
	switch {
	case c.SamePCIeRoot:
		return SameRoot()
	case c.SameParent:
		return &allot.Constraint{
			Name:   "parent",
			Key:    class.ParentKey,
			Values: func(d *class.Device) []class.Value { return textValue(d.Family) },
		}
	}
	key := class.ParseKey(c.MatchAttribute + c.DistinctAttribute)
	return &allot.Constraint{
		Name:     key.String(),
		Key:      key,
		Distinct: c.DistinctAttribute != "",
		Values:   func(d *class.Device) []class.Value { return d.AttributeValues(key) },
	}
}

// constrains reports whether a constraint applies to one choice of a request.
func constrains(c model.DeviceConstraint, request, choice string) bool {
	names := c.Requests
	if len(names) == 0 {
		return true
	}
	return slices.Contains(names, request) || slices.Contains(names, request+"/"+choice)
}

func textValue(text string) []class.Value {
	if text == "" {
		return nil
	}
	return []class.Value{{Text: text}}
}
