package class

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// readSet says which attributes and capacities a selector reads. A fleet's devices all differ in something, such as
// a UUID, but few differ in what one selector reads. The selector is therefore evaluated once for each of those few.
type readSet struct {
	// everything is set when the selector may read any attribute or capacity.
	everything bool
	// names has the names without their domains. They are quoted and sorted.
	names []string
}

// alwaysRead stands in a readSet for what each CEL expression depends on, whichever names the expression has.
const alwaysRead = ""

func (r *readSet) add(name string) {
	quoted := strconv.Quote(name)
	at, found := slices.BinarySearch(r.names, quoted)
	if !found {
		r.names = slices.Insert(r.names, at, quoted)
	}
}

// key returns a string that is equal for equal sets.
func (r *readSet) key() string { return fmt.Sprint(r.everything, r.names) }

// appendValues appends bytes that are equal for two devices only if a selector with this set cannot tell them apart.
func (r *readSet) appendValues(b []byte, d *Device) []byte {
	b = binary.AppendUvarint(b, uint64(len(d.Resource)))
	b = append(b, d.Resource...)
	b = append(b, byte(d.Origin))
	b = strconv.AppendBool(b, d.Opaque)
	if d.Opaque || len(r.names) == 0 {
		return b
	}
	b = strconv.AppendBool(b, d.Spec != nil)
	for line := range strings.Lines(d.valueLines()) {
		name := line[:strings.IndexByte(line, '\t')]
		if r.everything || slices.Contains(r.names, name) {
			b = append(b, line...)
		}
	}
	return b
}

// valueLines returns a line for each value that a selector could read of the device. A line has the value's quoted name
// without its domain, a tab, and then the whole name and the value. One string is far quicker to read than the device's maps.
func (d *Device) valueLines() string {
	if known := d.lines.Load(); known != nil {
		return *known
	}
	var lines []string
	if d.Spec == nil {
		lines = d.plainValueLines()
	} else {
		lines = specValueLines(d.Spec)
	}
	slices.Sort(lines)
	joined := strings.Join(lines, "")
	d.lines.Store(&joined)
	return joined
}

func valueLine(name, wholeName, value string) string {
	return strconv.Quote(name) + "\t" + strconv.Quote(wholeName) + strconv.Quote(value) + "\n"
}

func (d *Device) plainValueLines() []string {
	var lines []string
	for written, text := range d.Attributes {
		lines = append(lines, valueLine(ParseKey(written).Name, written, text))
	}
	for _, name := range builtInKeys {
		for _, value := range d.builtInValues(name) {
			lines = append(lines, valueLine(name, "", value.Text))
		}
	}
	return lines
}

func specValueLines(spec *resourcev1.Device) []string {
	var lines []string
	if ptr.Deref(spec.AllowMultipleAllocations, false) {
		lines = append(lines, valueLine(alwaysRead, "", "allowMultipleAllocations"))
	}
	for qualified, attribute := range spec.Attributes {
		written := string(qualified)
		encoded, _ := attribute.Marshal() // An attribute always encodes.
		// An empty list and a missing list have the same encoding, but CEL tells them apart.
		value := string(encoded) + emptyListsOf(attribute)
		lines = append(lines, valueLine(ParseKey(written).Name, written, value))
		// Every CEL expression fails on a device that has a malformed version, or an attribute without a value.
		isVersion := attribute.VersionValue != nil || attribute.VersionValues != nil
		if isVersion || len(encoded) == 0 {
			lines = append(lines, valueLine(alwaysRead, written, value))
		}
	}
	for qualified, capacity := range spec.Capacity {
		written := string(qualified)
		lines = append(lines, valueLine(ParseKey(written).Name, written, "capacity "+capacity.Value.String()))
	}
	return lines
}

// emptyListsOf returns a letter for each of an attribute's lists that is present and empty.
func emptyListsOf(a resourcev1.DeviceAttribute) string {
	letters := ""
	if isEmptyList(a.IntValues) {
		letters += "i"
	}
	if isEmptyList(a.BoolValues) {
		letters += "b"
	}
	if isEmptyList(a.StringValues) {
		letters += "s"
	}
	if isEmptyList(a.VersionValues) {
		letters += "v"
	}
	return letters
}

func isEmptyList[T any](list []T) bool { return list != nil && len(list) == 0 }
