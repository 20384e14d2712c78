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
	// maxKept bounds the ids that an IDCounter holds. The kubelet names a device once for each of its NUMA nodes.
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

// IDCounter groups the device ids of one container or of a whole node. It keeps only the count of a group whose ids are
// units of a GPU, such as MiB. The zero value is ready.
type IDCounter struct {
	byKey  map[string]*IDGroup
	groups []*IDGroup
	key    []byte
	kept   int
}

// Add takes one id. It keeps none of its arguments.
func (c *IDCounter) Add(resource, place, id []byte) error {
	prefix := bytes.TrimRight(id, digits)
	group := c.groupOf(resource, place, prefix)
	group.count++
	if group.count > maxUnfolded && !group.folded {
		group.folded = true
		c.kept -= len(group.IDs)
		group.IDs = nil
	}
	if group.folded {
		return nil
	}
	group.IDs = append(group.IDs, string(id))
	c.kept++
	return source.CheckLimit(max(c.kept, len(c.groups)), maxKept, "device ids")
}

func (c *IDCounter) groupOf(resource, place, prefix []byte) *IDGroup {
	c.key = c.key[:0]
	for _, part := range [][]byte{resource, place, prefix} {
		c.key = binary.AppendUvarint(c.key, uint64(len(part)))
		c.key = append(c.key, part...)
	}
	if group := c.byKey[string(c.key)]; group != nil {
		return group
	}
	group := &IDGroup{Resource: string(resource), Place: string(place), prefix: string(prefix)}
	group.folded = slices.ContainsFunc(unitMarks, func(mark string) bool { return strings.HasSuffix(group.prefix, mark) })
	if c.byKey == nil {
		c.byKey = map[string]*IDGroup{}
	}
	c.byKey[string(c.key)] = group
	c.groups = append(c.groups, group)
	return group
}

// Groups returns the groups in the order of their first ids. A group of units has one folded id.
func (c *IDCounter) Groups() []*IDGroup {
	for _, group := range c.groups {
		if group.folded {
			group.IDs = []string{foldedID(group.prefix, strconv.Itoa(group.count))}
		}
	}
	return c.groups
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
