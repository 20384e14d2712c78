package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// size formats bytes with a binary unit, rounded to three significant digits. JSON output has the exact number.
func size(bytes int64) string {
	amount := float64(bytes)
	units := []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for math.Abs(amount) >= 1024 {
		amount /= 1024
		units = units[1:]
	}
	scale := 1.0
	switch {
	case amount < 10:
		scale = 100
	case amount < 100:
		scale = 10
	}
	return strconv.FormatFloat(math.Round(amount*scale)/scale, 'f', -1, 64) + units[0]
}

// amount writes a quantity as people do: 1.5 for 1500m of CPU, 15.5Gi for 16252928Ki.
func amount(name, quantity string) string {
	parsed, err := resource.ParseQuantity(cmp.Or(quantity, "0"))
	switch {
	case err != nil:
		return quantity
	case name == "cpu":
		return strconv.FormatFloat(float64(parsed.MilliValue())/1000, 'f', -1, 64)
	case isBytes(name):
		return size(parsed.Value())
	}
	return strconv.FormatInt(parsed.Value(), 10)
}

func isBytes(name string) bool {
	return name == "memory" || name == "ephemeral-storage" || strings.HasPrefix(name, "hugepages-")
}

func count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// someOf lists names, and counts the rest of a total.
func someOf(names []string, total int) string {
	return strings.Join(names, ", ") + when(total > len(names), fmt.Sprintf(" and %d more", total-len(names)))
}

func firstFew(names []string) string { return figure.FirstFew(names, 5) }

func numbers(ids []int32, separator string) string {
	parts := make([]string, len(ids))
	for i, id := range ids {
		parts[i] = strconv.Itoa(int(id))
	}
	return strings.Join(parts, separator)
}

// join is like strings.Join, but leaves out empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// when returns text if the condition holds, and otherwise an empty string.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// wrap puts text between before and after, and returns nothing for an empty text.
func wrap(before, text, after string) string { return when(text != "", before+text+after) }

func pairs[V any](values map[string]V) []string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		all = append(all, fmt.Sprintf("%s=%v", key, values[key]))
	}
	return all
}

func nodeName(name string, sample bool) string { return name + when(sample, " (sample)") }

func memoryBlocks(blocks []*headroomv1.MemoryBlock) string {
	var parts []string
	for _, block := range blocks {
		hugePages := when(block.Resource != "memory", block.Resource)
		numaNodes := wrap("on ", numbers(block.NumaNodes, "+"), "")
		parts = append(parts, join(" ", size(block.Bytes), hugePages, numaNodes))
	}
	return strings.Join(parts, ", ")
}

// deviceIDs names each resource once, as in "example.com/gpu: a b".
func deviceIDs(devices []*headroomv1.DeviceAllocation) string {
	ids := map[string][]string{}
	for _, device := range devices {
		id := device.Id
		if device.Amount != "" && id == device.Device {
			id = device.Amount // A scalar has no members to name.
		}
		id += when(device.Class != nil && device.Class.Kind != "Resource", " for "+device.Class.GetName())
		ids[device.Resource] = append(ids[device.Resource], id+wrap(" (", strings.Join(pairs(device.Capacity), " "), ")"))
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		separator := " "
		if slices.ContainsFunc(ids[name], func(id string) bool { return strings.Contains(id, " ") }) {
			separator = ", "
		}
		parts = append(parts, name+": "+strings.Join(ids[name], separator))
	}
	return strings.Join(parts, ", ")
}
