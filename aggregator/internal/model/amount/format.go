package amount

import (
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Format returns an amount as an exact quantity.
func Format(name string, n int64) string {
	if InThousandths(name) || IsBytes(name) {
		return new(Quantity(name, n)).String()
	}
	return strconv.FormatInt(n, 10)
}

// Quantity returns an amount as a Kubernetes quantity.
func Quantity(name string, n int64) resource.Quantity {
	switch {
	case InThousandths(name):
		return *resource.NewMilliQuantity(n, resource.DecimalSI)
	case IsBytes(name):
		return *resource.NewQuantity(n, resource.BinarySI)
	}
	return *resource.NewQuantity(n, resource.DecimalSI)
}
