package class

import (
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/api/resource"
)

// operand is a value in a selector. number and version are nil unless the text can be read that way.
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

// compare orders a device's value against the operand. It compares them as numbers if both are numbers, and otherwise
// as versions. ordered is false if neither works.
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

// equals reports whether a device's value equals the operand. A value of type Text is read as a number only if the
// operand has a unit, so that 1.10 does not equal 1.1.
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
