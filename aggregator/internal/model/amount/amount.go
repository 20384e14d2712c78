// Package amount converts between Kubernetes quantities and the whole numbers
// that the models count in: thousandths for CPUs and classes, units for all else.
package amount

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Names of the resources that Kubernetes itself defines.
const (
	CPU     = "cpu"
	Memory  = "memory"
	Storage = "ephemeral-storage"
	Pods    = "pods"

	hugePagesPrefix = "hugepages-"
)

// ClassPrefix makes a resource name of a class's name. Its amounts are in thousandths.
const ClassPrefix = "class.headroom.dev/"

// Max bounds every amount, so that sums over a node's pods cannot overflow.
const Max = 1 << 51

// PerCPU is the amount of one whole CPU.
const PerCPU = 1000

// Map holds an amount per resource.
type Map map[string]int64

// IsMemory reports whether a resource is memory or a size of huge pages.
func IsMemory(name string) bool { return name == Memory || strings.HasPrefix(name, hugePagesPrefix) }

// IsExtended reports whether a resource is a vendor's, such as a device plugin's.
func IsExtended(name string) bool { return strings.Contains(name, "/") && !IsClass(name) }

// IsClass reports whether a resource names a class, with the prefix or bare.
func IsClass(name string) bool {
	return strings.HasPrefix(name, ClassPrefix) || !strings.Contains(name, "/") && name != CPU && name != Pods && !isBytes(name)
}

func inThousandths(name string) bool { return name == CPU || strings.HasPrefix(name, ClassPrefix) }

func isBytes(name string) bool { return IsMemory(name) || name == Storage }

// The parser's time grows with the exponent and with the number of digits.
var absurd = regexp.MustCompile(`[eE][-+]?\d{3}|.{64}`)

func largest(name string) resource.Quantity {
	if inThousandths(name) {
		return *resource.NewMilliQuantity(Max, resource.DecimalSI)
	}
	return *resource.NewQuantity(Max, resource.BinarySI)
}

// Of returns a quantity's amount, rounded up and held between 0 and Max.
func Of(name string, q resource.Quantity) int64 {
	switch {
	case q.Sign() < 0:
		return 0
	case q.Cmp(largest(name)) > 0:
		return Max
	case inThousandths(name):
		return q.MilliValue()
	}
	return q.Value()
}

// Parse reads a map of quantities that a node reported.
func Parse(quantities map[string]string) (_ Map, err error) {
	amounts := make(Map, len(quantities))
	for name, text := range quantities {
		amounts[name], err = ParseOne(name, text)
		if err != nil {
			return nil, err
		}
	}
	return amounts, nil
}

// ParseOne is Parse for one resource.
func ParseOne(name, text string) (int64, error) {
	if (len(text) >= 64 || strings.ContainsAny(text, "eE")) && absurd.MatchString(text) {
		return 0, fmt.Errorf("%s: %.40q is out of range", name, text)
	}
	q, err := resource.ParseQuantity(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %q is not a quantity", name, text)
	}
	return Of(name, q), nil
}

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

// Short is Format for a sentence. It rounds odd numbers of bytes down.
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
	for _, name := range slices.Concat([]string{CPU, Memory}, slices.DeleteFunc(slices.Sorted(maps.Keys(amounts)), func(name string) bool {
		return name == CPU || name == Memory || name == Pods || name == Storage
	})) {
		n := amounts[name]
		if isBytes(name) && n > 10<<30 {
			n -= n % (1 << 30)
		}
		if n > 0 {
			phrases = append(phrases, Phrase(name, n))
		}
	}
	return strings.Join(phrases, ", ")
}
