package objects

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources is amounts by resource name.
type Resources map[string]resource.Quantity

// Requirements is what a container or pod asks for.
type Requirements struct {
	Requests Resources `json:"requests,omitempty"`
	Limits   Resources `json:"limits,omitempty"`
}

// UnmarshalJSON fails with an error to which encoding/json adds the field's path.
func (r *Resources) UnmarshalJSON(data []byte) error {
	var texts map[string]json.RawMessage
	if err := json.Unmarshal(data, &texts); err != nil {
		return err
	}
	*r = make(Resources, len(texts))
	for name, text := range texts {
		amount, ok := ParseQuantity(strings.Trim(string(text), `"`))
		if !ok {
			return &json.UnmarshalTypeError{Value: string(text[:min(len(text), 40)]), Type: reflect.TypeFor[resource.Quantity](), Field: name}
		}
		(*r)[name] = amount
	}
	return nil
}

// ParseQuantity reads a quantity that is not negative.
func ParseQuantity(text string) (amount resource.Quantity, ok bool) {
	// resource.ParseQuantity takes time and memory in step with an exponent.
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		if exponent, _ := strconv.Atoi(text[at+1:]); exponent > 18 || exponent < -18 {
			return amount, false
		}
	}
	if len(text) > 64 {
		return amount, false
	}
	amount, err := resource.ParseQuantity(text)
	return amount, err == nil && amount.Sign() >= 0
}

// Add adds other to r.
func (r Resources) Add(other Resources) {
	for name, amount := range other {
		sum := amount.DeepCopy()
		sum.Add(r[name])
		r[name] = sum
	}
}

// RaiseTo raises each amount of r to at least that in other.
func (r Resources) RaiseTo(other Resources) {
	for name, amount := range other {
		if have, ok := r[name]; !ok || amount.Cmp(have) > 0 {
			r[name] = amount
		}
	}
}

// Strings returns the amounts as the API shows them.
func (r Resources) Strings() map[string]string {
	if len(r) == 0 {
		return nil
	}
	texts := make(map[string]string, len(r))
	for name, amount := range r {
		texts[name] = amount.String()
	}
	return texts
}
