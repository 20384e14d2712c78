package class

import (
	"math"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Type is the type that a device gives to one of its values.
type Type uint8

// These are the types. A value of type Text may still be read as a number or a version.
const (
	Text Type = iota
	Number
	Version
	Bool
)

// Value is one value of an attribute or capacity.
type Value struct {
	Type Type
	Text string
}

// numberSyntax matches a quantity or a rate. Its limits on digits keep the quantity parser quick. The proposal for
// resource classes writes bits as GBPS, so only "Bps" and "B/s" mean bytes.
var numberSyntax = regexp.MustCompile(`^([+-]?\d{1,30}(?:\.\d{1,30})?)(?:([eE][+-]?\d{1,2})|(?: ?([KMGTPE]i|[numkKMGTPE])?(bps|BPS|b/s|bit/s|Bps|B/s)?))$`)

// ParseNumber reads a quantity, or a rate in bits per second. unit reports whether the text had a unit.
func ParseNumber(text string) (_ resource.Quantity, unit, ok bool) {
	if text == "" || text[0] > '9' {
		return resource.Quantity{}, false, false
	}
	parts := numberSyntax.FindStringSubmatch(text)
	if parts == nil {
		return resource.Quantity{}, false, false
	}
	digits := parts[1]
	exponent := parts[2]
	scale := parts[3]
	rate := parts[4]
	if scale == "K" && rate != "" {
		scale = "k"
	}
	number, err := resource.ParseQuantity(digits + exponent + scale)
	if rate == "Bps" || rate == "B/s" {
		number.Mul(8)
	}
	return number, scale+rate != "", err == nil
}

// MaxAmount bounds amounts, so that the sum of a few cannot overflow.
const MaxAmount = math.MaxInt64 / 8

// Thousandths returns a quantity as an amount, rounded up and held between 0 and MaxAmount.
func Thousandths(q resource.Quantity) int64 {
	if q.CmpInt64(MaxAmount/One) > 0 {
		return MaxAmount
	}
	return max(0, q.MilliValue())
}

// Quantity is the reverse of Thousandths. It uses binary units for large multiples of 1024 that are not round
// decimals.
func Quantity(amount int64) *resource.Quantity {
	isLarge := amount >= 1<<20*One
	isBinary := amount%(1<<10*One) == 0 && amount%(1e6*One) != 0
	if isLarge && isBinary {
		return resource.NewQuantity(amount/One, resource.BinarySI)
	}
	return resource.NewMilliQuantity(amount, resource.DecimalSI)
}

// Bytes returns the size in bytes that a text gives, or 0 if the text is not a quantity.
func Bytes(text string) int64 {
	size, _, _ := ParseNumber(text)
	return Thousandths(size) / One
}
