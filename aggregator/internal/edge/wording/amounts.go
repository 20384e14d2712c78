package wording

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// Number is like amount.Format, but for use in a sentence. It rounds amounts of bytes above 1Mi down to whole mebibytes.
func Number(name string, n int64) string {
	const mebibyte = 1 << 20
	switch {
	case amount.InThousandths(name):
		return strconv.FormatFloat(float64(n)/amount.PerCPU, 'f', -1, 64)
	case amount.IsBytes(name) && n > mebibyte:
		n -= n % mebibyte
	}
	return amount.Format(name, n)
}

// Amount names an amount in a sentence, such as "18 CPUs" or "2Gi of memory".
func Amount(name string, n int64) string {
	switch {
	case name == amount.CPU && n == amount.PerCPU:
		return "1 CPU"
	case name == amount.CPU:
		return Number(name, n) + " CPUs"
	case name == amount.Pods:
		return Number(name, n) + " pod slot"
	case amount.IsBytes(name):
		return amount.Format(name, n) + " of " + name
	case amount.InThousandths(name):
		return Number(name, n) + " of " + strings.TrimPrefix(name, amount.ClassPrefix)
	}
	return Number(name, n) + " " + name
}

// Amounts names amounts in a phrase, CPUs and memory first. It leaves out pod slots and storage.
func Amounts(amounts amount.Map) string {
	var phrases []string
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(amounts)), func(name string) bool {
		return name == amount.CPU || name == amount.Memory || name == amount.Pods || name == amount.Storage
	})
	for _, name := range slices.Concat([]string{amount.CPU, amount.Memory}, others) {
		n := amounts[name]
		if amount.IsBytes(name) && n > 10<<30 {
			n -= n % (1 << 30) // Above 10Gi, whole gibibytes are exact enough.
		}
		if n > 0 {
			phrases = append(phrases, Amount(name, n))
		}
	}
	return strings.Join(phrases, ", ")
}

// UsableFor says which pods usable devices are counted for. An empty amount is the default.
func UsableFor(cpu, memory string) string {
	cpus := "one core"
	if cpu != "" {
		cpus = cpu + " CPUs"
	}
	return fmt.Sprintf("pods of one device, %s and %s of memory", cpus, cmp.Or(memory, "1Gi"))
}
