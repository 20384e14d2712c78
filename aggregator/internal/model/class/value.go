package class

import (
	"math"
	"regexp"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Type is what a device says that a value is.
type Type uint8

// The types. Text may still read as a number or a version.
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

// The bounds keep the quantity parser quick. The proposal for classes writes
// bits as GBPS, so only "Bps" and "B/s" are bytes.
var numberSyntax = regexp.MustCompile(`^([+-]?\d{1,30}(?:\.\d{1,30})?)(?:([eE][+-]?\d{1,2})|(?: ?([KMGTPE]i|[numkKMGTPE])?(bps|BPS|b/s|bit/s|Bps|B/s)?))$`)

// ParseNumber reads a quantity, or a rate as bits a second. unit reports whether the text had one.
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

// Quantity is the reverse of Thousandths.
func Quantity(amount int64) *resource.Quantity {
	if amount >= 1<<20*One && amount%(1<<10*One) == 0 && amount%(1e6*One) != 0 {
		return resource.NewQuantity(amount/One, resource.BinarySI)
	}
	return resource.NewMilliQuantity(amount, resource.DecimalSI)
}

// operand is a value in a selector, read in every way that it can be.
type operand struct {
	text    string
	number  *resource.Quantity
	unit    bool
	version *semver.Version
}

func newOperand(text string) operand {
	o := operand{text: strings.TrimSpace(text)}
	if number, unit, ok := ParseNumber(o.text); ok {
		o.number = &number
		o.unit = unit
	}
	if version, err := semver.ParseTolerant(o.text); err == nil {
		o.version = &version
	}
	return o
}

// compare orders a device's value against the operand: as numbers where both
// are, and else as versions.
func (o operand) compare(v Value) (order int, ordered bool) {
	if o.number != nil && (v.Type == Number || v.Type == Text) {
		if number, _, ok := ParseNumber(v.Text); ok {
			return number.Cmp(*o.number), true
		}
	}
	if o.version != nil && (v.Type == Version || v.Type == Text) {
		if version, err := semver.ParseTolerant(v.Text); err == nil {
			return version.Compare(*o.version), true
		}
	}
	return 0, false
}

// equals reads text as a number only against a unit, so that 1.10 is not 1.1.
func (o operand) equals(v Value) bool {
	if v.Text == o.text {
		return true
	}
	if v.Type == Text && !o.unit {
		return false
	}
	order, ok := o.compare(v)
	return ok && order == 0
}

// Bytes returns the size that a text gives, or 0.
func Bytes(text string) int64 {
	size, _, _ := ParseNumber(text)
	return Thousandths(size) / One
}
