package amount

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Format returns an amount as an exact quantity.
func Format(name string, n int64) string {
	switch {
	case inThousandths(name):
		return resource.NewMilliQuantity(n, resource.DecimalSI).String()
	case isBytes(name):
		return resource.NewQuantity(n, resource.BinarySI).String()
	}
	return strconv.FormatInt(n, 10)
}

// Short is like Format, but for use in a sentence. It rounds amounts of bytes above 1Mi down to whole mebibytes.
func Short(name string, n int64) string {
	const mebibyte = 1 << 20
	switch {
	case inThousandths(name):
		return strconv.FormatFloat(float64(n)/PerCPU, 'f', -1, 64)
	case isBytes(name) && n > mebibyte:
		n -= n % mebibyte
	}
	return Format(name, n)
}

// Phrase names an amount in a sentence, such as "18 CPUs" or "2Gi of memory".
func Phrase(name string, n int64) string {
	switch {
	case name == CPU && n == PerCPU:
		return "1 CPU"
	case name == CPU:
		return Short(name, n) + " CPUs"
	case name == Pods:
		return Short(name, n) + " pod slot"
	case isBytes(name):
		return Format(name, n) + " of " + name
	case inThousandths(name):
		return Short(name, n) + " of " + strings.TrimPrefix(name, ClassPrefix)
	}
	return Short(name, n) + " " + name
}

// Describe names amounts in a phrase, CPUs and memory first. It leaves out pod slots and storage.
func Describe(amounts Map) string {
	var phrases []string
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(amounts)), func(name string) bool {
		return name == CPU || name == Memory || name == Pods || name == Storage
	})
	for _, name := range slices.Concat([]string{CPU, Memory}, others) {
		n := amounts[name]
		if isBytes(name) && n > 10<<30 {
			n -= n % (1 << 30) // Above 10Gi, whole gibibytes are exact enough.
		}
		if n > 0 {
			phrases = append(phrases, Phrase(name, n))
		}
	}
	return strings.Join(phrases, ", ")
}
