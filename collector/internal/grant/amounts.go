package grant

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
)

// Some device plugins offer an id for each unit of a card, such as each MiB of its memory. A node can then have hundreds
// of thousands of ids, and only their number matters. Every reader folds such ids as it meets them, into one id of
// the form "PREFIX (COUNT ids)". Captures hold the folded ids too.

const (
	// maxUnfolded is the most ids that can differ only in their last number, and still be slots or devices.
	maxUnfolded = 1024
	// maxKept bounds the ids that a Folder holds. The kubelet names a device once for each of its NUMA nodes.
	maxKept = 16 * source.MaxDevices
	digits  = "0123456789"
)

// unitMarks come before the number in the ids of Volcano's vGPU plugin and of gpushare. Those ids are folded however few they are.
var unitMarks = []string{"-memory-", "-core-", "-_-"}

var foldedPattern = regexp.MustCompile(`^(.*) \((\d{1,9}) ids\)$`)

// IDGroup is ids that have the same resource, the same place, and the same text before their last number.
type IDGroup struct {
	Resource string
	// Place is whatever the reader uses to tell NUMA nodes apart.
	Place string
	IDs   []string

	prefix string
	count  int
	folded bool
}

// Folder groups the ids of one container, or all ids of a node. The zero value is ready.
type Folder struct {
	byKey  map[string]*IDGroup
	groups []*IDGroup
	key    []byte
	kept   int
}

// Add takes one id. It keeps none of its arguments.
func (f *Folder) Add(resource, place, id []byte) error {
	prefix := bytes.TrimRight(id, digits)
	group := f.groupOf(resource, place, prefix)
	group.count++
	if group.count > maxUnfolded && !group.folded {
		group.folded = true
		f.kept -= len(group.IDs)
		group.IDs = nil
	}
	if group.folded {
		return nil
	}
	group.IDs = append(group.IDs, string(id))
	f.kept++
	return source.CheckLimit(max(f.kept, len(f.groups)), maxKept, "device ids")
}

func (f *Folder) groupOf(resource, place, prefix []byte) *IDGroup {
	f.key = f.key[:0]
	for _, part := range [][]byte{resource, place, prefix} {
		f.key = binary.AppendUvarint(f.key, uint64(len(part)))
		f.key = append(f.key, part...)
	}
	if group := f.byKey[string(f.key)]; group != nil {
		return group
	}
	group := &IDGroup{Resource: string(resource), Place: string(place), prefix: string(prefix)}
	group.folded = slices.ContainsFunc(unitMarks, func(mark string) bool { return strings.HasSuffix(group.prefix, mark) })
	if f.byKey == nil {
		f.byKey = map[string]*IDGroup{}
	}
	f.byKey[string(f.key)] = group
	f.groups = append(f.groups, group)
	return group
}

// Groups returns the groups in the order of their first ids. A group of units has one folded id.
func (f *Folder) Groups() []*IDGroup {
	for _, group := range f.groups {
		if group.folded {
			group.IDs = []string{foldedID(group.prefix, strconv.Itoa(group.count))}
		}
	}
	return f.groups
}

func foldedID(prefix, count string) string { return prefix + " (" + count + " ids)" }

// IsFolded reports whether an id stands for many.
func IsFolded(id string) bool { return strings.HasSuffix(id, " ids)") && foldedPattern.MatchString(id) }

// AmountOf returns the card of an id that is a unit or is folded, and how many units the id stands for.
func AmountOf(id string) (card string, units int64) {
	prefix := strings.TrimRight(id, digits)
	units = 1
	if match := foldedPattern.FindStringSubmatch(id); match != nil {
		prefix = match[1]
		units, _ = strconv.ParseInt(match[2], 10, 64) // The pattern allows only numbers that fit.
	}
	for _, mark := range unitMarks {
		prefix = strings.TrimSuffix(prefix, mark)
	}
	return strings.TrimRight(prefix, "-_:"), units
}

// RenameIDs renames device ids for a capture, and keeps the count of each folded id.
func RenameIDs(ids []string, rename source.Rename) []string {
	renamed := slices.Clone(ids)
	for i, id := range ids {
		if match := foldedPattern.FindStringSubmatch(id); match != nil {
			renamed[i] = foldedID(rename.Words(match[1]), match[2])
		} else {
			renamed[i] = rename.Words(id)
		}
	}
	return renamed
}
