package class

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
)

// These are the keys of the built-in attributes that a device without a Spec has beside its Attributes.
const (
	numaKey    = "numaNode"
	idKey      = "id"
	uuidKey    = "uuid"
	addressKey = "pciAddress"

	standardDomain = "resource.kubernetes.io"
)

var builtInKeys = []string{numaKey, idKey, uuidKey, addressKey}

// ParentKey is the attribute in which DRA drivers name the device that a partition belongs to.
var ParentKey = Key{Name: "parentUUID"}

// Key names an attribute or a capacity. A key without a domain matches that name in any domain.
type Key struct{ Domain, Name string }

// ParseKey splits DOMAIN/NAME.
func ParseKey(text string) Key {
	if domain, name, qualified := strings.Cut(text, "/"); qualified {
		return Key{domain, name}
	}
	return Key{Name: text}
}

func (k Key) String() string { return strings.TrimPrefix(k.Domain+"/"+k.Name, "/") }

// Names reports whether k matches the name of an attribute or capacity as a driver wrote it. A name without a domain
// is in the driver's domain.
func (k Key) Names(written, driver string) bool {
	own := ParseKey(written)
	if k.Name != own.Name {
		return false
	}
	if own.Domain == "" {
		own.Domain = driver
	}
	return k.Domain == "" || k.Domain == own.Domain
}

// Values returns a device's values for a key. There are several for a list, or if several domains have the name.
func (d *Device) Values(k Key) []Value {
	if d.Spec == nil {
		return d.plainValues(k)
	}
	values := d.AttributeValues(k)
	for name, capacity := range d.Spec.Capacity {
		if k.Names(string(name), d.Resource) {
			values = append(values, Value{Type: Number, Text: capacity.Value.String()})
		}
	}
	return values
}

// NUMAKey returns the key in which a DRA device gives its NUMA node, or the zero Key if it gives none. Drivers use
// different keys.
func (d *Device) NUMAKey() Key {
	for _, key := range []Key{{standardDomain, numaKey}, {Name: numaKey}, {Name: "numa"}, {Name: "numaNodeID"}} {
		if d.AttributeValues(key) != nil {
			return key
		}
	}
	return Key{}
}

// AttributeValues is like Values, but leaves out capacities.
func (d *Device) AttributeValues(k Key) (values []Value) {
	if d.Spec == nil {
		return d.plainValues(k)
	}
	for name, a := range d.Spec.Attributes {
		if k.Names(string(name), d.Resource) {
			values = appendAttribute(values, a)
		}
	}
	return values
}

func appendAttribute(values []Value, a resourcev1.DeviceAttribute) []Value {
	for _, n := range oneOrList(a.IntValue, a.IntValues) {
		values = append(values, Value{Number, strconv.FormatInt(n, 10)})
	}
	for _, b := range oneOrList(a.BoolValue, a.BoolValues) {
		values = append(values, Value{Bool, strconv.FormatBool(b)})
	}
	for _, s := range oneOrList(a.StringValue, a.StringValues) {
		values = append(values, Value{Text, s})
	}
	for _, s := range oneOrList(a.VersionValue, a.VersionValues) {
		values = append(values, Value{Version, s})
	}
	return values
}

func oneOrList[T any](one *T, list []T) []T {
	if one != nil {
		return []T{*one}
	}
	return list
}

// plainValues returns the values of a device without a Spec. The device's domain is that of its resource, or
// Kubernetes's own.
func (d *Device) plainValues(k Key) (values []Value) {
	domain, _, _ := strings.Cut(d.Resource, "/")
	for written, text := range d.Attributes {
		if k.Names(written, domain) || k.Names(written, standardDomain) {
			values = append(values, Value{Text, text})
		}
	}
	if values != nil || d.Opaque {
		return values
	}
	if !k.Names(k.Name, domain) && k.Domain != standardDomain {
		return nil
	}
	return d.builtInValues(k.Name)
}

// builtInValues returns the values of one of the built-in attributes.
func (d *Device) builtInValues(name string) (values []Value) {
	var text string
	switch name {
	case numaKey:
		for _, id := range d.NUMA {
			values = append(values, Value{Number, strconv.Itoa(int(id))})
		}
	case idKey:
		text = d.ID
	case uuidKey:
		text = d.UUID
	case addressKey:
		text = d.Address
	}
	if text != "" {
		values = append(values, Value{Text, text})
	}
	return values
}

// Keys returns every key that the device has a value for, as it was written.
func (d *Device) Keys() []string {
	keys := slices.Collect(maps.Keys(d.Attributes))
	if d.Spec != nil {
		for name := range d.Spec.Attributes {
			keys = append(keys, string(name))
		}
		for name := range d.Spec.Capacity {
			keys = append(keys, string(name))
		}
		return keys
	}
	for _, name := range builtInKeys {
		if d.plainValues(Key{Name: name}) != nil {
			keys = append(keys, name)
		}
	}
	return keys
}
