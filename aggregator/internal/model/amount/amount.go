// Package amount converts between Kubernetes quantities and the whole numbers
// that the models count in: thousandths for CPUs and classes, units for all else.
package amount

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// These are the names of the resources that Kubernetes itself defines.
const (
	CPU     = "cpu"
	Memory  = "memory"
	Storage = "ephemeral-storage"
	Pods    = "pods"

	hugePagesPrefix = "hugepages-"
)

// ClassPrefix turns a class's name into a resource name. Amounts of such a resource are in thousandths.
const ClassPrefix = "class.headroom.dev/"

// Max bounds every amount, so that sums over a node's pods cannot overflow.
const Max = 1 << 51

// PerCPU is the amount of one whole CPU.
const PerCPU = 1000

// Map holds an amount per resource.
type Map map[string]int64

// IsMemory reports whether a resource is memory or a size of huge pages.
func IsMemory(name string) bool { return name == Memory || strings.HasPrefix(name, hugePagesPrefix) }

// IsNative reports whether a resource is CPU, memory, huge pages or the count of pods, rather than a device or storage.
func IsNative(name string) bool { return name == CPU || name == Pods || IsMemory(name) }

// IsExtended reports whether a resource is a vendor's, such as a device plugin's.
func IsExtended(name string) bool { return strings.Contains(name, "/") && !IsClass(name) }

// IsClass reports whether a resource name is the name of a class, with or without ClassPrefix.
func IsClass(name string) bool {
	if strings.HasPrefix(name, ClassPrefix) {
		return true
	}
	if strings.Contains(name, "/") {
		return false
	}
	builtIn := name == CPU || name == Pods || IsBytes(name)
	return !builtIn
}

// InThousandths reports whether the amounts of a resource are in thousandths.
func InThousandths(name string) bool { return name == CPU || strings.HasPrefix(name, ClassPrefix) }

// IsBytes reports whether the amounts of a resource are in bytes.
func IsBytes(name string) bool { return IsMemory(name) || name == Storage }

// tooCostlyToParse matches a quantity with a large exponent or very many digits, because the parser's time grows with
// both.
var tooCostlyToParse = regexp.MustCompile(`[eE][-+]?\d{3}|.{64}`)

func largest(name string) resource.Quantity {
	if InThousandths(name) {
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
	case InThousandths(name):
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

// ParseOne reads one quantity that a node reported.
func ParseOne(name, text string) (int64, error) {
	// This quick test spares most quantities the regular expression.
	suspect := len(text) >= 64 || strings.ContainsAny(text, "eE")
	if suspect && tooCostlyToParse.MatchString(text) {
		return 0, fmt.Errorf("%s: %.40q is out of range", name, text)
	}
	q, err := resource.ParseQuantity(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %q is not a quantity", name, text)
	}
	return Of(name, q), nil
}
