package history

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// DeviceRef is one device of one node, by the id that allocations have.
type DeviceRef struct{ Node, ID string }

// pciAddress matches a PCI address as lspci writes it, without a domain, or as nvidia-smi does, with a domain of eight digits.
var pciAddress = regexp.MustCompile(`^(0000([0-9a-f]{4}:))?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])$`)

// DeviceName is a device's id, UUID or PCI address, in lower case and with a PCI address as sysfs writes it.
type DeviceName string

// ParseDeviceName returns the name that a user means by a text.
func ParseDeviceName(text string) DeviceName {
	text = strings.ToLower(text)
	parts := pciAddress.FindStringSubmatch(text)
	if parts == nil {
		return DeviceName(text)
	}
	return DeviceName(cmp.Or(parts[2], "0000:") + parts[3])
}

// IsAmong reports whether the name is one of those that a device has.
func (n DeviceName) IsAmong(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, string(n)) })
}
